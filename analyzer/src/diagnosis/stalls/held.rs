//! Finds the times in which threads were held above the block layer, from the reasons of their sleeps.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::Result;
use iotape_format::tables::WaitReason;

use super::stall::{LONG_WAIT_NS, Stall};
use super::verdict::{Cause, Verdict};
use crate::diagnosis::host::{HostSignal, HostTimeline};
use crate::merge::{Max, Merge, Min, joined, merge_fields};
use crate::query::{Grid, Scan};
use crate::spans::{SpanIndex, hull, length_ns};
use crate::tables::tasks::Tasks;
use crate::tables::waits::Sleep;
use crate::tape::{Name, RowState, Tape};
use crate::units::{counted, duration};

const MS: u64 = 1_000_000;
/// An episode ends when no such sleep has been seen for this long.
const GAP_NS: i64 = 1000 * MS as i64;
/// Under this much memory pressure, in percent, reclaim comes in turns that are up to so far apart.
const PRESSURE: (f64, i64) = (30.0, 3 * GAP_NS);
/// An episode needs this much blocked time, and a long sleep or this share of a thread's time.
const ENOUGH: (u64, f64) = (200 * MS, 0.2);
/// A thread that waits this long for a CPU after its wake-up shows that they are all busy.
const LONG_DELAY_NS: u64 = 3 * MS;

#[derive(Default)]
struct Held {
    start_ns: Min<i64>,
    end_ns: Max<i64>,
    count: u64,
    ns: u64,
    worst_ns: Max<u64>,
}
merge_fields!(Held: start_ns, end_ns, count, ns, worst_ns);

/// The cause that a sleep points to, and how long such a sleep can be with nothing wrong.
pub fn cause_of(sleep: &Sleep) -> Option<(Cause, u64)> {
    Some(match sleep.detail.known_reason? {
        WaitReason::Memory => (Cause::Memory, 0),
        WaitReason::DirtyThrottling => (Cause::DirtyThrottling, MS),
        WaitReason::CgroupLimit => (Cause::CgroupLimit, MS),
        WaitReason::Frozen => (Cause::Frozen, MS),
        WaitReason::FileLock => (Cause::FileLock, 10 * MS),
        WaitReason::Journal => (Cause::Journal, 50 * MS),
        WaitReason::Remote => (Cause::Remote, 250 * MS),
        // A request explains its waiter. One that ended no sleep may never have been submitted.
        _ if sleep.detail.request_time_ns.is_some() => return None,
        _ if sleep.state == RowState::Done && sleep.detail.waker_tid.is_some() => return None,
        _ => (Cause::Unexplained, 1000 * MS),
    })
}

/// Whether the sleep is time that a program lost. `sync` asks to wait for all that others wrote.
pub fn is_loss(sleep: &Sleep, tasks: &Tasks, tape: &Tape) -> bool {
    let is_sync = sleep
        .detail
        .call
        .is_some_and(|call| matches!(call.as_str(), "sync" | "syncfs" | "umount2"));
    let pid = Some(sleep.thread.pid);
    !is_sync && !tasks.at(pid, sleep.time_ns).kernel && !tape.is_recorder(pid)
}

