//! Parses sizes as people type them, such as `64k` or `16MiB`.

use bytesize::ByteSize;

/// A bare `k`, `M`, `G` or `T` is binary, as it is for dd and fio.
pub fn parse_size(text: &str) -> Result<u64, &'static str> {
    let binary = text.to_lowercase().ends_with(['k', 'm', 'g', 't']).then(|| format!("{text}iB"));
    let size = binary.as_deref().unwrap_or(text).parse::<ByteSize>();
    Ok(size.map_err(|_| "write it like 4096, 64k, 16MiB or 1GB")?.as_u64())
}

#[cfg(test)]
mod tests {
    use super::parse_size as size;

    #[test]
    fn sizes_read_as_people_type_them() {
        assert_eq!(size("64k"), Ok(65_536));
        assert_eq!(size("64KiB"), Ok(65_536));
        assert_eq!(size("1.5M"), Ok(1_572_864));
        assert_eq!(size("1 GB"), Ok(1_000_000_000));
        assert_eq!(size("4096"), Ok(4096));
        assert!(size("lots").is_err());
    }
}
