//! Finds each table's segments, and checks them against what the manifest lists.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::ErrorKind;
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::{Damage, OpenError, Segment, foreign, rewritten};
use crate::layout::{is_spark_part, is_table_name, segment_name, segment_number};
use crate::{Manifest, tables};

/// One table's segments, each list in order of number.
#[derive(Debug, Default)]
pub struct StoredTable {
    pub whole: Vec<Segment>,
    pub damaged: Vec<Damage>,
    /// Runs of numbers that should have a segment and have none.
    pub missing: Vec<Range<u64>>,
    pub miscount: Option<Miscount>,
}

/// Every segment is there, but another program has dropped or added rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Miscount {
    pub found: u64,
    pub expected: u64,
}

impl StoredTable {
    /// Whether the table has all the rows that were recorded, as far as its footers show.
    pub fn is_intact(&self) -> bool {
        self.missing.is_empty() && self.damaged.is_empty() && self.miscount.is_none()
    }

    pub(super) fn set_aside(&mut self, damage: Damage) {
        if let Some(index) = self.whole.iter().position(|whole| whole.number == damage.number) {
            self.whole.remove(index);
            self.damaged.push(damage);
            self.damaged.sort();
        }
    }
}

/// Opens each table's segments whose numbers are in `wanted`. Lower ones may be about to be
/// deleted.
pub fn open_all(
    top: &Path,
    manifest: &Manifest,
    wanted: Range<u64>,
) -> Result<BTreeMap<String, StoredTable>, OpenError> {
    let mut names: BTreeSet<_> = file_names(top)?.into_iter().collect();
    names.extend(manifest.tables.iter().cloned());
    let mut tables = BTreeMap::new();
    for name in names.into_iter().filter(|name| is_table_name(name)) {
        let folder = top.join(&name);
        let files = if folder.is_dir() { file_names(&folder)? } else { Vec::new() };
        let numbers: BTreeSet<_> = (files.iter().filter_map(|file| segment_number(file)))
            .filter(|number| wanted.contains(number))
            .collect();
        let is_promised = manifest.tables.contains(&name);
        if !is_promised && numbers.is_empty() {
            continue;
        }
        let mut table = open_segments(&folder, &name, &numbers)?;
        if is_promised {
            table.missing = gaps(&numbers, wanted.start..wanted.end.min(manifest.next_segment));
        }
        tables.insert(name, table);
    }
    let whole = Vec::from_iter(tables.values().flat_map(|table| &table.whole));
    for damage in foreign::find(&whole, manifest) {
        tables.entry(damage.table.clone()).and_modify(|table| table.set_aside(damage));
    }
    rewritten::infer_spans(&mut tables, manifest);
    if covers_all(&wanted, manifest) {
        for (name, table) in tables.iter_mut().filter(|(_, table)| table.is_intact()) {
            table.miscount = miscount(name, table, manifest);
        }
    }
    Ok(tables)
}

/// Whether these interval numbers include all that the manifest lists.
pub fn covers_all(numbers: &Range<u64>, manifest: &Manifest) -> bool {
    numbers.start <= manifest.first_segment && numbers.end >= manifest.next_segment
}

fn miscount(name: &str, table: &StoredTable, manifest: &Manifest) -> Option<Miscount> {
    let counted = table.whole.iter().filter(|segment| segment.number < manifest.next_segment);
    let found = counted.map(Segment::rows).fold(0, u64::saturating_add);
    if let Some(&expected) = manifest.rows.get(name) {
        return (found != expected).then_some(Miscount { found, expected });
    }
    // A manifest without `rows` still counts the finished requests of the whole run.
    let is_rewritten = table.whole.iter().any(|segment| segment.interval.is_none());
    let counts = manifest.disks.iter().filter_map(|disk| disk.reconciliation.as_ref());
    let requests = counts.filter(|counts| counts.unit == "requests").map(|counts| counts.recorded);
    let expected = requests.fold(0, u64::saturating_add);
    (name == tables::BLOCK.name && is_rewritten && manifest.first_segment == 0 && found < expected)
        .then_some(Miscount { found, expected })
}

fn file_names(folder: &Path) -> Result<Vec<String>, OpenError> {
    fs::read_dir(folder)
        .and_then(|entries| {
            entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
        })
        .map_err(|cause| OpenError::from_io(folder, cause))
}

pub fn open_segments(
    folder: &Path,
    name: &str,
    numbers: &BTreeSet<u64>,
) -> Result<StoredTable, OpenError> {
    let mut table = StoredTable::default();
    for &number in numbers {
        let path = folder.join(segment_name(number));
        let mut parts = spark_parts(&path).into_iter();
        let mut segment = open_file(parts.next().unwrap_or(path), name, number)?;
        for part in parts {
            let part = open_file(part, name, number)?;
            segment = segment.and_then(|so_far| Ok(so_far.followed_by(part?)));
        }
        match segment {
            Ok(segment) => table.whole.push(segment),
            Err(cause) => table.damaged.push(Damage { table: name.into(), number, cause }),
        }
    }
    Ok(table)
}

/// None, unless `path` is a folder that Spark wrote.
fn spark_parts(path: &Path) -> Vec<PathBuf> {
    let names = BTreeSet::from_iter(file_names(path).unwrap_or_default());
    names.iter().filter(|name| is_spark_part(name)).map(|name| path.join(name)).collect()
}

/// The inner error is damage, which spoils only this segment.
fn open_file(
    path: PathBuf,
    table: &str,
    number: u64,
) -> Result<Result<Segment, String>, OpenError> {
    // Opening a named pipe would wait for ever.
    let file = fs::metadata(&path).and_then(|metadata| match metadata.is_file() {
        true => File::open(&path),
        false => Err(std::io::Error::other("it is not a regular file")),
    });
    match file {
        Err(cause) if cause.kind() == ErrorKind::PermissionDenied => {
            Err(OpenError::Forbidden { path })
        }
        Err(cause) => Ok(Err(cause.to_string())),
        Ok(file) => Ok(Segment::open(&file, path, table, number)),
    }
}

/// The runs of missing segment numbers. Segments are written before the manifest that counts them,
/// so `present` may reach beyond `promised`, and gaps there count too.
fn gaps(present: &BTreeSet<u64>, promised: Range<u64>) -> Vec<Range<u64>> {
    let mut gaps = Vec::new();
    let mut expected = promised.start;
    for &number in present {
        gaps.push(expected..number);
        expected = number.saturating_add(1);
    }
    gaps.push(expected..promised.end);
    gaps.retain(|gap| !gap.is_empty());
    gaps
}