pub fn find(waits: &Scan, bins: &Grid, host: &HostTimeline) -> Result<Vec<Stall>> {
    let spells = Vec::from_iter(host.spells(HostSignal::MemoryPressure, PRESSURE.0).map(|it| it.0));
    let index = SpanIndex::new(spells.iter().cloned());
    // Most reclaim is too brief for a row, so the pressure can show a little before and after the rows.
    let end_of_pressure = |cause, span: Range<i64>| {
        let near = span.start.saturating_sub(GAP_NS)..span.end.saturating_add(GAP_NS);
        let ends =
            index.overlapping(near.clone()).map(|at| spells[at].end.clamp(span.end, near.end));
        ends.max().filter(|_| cause == Cause::Memory)
    };
    let tasks = Tasks::read(waits.tape)?;
    let add = |all: &mut BTreeMap<(Cause, Option<Name>, usize), Held>, sleep: &Sleep| {
        let woken_ns = sleep.time_ns.saturating_add_unsigned(sleep.asleep_ns());
        let asleep =
            cause_of(sleep).map(|(cause, usual_ns)| (cause, usual_ns, sleep.time_ns..woken_ns));
        for (cause, usual_ns, span) in
            asleep.into_iter().chain([(Cause::Cpu, LONG_DELAY_NS, woken_ns..sleep.end_ns())])
        {
            let ns = length_ns(&span);
            if ns > usual_ns && is_loss(sleep, &tasks, waits.tape) {
                let disk =
                    sleep.detail.disk.filter(|_| !matches!(cause, Cause::Cpu | Cause::Memory));
                let [start_ns, end_ns] = [span.start, span.end].map(Some);
                let one = Held {
                    start_ns: Min(start_ns),
                    end_ns: Max(end_ns),
                    count: 1,
                    ns,
                    worst_ns: Max(Some(ns)),
                };
                all.entry((cause, disk, bins.column_at(span.start))).or_default().merge(one);
            }
        }
    };
    let by_bin = waits
        .fold_rows(add)
        .finish()?
        .into_iter()
        .map(|((cause, disk, _), held)| ((cause, disk), held));
    let episodes = joined(
        by_bin,
        |(kind, last), (other, next)| {
            let is_in_turns = end_of_pressure(kind.0, hull(&last.span(), &next.span())).is_some();
            let gap_ns = if is_in_turns { PRESSURE.1 } else { GAP_NS };
            kind == other && next.span().start.saturating_sub(last.span().end) <= gap_ns
        },
        |(_, last), (_, next)| last.merge(next),
    );
    let stall = |((cause, disk), held): (_, Held)| {
        let worst_ns = held.worst_ns.0?;
        let is_dense =
            held.ns as f64 >= ENOUGH.1 * length_ns(&held.span()) as f64 && cause != Cause::Journal;
        let is_enough =
            (held.ns >= ENOUGH.0 && is_dense) || (worst_ns >= LONG_WAIT_NS && cause != Cause::Cpu);
        let verdict =
            Verdict { cause, evidence: held.evidence(cause, worst_ns), ..Verdict::default() };
        let end_ns = end_of_pressure(cause, held.span());
        let (is_under_pressure, span) =
            (end_ns.is_some(), held.span().start..end_ns.unwrap_or(held.span().end));
        (is_enough || is_under_pressure).then(|| Stall {
            is_under_pressure,
            count: held.count,
            worst_ns,
            ..Stall::new(disk, span, verdict, waits.tape)
        })
    };
    Ok(episodes.into_iter().filter_map(stall).collect())
}

impl Held {
    fn span(&self) -> Range<i64> {
        self.start_ns.0.unwrap_or(0)..self.end_ns.0.unwrap_or(0)
    }

    fn evidence(&self, cause: Cause, worst_ns: u64) -> String {
        let what = match cause {
            Cause::Memory => "reclaiming memory or waiting for it",
            Cause::DirtyThrottling => "paused by the kernel for dirtying pages",
            Cause::CgroupLimit => "held back by a cgroup's I/O limit",
            Cause::Frozen => "waiting for the filesystem to thaw",
            Cause::FileLock => "waiting for a file's lock",
            Cause::Journal => "waiting for the journal",
            Cause::Remote => "waiting for a network or FUSE filesystem",
            Cause::Cpu => "waiting for a CPU after their I/O had ended",
            _ => "asleep with no request to account for it",
        };
        let (all, waits, worst) =
            (duration(self.ns), counted(self.count, "wait"), duration(worst_ns));
        let longest = if self.count > 1 { format!(" of up to {worst}") } else { String::new() };
        format!("Threads spent {all} {what}, in {waits}{longest}.")
    }
}
