//! Finds the sleeps in which threads only waited for work.

use anyhow::Result;
use rustc_hash::{FxHashMap, FxHashSet};

use super::locks::{Locks, is_inside_lock, lock_between_processes};
use crate::frequencies::Frequencies;
use crate::merge::{Merge, merge_fields};
use crate::query::Scan;
use crate::tables::offcpu::Sleep;
use crate::tables::stacks::{Frame, Stacks, Symbols};
use crate::tables::{FUTEX, OFFCPU, ThreadRow};
use crate::tape::{Name, Tape};

/// The kernel functions, by their beginnings, in which a thread waits for any connection or event.
const POLLING: [&str; 4] = ["ep_poll", "do_epoll_wait", "inet_csk_accept", "unix_accept"];

#[derive(Default)]
struct Sleepers {
    threads: FxHashSet<u64>,
    wakers: Frequencies<Option<u64>>,
}
merge_fields!(Sleepers: threads, wakers);

/// The comms and stacks of the `offcpu` rows that are idle.
pub fn idle_stacks(tape: &Tape) -> Result<FxHashSet<(Name, Option<i64>)>> {
    let add = |all: &mut FxHashMap<_, Sleepers>, row: &ThreadRow<Sleep>| {
        let own = all.entry((row.thread.comm, row.stack)).or_default();
        own.threads.insert(row.thread.tid);
        own.wakers.add(row.detail.waker_tid, 1);
    };
    let all = Scan::everything(&OFFCPU, tape)?.fold_rows(add).finish()?;
    let stacks =
        Stacks::load(tape, all.keys().filter_map(|(_, stack)| *stack), &Symbols::default())?;
    let locks = FUTEX.is_in(tape).then(|| Locks::of_tape(tape)).transpose()?;

    let mut sites = FxHashMap::<_, (Vec<_>, Sleepers)>::default();
    for (key @ (comm, stack), sleepers) in all {
        let site = sites.entry((comm.without_digits(), stacks.frames(stack))).or_default();
        site.0.push(key);
        site.1.merge(sleepers);
    }
    sites.retain(|(_, frames), (keys, sleepers)| {
        let judged = locks.as_ref().and_then(|it| it.is_contended_at(keys[0].0, frames));
        let is_contended =
            || judged.unwrap_or_else(|| is_inside_lock(frames) || sleepers.take_turns());
        (is_in_kernel(frames, &POLLING) && lock_between_processes(frames).is_none())
            || (is_in_kernel(frames, &["futex_", "do_futex"]) && !is_contended())
    });
    Ok(sites.into_values().flat_map(|(keys, _)| keys).collect())
}

impl Sleepers {
    /// Whether a fifth of the sleeps were ended by a thread that sleeps at the same place.
    fn take_turns(&self) -> bool {
        let by_peers = self.wakers.total_of(|tid| tid.is_some_and(|it| self.threads.contains(&it)));
        by_peers * 5 >= self.wakers.total()
    }
}

fn is_in_kernel(frames: &[Frame], beginnings: &[&str]) -> bool {
    let mut names = frames.iter().filter(|it| it.kernel).filter_map(|it| it.function);
    names.any(|name| {
        beginnings.iter().any(|it| name.as_str().trim_start_matches('_').starts_with(it))
    })
}
