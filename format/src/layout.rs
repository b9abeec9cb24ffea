//! Which names belong to a recording. All others, such as unfinished segments and the `._*` files
//! that macOS adds, are ignored.

/// A file's name ends in this until the file is whole.
pub const UNFINISHED_SUFFIX: &str = ".part";

/// Table names become folder names, so they may hold no path separators or dots.
pub fn is_table_name(name: &str) -> bool {
    (1..=64).contains(&name.len())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-'))
}

pub fn segment_name(number: u64) -> String {
    format!("{number:06}.parquet")
}

/// Spark writes a folder in place of a file, with the rows in one such part or more.
pub fn is_spark_part(name: &str) -> bool {
    name.starts_with("part-") && name.ends_with(".parquet")
}

/// Each number has one spelling, so that a stray copy of a segment is not counted twice.
pub fn segment_number(name: &str) -> Option<u64> {
    let number = name.strip_suffix(".parquet")?.parse().ok()?;
    (segment_name(number) == name).then_some(number)
}
