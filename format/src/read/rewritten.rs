//! Works out the time that a segment covers, after another program has rewritten it without its metadata.
//!
//! Such a segment must have its rows within the recording's time, and none more than 2 s after its
//! own interval. It is taken to cover the time between its neighbours, if none of them is missing.

use std::collections::BTreeMap;

use super::StoredTable;
use crate::{Manifest, Span};

/// Intervals follow one another exactly, so each lies between the nearest ones that some table still
/// gives the times of. If a table has all the segments in between, they cover that stretch together,
/// and each is given the whole of it.
pub fn infer_spans(tables: &mut BTreeMap<String, StoredTable>, manifest: &Manifest) {
    // When the intervals with these numbers begin.
    let mut starts = BTreeMap::from([
        (manifest.first_segment, manifest.start_ns),
        (manifest.next_segment, manifest.end_ns),
    ]);
    for interval in tables.values().flat_map(|table| &table.whole).filter_map(|it| it.interval) {
        starts.insert(interval.number, interval.span.start_ns);
        starts.insert(interval.number.saturating_add(1), interval.span.end_ns);
    }
    for table in tables.values_mut() {
        let numbers = Vec::from_iter(table.whole.iter().map(|segment| segment.number));
        let before = |number: u64| numbers.partition_point(|it| *it < number) as u64;
        for segment in table.whole.iter_mut().filter(|segment| segment.span.is_none()) {
            let start = starts.range(..=segment.number).next_back();
            let end = starts.range(segment.number..).find(|(number, _)| **number > segment.number);
            segment.span = start.zip(end).and_then(|((&first, &start_ns), (&next, &end_ns))| {
                (before(next) - before(first) == next - first).then_some(Span { start_ns, end_ns })
            });
        }
    }
}
