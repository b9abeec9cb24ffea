//! Finds the intervals that a time window needs, by reading a few footers. A day has 17,000
//! intervals, and reading all their footers takes seconds.

use std::ops::Range;
use std::path::Path;

use super::table::open_segments;
use crate::Manifest;

use crate::tables::{
    ANNOUNCED_NS, ANNOUNCERS, BLOCK, CGROUPS, COUNTERS, CPU, INFLIGHT, LOSS, PROCESSES, STACKS,
    SYSTEM, TASKS, WAITING, WAITS,
};

/// The tables whose rows lie within their interval, or are announced. A row of any other
/// may last for hours with no sign of it before its end, so every interval could hold one.
const LOCAL: [&str; 12] = [
    BLOCK.name,
    INFLIGHT.name,
    WAITS.name,
    WAITING.name,
    LOSS.name,
    TASKS.name,
    CGROUPS.name,
    STACKS.name,
    CPU.name,
    COUNTERS.name,
    SYSTEM.name,
    PROCESSES.name,
];

/// The numbers of the intervals that may hold a row which overlaps `times`. Wherever a footer cannot
/// be read, the answer errs towards more.
pub fn intervals(top: &Path, manifest: &Manifest, times: &Range<i64>) -> Range<u64> {
    let open = |table: &str, number: u64| {
        let segment = open_segments(&top.join(table), table, &[number].into()).ok()?.whole.pop()?;
        (segment.interval?.recording == manifest.id).then_some(segment)
    };
    let all = manifest.first_segment..manifest.next_segment;
    if manifest.tables.iter().any(|table| !LOCAL.contains(&table.as_str())) {
        return all.start..u64::MAX;
    }
    let end_ns = |number| Some(open(LOSS.name, number)?.span()?.end_ns);
    // When the oldest row that was in progress at an interval's end began.
    let oldest_in = |number, (table, announcer)| match open(announcer, number) {
        Some(segment) => {
            let groups = segment.row_groups().filter(|group| group.rows() > 0);
            groups.map(|group| group.range("time_ns").map_or(i64::MIN, |it| *it.start())).min()
        }
        None => manifest.tables.iter().any(|it| it == table).then_some(i64::MIN),
    };
    let oldest_ns = |number| ANNOUNCERS.into_iter().filter_map(|it| oldest_in(number, it)).min();
    let ending_after =
        |ns: i64| first_where(all.clone(), |n| end_ns(n).is_none_or(|end| end >= ns));
    // A row is in the interval in which it ended, so no earlier one can overlap. But a request that
    // was already hanging is explained by what happened when it began.
    let first = ending_after(times.start);
    let first =
        (first > all.start).then(|| oldest_ns(first - 1)).flatten().map_or(first, ending_after);
    let settled_ns = times.end.saturating_add(ANNOUNCED_NS);
    let settled = first_where(first..all.end, |n| end_ns(n).is_some_and(|end| end > settled_ns));
    let last = (settled..all.end).find(|n| oldest_ns(*n).is_none_or(|ns| ns >= times.end));
    first..last.map_or(u64::MAX, |last| last + 1)
}

/// A binary search. `numbers.end` if `holds` is true of none.
fn first_where(mut numbers: Range<u64>, holds: impl Fn(u64) -> bool) -> u64 {
    while !numbers.is_empty() {
        let middle = numbers.start.midpoint(numbers.end);
        numbers = if holds(middle) { numbers.start..middle } else { middle + 1..numbers.end };
    }
    numbers.start
}
