//! Finds the slowest calls, and splits each one's time by what it waited for.

use std::cmp::Reverse;

use anyhow::Result;
use serde::Serialize;

use super::split::Split;
use super::waits;
use crate::load::calls::Call;
use crate::load::{Name, RowState, Thread, ThreadRow, ThreadScan};
use crate::units;

#[derive(Serialize)]
pub struct SlowCall {
    pub time_ns: i64,
    pub time: Option<String>,
    pub function: Name,
    pub binary: Name,
    #[serde(flatten)]
    pub thread: Thread,
    pub depth: Option<u64>,
    /// Unless the call is done, its duration is a lower bound.
    pub state: RowState,
    pub duration_ns: u64,
    #[serde(flatten)]
    pub split: Split,
}

/// The `most` slowest calls, including any that hung until the stop.
pub fn find(
    calls: &ThreadScan<Call>,
    is_chosen: impl Fn(&ThreadRow<Call>) -> bool + Sync,
    most: usize,
    notes: &mut Vec<String>,
) -> Result<Vec<SlowCall>> {
    let rank = |call: &ThreadRow<Call>| {
        (Reverse(call.duration_ns), call.time_ns, call.thread.tid, call.detail.depth)
    };
    let keep = |kept: &mut Vec<ThreadRow<Call>>, call: &ThreadRow<Call>| {
        let could_rank = kept.len() < most || kept.last().is_some_and(|it| rank(call) < rank(it));
        let has_length = matches!(call.progress, RowState::Done | RowState::Unfinished)
            && call.duration_ns.is_some();
        if could_rank && has_length && is_chosen(call) {
            kept.insert(kept.partition_point(|other| rank(other) <= rank(call)), *call);
            kept.truncate(most);
        }
    };
    let mut slowest = Vec::new();
    calls.fold(Vec::new, keep)?.iter().flatten().for_each(|call| keep(&mut slowest, call));

    let waits = waits::during(calls.tape, &slowest, notes)?;
    Ok(Vec::from_iter(slowest.iter().zip(waits).map(|(call, waits)| SlowCall {
        time_ns: call.time_ns,
        time: units::rfc3339(call.time_ns),
        function: call.detail.function,
        binary: call.detail.binary,
        thread: call.thread,
        depth: call.detail.depth,
        state: call.progress,
        duration_ns: call.duration_ns.unwrap_or(0),
        split: Split::new(call, &waits),
    })))
}
