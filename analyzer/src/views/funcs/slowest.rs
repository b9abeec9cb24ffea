//! Finds the slowest calls, and splits each one's time by what it waited for.

use std::cmp::Reverse;

use anyhow::Result;

use super::split::Split;
use super::waits;
use crate::caveat::Caveats;
use crate::output::{Columns, Kind, Section, elapsed};
use crate::query::{Fold, Scan, TopN};
use crate::tables::ThreadRow;
use crate::tables::funcs::Call;
use crate::tape::{RowState, Tape};
use crate::units;

pub struct SlowCall {
    /// Unless the call is done, its duration is a lower bound.
    call: ThreadRow<Call>,
    pub split: Split,
}

type Rank = (Reverse<Option<u64>>, i64, u64, Option<u64>);

/// The `most` slowest calls, including any that hung until the stop.
pub fn fold<'a>(calls: &Scan<'a>, most: usize) -> Fold<'a, TopN<Rank, ThreadRow<Call>>> {
    calls.fold_rows(move |slowest: &mut TopN<_, _>, call: &ThreadRow<Call>| {
        if matches!(call.state, RowState::Done | RowState::Unfinished) && call.duration_ns.is_some()
        {
            let rank =
                (Reverse(call.duration_ns), call.time_ns, call.thread.tid, call.detail.depth);
            slowest.offer(most, rank, || *call);
        }
    })
}

pub fn split(
    tape: &Tape,
    calls: Vec<ThreadRow<Call>>,
    notes: &mut Caveats,
) -> Result<Vec<SlowCall>> {
    let waits = waits::during(tape, &calls, notes)?;
    let split = |(call, waits)| SlowCall { split: Split::new(&call, &waits), call };
    Ok(calls.into_iter().zip(waits).map(split).collect())
}

pub fn columns<'a>() -> Columns<'a, SlowCall> {
    let took = |call: &ThreadRow<Call>| {
        elapsed(call.duration_ns.unwrap_or(0), call.state != RowState::Done)
    };
    let unsplit = |split: &Split| Some(split.unsplit_ns).filter(|ns| *ns > 0).map(units::duration);
    Columns::<SlowCall>::new()
        .time("time", |it| it.call.time_ns)
        .words("time", Kind::Text, |it| units::precise_time_of_day(it.call.time_ns))
        .with("function", |it| it.call.detail.function)
        .shown("function", Kind::Text)
        .with("binary", |it| it.call.detail.binary)
        .with("comm", |it| it.call.thread.comm)
        .shown("comm", Kind::Text)
        .with("pid", |it| it.call.thread.pid)
        .with("tid", |it| it.call.thread.tid)
        .shown("tid", Kind::Id)
        .with("depth", |it| it.call.detail.depth)
        .with("state", |it| it.call.state)
        .with("duration_ns", |it| it.call.duration_ns)
        .words("took", Kind::Duration, move |it| took(&it.call))
        .with("on_cpu_ns", |it| it.split.on_cpu_ns)
        .shown("on-CPU", Kind::Duration)
        .with("run_queue_ns", |it| it.split.run_queue_ns)
        .shown("run queue", Kind::Duration)
        .with("block_ns", |it| it.split.block_ns)
        .shown("block I/O", Kind::Duration)
        .with("futex_ns", |it| it.split.futex_ns)
        .shown("futex", Kind::Duration)
        .with("other_wait_ns", |it| it.split.other_wait_ns)
        .shown("other wait", Kind::Duration)
        .with("unsplit_ns", |it| it.split.unsplit_ns)
        .words("unsplit", Kind::Duration, move |it| unsplit(&it.split).unwrap_or_default())
}

pub fn section(calls: &[SlowCall]) -> Option<Section> {
    let (zone, mut table) = (units::zone(calls.first()?.call.time_ns), columns().table(calls));
    table.columns[0].heading += &format!(" ({zone})");
    Some(Section::titled("Slowest calls").table(table))
}
