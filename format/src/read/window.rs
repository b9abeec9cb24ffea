//! Finds the intervals that a time window needs, by reading a few footers. A day has 17,000
//! intervals, and reading all their footers takes seconds.

use std::fs::File;
use std::ops::Range;
use std::path::Path;

use super::{Segment, declared_columns};
use crate::Manifest;
use crate::layout::segment_name;
use crate::tables::{BLOCK, INFLIGHT, LOSS};

/// The numbers of the intervals that may hold a row which overlaps `times`. Wherever a footer cannot
/// be read, the answer errs towards more.
pub fn intervals(top: &Path, manifest: &Manifest, times: &Range<i64>) -> Range<u64> {
    let open = |table: &str, number: u64| {
        let path = top.join(table).join(segment_name(number));
        let file = path.is_file().then(|| File::open(&path))?.ok()?;
        let segment = Segment::open(&file, path, table, number).ok()?;
        (segment.interval?.recording == manifest.id).then_some(segment)
    };
    let span = |number| open(LOSS.name, number)?.span();
    let all = manifest.first_segment..manifest.next_segment;
    // A row is in the interval in which it ended, so no earlier one can overlap.
    let first = first_where(all.clone(), |n| span(n).is_none_or(|it| it.end_ns >= times.start));
    if manifest.tables.iter().any(|table| may_end_unannounced(table)) {
        return first..u64::MAX;
    }
    // An interval's `inflight` names every request that has been in flight for a second at its end.
    let settled_ns = times.end.saturating_add(1_000_000_000);
    let settled = first_where(first..all.end, |n| span(n).is_some_and(|it| it.end_ns > settled_ns));
    let has_earlier_request = |segment: Segment| {
        let mut groups = segment.row_groups().filter(|group| group.rows() > 0);
        groups.any(|group| group.range("time_ns").is_none_or(|it| *it.start() < times.end))
    };
    let has_block = manifest.tables.iter().any(|table| table == BLOCK.name);
    let is_last =
        |n: &u64| !has_block || open(INFLIGHT.name, *n).map(has_earlier_request) == Some(false);
    first..(settled..all.end).find(is_last).map_or(u64::MAX, |last| last + 1)
}

/// Whether a row of `table` can last for hours, with no sign of it before it ends.
fn may_end_unannounced(table: &str) -> bool {
    let has = |name| declared_columns(table).iter().any(|column| column.name == name);
    has("tid") && has("state") && ![BLOCK.name, INFLIGHT.name].contains(&table)
}

/// A binary search. `numbers.end` if `holds` is true of none.
fn first_where(mut numbers: Range<u64>, holds: impl Fn(u64) -> bool) -> u64 {
    while !numbers.is_empty() {
        let middle = numbers.start.midpoint(numbers.end);
        numbers = if holds(middle) { numbers.start..middle } else { middle + 1..numbers.end };
    }
    numbers.start
}
