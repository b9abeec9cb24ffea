//! Finds the segments that belong to another recording, or have the wrong number.
//!
//! A segment's recording id reveals most of them. Its time span reveals the rest, and works without
//! ids too: the intervals of a recording follow one another to the nanosecond, within the
//! manifest's start and end.

use std::collections::BTreeMap;

use super::{Damage, Segment};
use crate::tables::TASKS;
use crate::{Manifest, Span};

/// How far a row's time may lie outside its interval. Draining goes on while an interval closes.
const SLACK_NS: i64 = 2_000_000_000;

const OTHER_ID: &str = "it is from another recording";
const OTHER_TIME: &str = "it covers another time, so it is from another recording or was renamed";
const OTHER_ROWS: &str = "its rows are of another time, so they are from another recording";

pub fn find(segments: &[&Segment], manifest: &Manifest) -> Vec<Damage> {
    let segments = || segments.iter().copied();
    let mut claims = BTreeMap::<u64, Vec<Span>>::new();
    for interval in segments().filter_map(|segment| segment.interval) {
        if interval.recording == manifest.id {
            claims.entry(interval.number).or_default().push(interval.span);
        }
    }
    let spans = agreed_spans(&claims, manifest);
    let judge = |segment: &Segment| {
        let span = spans.get(&segment.number).copied();
        let cause = match segment.interval {
            Some(interval) if interval.recording != manifest.id => OTHER_ID,
            Some(interval) if Some(interval.span) != span => OTHER_TIME,
            None if !has_rows_in_time(segment, span, manifest) => OTHER_ROWS,
            _ => return None,
        };
        Some(Damage { table: segment.table.clone(), number: segment.number, cause: cause.into() })
    };
    segments().filter_map(judge).collect()
}

/// Each interval's span: of the spans that its segments claim, the one that fits between its
/// neighbours.
fn agreed_spans(claims: &BTreeMap<u64, Vec<Span>>, manifest: &Manifest) -> BTreeMap<u64, Span> {
    let mut agreed = BTreeMap::new();
    // The number that follows the last agreed interval, and where that one ended.
    let mut next = (None, manifest.start_ns);
    for (&number, spans) in claims {
        let following = number.saturating_add(1);
        let fits = |span: &&Span| {
            let follows_on = if Some(number) == next.0 {
                span.start_ns == next.1
            } else {
                span.start_ns >= next.1
            };
            follows_on && latest_end(number, manifest).is_some_and(|end_ns| span.end_ns <= end_ns)
        };
        let support = |span: &&Span| {
            let mut later = claims.get(&following).into_iter().flatten();
            let is_continued = later.any(|later| later.start_ns == span.end_ns);
            (is_continued, spans.iter().filter(|other| other == span).count())
        };
        if let Some(&span) = spans.iter().filter(fits).max_by_key(support) {
            agreed.insert(number, span);
            next = (Some(following), span.end_ns);
        }
    }
    agreed
}

/// The latest time at which an interval can end. `None` if the recording can have no interval of
/// this number.
fn latest_end(number: u64, manifest: &Manifest) -> Option<i64> {
    // An interval's segments are written before the manifest that counts them.
    let may_lag = !manifest.ended.as_ref().is_some_and(|ending| ending.clean);
    if number < manifest.next_segment { Some(manifest.end_ns) } else { may_lag.then_some(i64::MAX) }
}

/// Checks the row times of a segment without metadata. A row may have begun long before its
/// interval, so only the start of the whole run bounds it from below, and `--keep` forgets that.
fn has_rows_in_time(segment: &Segment, span: Option<Span>, manifest: &Manifest) -> bool {
    let Some(latest) = span.map(|span| span.end_ns).or(latest_end(segment.number, manifest)) else {
        return false;
    };
    // A task's time is when its process started.
    let has_lower_bound = manifest.first_segment == 0 && segment.table != TASKS.name;
    let earliest = if has_lower_bound { manifest.start_ns } else { i64::MIN };
    let allowed = earliest.saturating_sub(SLACK_NS)..=latest.saturating_add(SLACK_NS);
    let mut times = segment.row_groups().filter_map(|group| group.range("time_ns"));
    times.all(|times| allowed.contains(times.start()) && allowed.contains(times.end()))
}
