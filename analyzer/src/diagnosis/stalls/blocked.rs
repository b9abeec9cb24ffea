//! The threads that a stall blocked, from the `offcpu` table.
//!
//! Most threads that sleep through a stall have nothing to do with it. A sleep counts only if its
//! end ties it to the stall's slow I/O.
//!
//! It must end just after a slow request of its own thread; or be a wait for I/O, and end just
//! after any slow request; or have a waker that was lately freed in one of these ways, as a journal
//! or a lock's holder is. For a request that never ended, the sleep must be uninterruptible and
//! unfinished.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use anyhow::Result;

use super::baseline::SLOW_FLOOR_NS;
use super::stall::{Blocked, Stall};
use crate::caveat::Caveat;
use crate::merge::merge_fields;
use crate::query::{Predicate, Scan};
use crate::spans::SpanIndex;
use crate::tables::block::Io;
use crate::tables::offcpu::Sleep;
use crate::tables::stacks::{Place, Stacks, Symbols};
use crate::tables::{BLOCK, OFFCPU, Thread, ThreadRow};
use crate::tape::{RowState, Tape};

/// Times are compared in these steps, which bounds what is held for each thread.
const STEP_NS: i64 = 1_000_000;
/// How soon a completion wakes a thread.
const WAKE_STEPS: i64 = 2;
/// How long a freed thread may work before it frees the next, as a journal finishes its commit.
const HANDOVER_STEPS: i64 = 20;
/// For what had not ended at the stop.
const NEVER: i64 = i64::MAX;
const MAX_NAMED: usize = 20;

/// Fills in each stall's `blocked`, longest first, and returns a note on what that cannot show.
pub fn find(tape: &Tape, stalls: &mut [Stall], slower_ns: Option<u64>) -> Result<Option<Caveat>> {
    let spans = Vec::from_iter(stalls.iter().map(Stall::span));
    let windows = SpanIndex::new(spans.iter().cloned());
    let slow_ns = slower_ns.unwrap_or(SLOW_FLOOR_NS);
    let columns = ["time_ns", "disk", "tid", "state", "queue_ns", "device_ns", "flush_ns"];
    let add_ends = |ends: &mut BTreeMap<usize, Ends>, io: &Io| {
        let step = if io.is_unfinished() { NEVER } else { io.end_ns() / STEP_NS };
        for index in windows.overlapping(io.time_ns..io.end_ns()) {
            if stalls[index].is_on(io.disk) {
                let ends = ends.entry(index).or_default();
                ends.of_any.insert(step);
                ends.of_threads.extend(io.tid.map(|tid| (tid, step)));
            }
        }
    };
    let is_slow = Predicate::new(columns, move |io: &Io| io.elapsed_ns() >= slow_ns);
    let slow = Scan::everything(&BLOCK, tape)?.around(&spans).and(is_slow);
    let mut ends =
        slow.fold(columns, |ends, rows| rows.for_each(|io| add_ends(ends, io))).finish()?;

    let sleeps = Scan::everything(&OFFCPU, tape)?.around(&spans);
    let add_sleep = |found: &mut Vec<_>, sleep: &ThreadRow<Sleep>| {
        let long = |index: &usize| sleep.within_ns(&spans[*index]) >= STEP_NS as u64;
        let indices = windows.overlapping(sleep.time_ns..sleep.end_ns()).filter(long);
        found.extend(indices.map(|index| (index, *sleep)));
    };
    let mut during = sleeps.fold_rows(add_sleep).finish()?;
    during.sort_by_key(|(index, sleep)| (*index, woken_step(sleep), sleep.end_ns(), sleep.thread));
    during.retain(|(index, sleep)| ends.get_mut(index).is_some_and(|ends| ends.explain(sleep)));

    let ids = during.iter().filter_map(|(_, sleep)| sleep.stack);
    let stacks = Stacks::load(tape, ids, &Symbols::default())?;
    stalls.iter_mut().for_each(|stall| stall.blocked = Some(Vec::new()));
    for of_stall in during.chunk_by(|a, b| a.0 == b.0) {
        let (index, sleeps) = (of_stall[0].0, of_stall.iter().map(|(_, sleep)| sleep));
        stalls[index].blocked = Some(by_thread(sleeps, &spans[index], &stacks));
    }
    let lost = sleeps.completeness(&[])?.lost > 0 && !stalls.is_empty();
    Ok(lost.then(|| "Sleeps were lost, so more threads may have been blocked.".into()))
}

fn by_thread<'a>(
    sleeps: impl Iterator<Item = &'a ThreadRow<Sleep>>,
    window: &Range<i64>,
    stacks: &Stacks,
) -> Vec<Blocked> {
    let mut threads = BTreeMap::<Thread, (u64, BTreeMap<Place, u64>)>::new();
    for sleep in sleeps {
        let (count, places) = threads.entry(sleep.thread).or_default();
        let ns = places.entry(stacks.place(sleep.stack)).or_default();
        (*count, *ns) = (*count + 1, ns.saturating_add(sleep.within_ns(window)));
    }
    let mut blocked =
        Vec::from_iter(threads.into_iter().map(|(thread, (sleeps, places))| Blocked {
            thread,
            blocked_ns: places.values().copied().fold(0, u64::saturating_add),
            sleeps,
            place: places.into_iter().max_by_key(|(_, ns)| *ns).unwrap_or_default().0,
        }));
    blocked.sort_by_key(|one| Reverse(one.blocked_ns));
    blocked.truncate(MAX_NAMED);
    blocked
}

fn woken_step(sleep: &ThreadRow<Sleep>) -> i64 {
    match sleep.detail.delay_ns {
        None if sleep.state == RowState::Unfinished => NEVER,
        delay_ns => sleep.end_ns().saturating_sub_unsigned(delay_ns.unwrap_or(0)) / STEP_NS,
    }
}

/// When one stall let go of each thread: as its slow I/O ended, or as it was woken.
#[derive(Default)]
struct Ends {
    of_threads: BTreeSet<(u64, i64)>,
    of_any: BTreeSet<i64>,
}
merge_fields!(Ends: of_threads, of_any);

impl Ends {
    /// Sleeps must come in the order of their wakes, so that one can explain the next.
    fn explain(&mut self, sleep: &ThreadRow<Sleep>) -> bool {
        let (woken, began) = (woken_step(sleep), sleep.time_ns / STEP_NS);
        let since = |steps: i64| woken.saturating_sub(steps).max(began).min(woken);
        let freed = |tid: u64, steps: i64| {
            self.of_threads.range((tid, since(steps))..=(tid, woken)).next().is_some()
        };
        // With no wake to go by, only the kind of sleep tells a wait for I/O from idling.
        let may_be_idle = woken == NEVER && sleep.detail.task_state.as_str() != "uninterruptible";
        let is_tied = (freed(sleep.thread.tid, WAKE_STEPS) && !may_be_idle)
            || (sleep.detail.iowait
                && self.of_any.range(since(WAKE_STEPS)..=woken).next().is_some())
            || sleep.detail.waker_tid.is_some_and(|waker| freed(waker, HANDOVER_STEPS));
        if is_tied {
            self.of_threads.insert((sleep.thread.tid, woken));
        }
        is_tied
    }
}
