//! How much of each futex wait came after the wake, in a run queue.
//!
//! That delay is the thread's last `sched` row that begins within the wait and is no preemption.
//! Waits are held a batch at a time, and each batch reads only the row groups that may have such
//! rows.

use std::cmp::Reverse;
use std::hash::Hash;
use std::ops::RangeInclusive;

use anyhow::Result;
use iotape_format::read::{Batch, Damage, RowGroup, Segment};
use iotape_format::tables::SCHED;
use rustc_hash::FxHashMap;

use crate::load::futex::Futex;
use crate::load::{Damaged, ThreadRow, ThreadScan, unsigned};

const WAITS_AT_ONCE: usize = 1 << 17;

/// The `sched` row groups, each with the range of its rows' start times, latest first.
type Groups<'a> = [(RangeInclusive<i64>, RowGroup<'a>)];

struct Wait<K> {
    tid: u64,
    /// The wait's start until a wake is found, and then that wake's time.
    since_ns: i64,
    end_ns: i64,
    delay_ns: u64,
    weight: u64,
    key: K,
}

#[derive(Clone, Copy, Default)]
struct Wake {
    time_ns: i64,
    tid: Option<u64>,
    delay_ns: u64,
    preempted: bool,
}

struct Join<K> {
    waits: Vec<Wait<K>>,
    sums: FxHashMap<K, u64>,
    damage: Vec<Damage>,
}

/// The run-queue delay after wakes, summed for each key and scaled by weight.
pub fn after_wakes<K: Copy + Eq + Hash + Send>(
    calls: &ThreadScan<Futex>,
    key: impl Fn(&ThreadRow<Futex>) -> Option<K> + Sync,
) -> Result<FxHashMap<K, u64>> {
    let groups = calls.tape.segments(SCHED.name).iter().flat_map(Segment::row_groups);
    let times = |group: &RowGroup| group.range("time_ns").unwrap_or(i64::MIN..=i64::MAX);
    let mut groups = Vec::from_iter(groups.map(|group| (times(&group), group)));
    groups.sort_by_key(|(times, _)| Reverse(*times.end()));

    let start = || Join { waits: Vec::new(), sums: FxHashMap::default(), damage: Vec::new() };
    let joins = calls.fold(start, |join, call| {
        let Some(key) = call.measured_ns().and_then(|_| key(call)) else { return };
        let (tid, weight) = (call.thread.tid, call.detail.weight);
        let (since_ns, end_ns) = (call.time_ns, call.end_ns());
        join.waits.push(Wait { tid, since_ns, end_ns, delay_ns: 0, weight, key });
        if join.waits.len() == WAITS_AT_ONCE {
            join.settle(&groups);
        }
    })?;
    let mut all = start();
    for mut join in joins {
        join.settle(&groups);
        join.sums.into_iter().for_each(|(key, ns)| add(&mut all.sums, key, ns));
        all.damage.extend(join.damage);
    }
    all.damage.sort();
    all.damage.dedup();
    if all.damage.is_empty() { Ok(all.sums) } else { Err(Damaged(all.damage).into()) }
}

impl<K: Copy + Eq + Hash> Join<K> {
    fn settle(&mut self, groups: &Groups) {
        let waits = &mut self.waits;
        waits.sort_unstable_by_key(|wait| (wait.tid, wait.end_ns));
        let latest_ns = waits.iter().map(|wait| wait.end_ns).max().unwrap_or(i64::MIN);
        for (times, group) in groups.iter().filter(|(times, _)| *times.start() <= latest_ns) {
            let mut open = waits.iter().filter(|wait| wait.since_ns <= *times.end()).peekable();
            if open.peek().is_none() {
                break;
            }
            if open.any(|wait| *times.start() <= wait.end_ns) {
                let columns = ["time_ns", "tid", "delay_ns", "preempted"];
                let read = group.read(&columns, |batch| {
                    wakes(batch).for_each(|wake| assign(wake, waits));
                });
                self.damage.extend(read.err());
            }
        }
        for wait in waits.drain(..) {
            add(&mut self.sums, wait.key, wait.delay_ns.saturating_mul(wait.weight));
        }
    }
}

fn wakes(batch: &Batch) -> impl Iterator<Item = Wake> {
    let mut rows = vec![Wake::default(); batch.rows()];
    batch.integers("time_ns", &mut rows, |row, time| row.time_ns = time.unwrap_or(0));
    batch.integers("tid", &mut rows, |row, tid| row.tid = unsigned(tid));
    batch.integers("delay_ns", &mut rows, |row, ns| row.delay_ns = unsigned(ns).unwrap_or(0));
    batch.booleans("preempted", &mut rows, |row, it| row.preempted = it == Some(true));
    rows.into_iter().filter(|row| !row.preempted)
}

/// One thread's waits never overlap, so only the first to end after the wake can contain it.
fn assign<K>(wake: Wake, waits: &mut [Wait<K>]) {
    let at = waits.partition_point(|it| (Some(it.tid), it.end_ns) < (wake.tid, wake.time_ns));
    let holds = |wait: &&mut Wait<K>| Some(wait.tid) == wake.tid && wait.since_ns <= wake.time_ns;
    if let Some(wait) = waits.get_mut(at).filter(holds) {
        wait.since_ns = wake.time_ns;
        wait.delay_ns = wake.delay_ns.min(wait.end_ns.abs_diff(wake.time_ns));
    }
}

fn add<K: Eq + Hash>(sums: &mut FxHashMap<K, u64>, key: K, ns: u64) {
    let sum = sums.entry(key).or_default();
    *sum = sum.saturating_add(ns);
}
