//! `iotape futex`: the waits and wakes of each lock or thread, with contention apart from parking.

mod counts;
mod delays;
mod locks;
mod row;

use std::cmp::Reverse;

use anyhow::Result;
use clap::ValueEnum;
use iotape_format::tables::{FUTEX, SCHED};
use serde::Serialize;

use super::{Answer, group_stats};
use crate::load::futex::{Futex, places};
use crate::load::waits::Delay;
use crate::load::{Completeness, Filters, Tape, Thread, ThreadRow, ThreadScan};
use crate::units;
use counts::Counts;
pub use counts::HERD;
pub use locks::Kind;
pub use row::{LockLabel, Row};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Key {
    Lock,
    Thread,
}

#[derive(Serialize)]
pub struct Futexes {
    /// One call in this many was recorded. Counts and totals are scaled by it.
    pub sample: u64,
    #[serde(skip)]
    pub by_lock: bool,
    #[serde(skip)]
    pub by_thread: bool,
    /// Contended locks first, and within each kind the longest total wait first.
    pub rows: Vec<Row>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Group {
    kind: Kind,
    thread: Option<Thread>,
    lock: Option<i64>,
}

pub fn analyse(tape: &Tape, filters: &Filters, by: &[Key]) -> Result<Answer<Futexes>> {
    let (by_lock, by_thread) = (by.contains(&Key::Lock), by.contains(&Key::Thread));
    let calls = ThreadScan::<Futex>::new(tape, filters)?;
    let (locks, places) = (locks::summarize(&calls)?, places(tape)?);
    let group = |call: &ThreadRow<Futex>| {
        Some(Group {
            kind: locks.get(&call.detail.lock)?.kind(),
            thread: by_thread.then_some(call.thread),
            lock: call.detail.lock.filter(|_| by_lock),
        })
    };
    let has_sched = ThreadScan::<Delay>::is_recorded(tape);
    let delays = has_sched.then(|| delays::after_wakes(&calls, group)).transpose()?;

    let mut rows = Vec::new();
    for stats in group_stats::by::<_, _, Counts>(&calls, group)? {
        let Group { thread, lock, .. } = stats.key;
        let seen = locks.get(&lock).filter(|_| by_lock);
        let place = lock.and_then(|lock| places.get(&lock));
        let label = seen.map(|seen| LockLabel::new(seen, place.copied().unwrap_or_default()));
        let user = thread.or(seen.and_then(|seen| Some(seen.first?.0))).unwrap_or_default();
        let delay_ns = delays.as_ref().map(|all| all.get(&stats.key).copied().unwrap_or(0));
        rows.push(Row {
            lock: label,
            pid: user.pid,
            tid: thread.map(|thread| thread.tid),
            comm: user.comm,
            run_queue_ns: delay_ns.filter(|_| stats.distribution.count > 0),
            ..Row::new(stats.key.kind, stats.distribution, &stats.counter)
        });
    }
    rows.sort_by_key(|row| {
        let waited_ns = row.total_ns.saturating_add(row.unfinished_ns);
        let address = row.lock.as_ref().map(|lock| lock.address);
        (row.kind.max(Kind::Pi), Reverse((waited_ns, row.wakes)), row.pid, row.tid, address)
    });

    let sample = tape.setting(FUTEX.name, "sample").and_then(|n| n.parse().ok()).unwrap_or(1);
    let view = Futexes { sample, by_lock, by_thread, rows };
    let notes = [calls.notes, view.notes(has_sched)].concat();
    let recording =
        Completeness::from_tape(tape, |source| [FUTEX.name, SCHED.name].contains(&source))?;
    Ok(Answer { recording, view, notes })
}

impl Futexes {
    fn notes(&self, has_sched: bool) -> Vec<String> {
        let any = |test: fn(&Row) -> bool| self.rows.iter().any(test);
        let sampled = format!(
            "One call in {0} was recorded: counts and totals are estimates, scaled by {0}, and \
             percentiles are the sample's. Record without --sample for exact figures.",
            units::count(self.sample)
        );
        let notes = [
            (self.rows.is_empty(), "No futex call was recorded for these threads in this time."),
            (self.sample > 1, &sampled),
            (
                true,
                "Uncontended locking never reaches the kernel, and nor does spinning: neither is \
                 counted here.",
            ),
            (
                !self.rows.is_empty(),
                "A futex counts as a lock if it is a PI one, or if most waits on it expected a \
                 value that means \"held, with waiters\" in glibc, musl or Rust. The rest count as \
                 idle parking, as does a lock that is built on a condition variable.",
            ),
            (
                any(|row| row.unfinished > 0 || row.partial > 0),
                "Waits that were open at the stop (unfinished) or began before the start (partial) \
                 are in no other figure.",
            ),
            (
                !has_sched && any(|row| row.distribution.count > 0),
                "To see how much of each wait was for a CPU, record with --with futex,sched.",
            ),
        ];
        notes.into_iter().filter(|(applies, _)| *applies).map(|(_, note)| note.into()).collect()
    }
}
