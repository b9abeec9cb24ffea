//! How much of each futex wait came after the wake, in a run queue.
//!
//! That delay is the thread's last `sched` row that begins within the wait and is no preemption.
//! Waits are held a batch at a time, and each batch reads only the row groups that may have such
//! rows.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::sync::Arc;

use anyhow::Result;
use iotape_format::read::{Damage, RowGroup, Segment};
use rustc_hash::FxHashMap;

use crate::merge::Merge;
use crate::query::{Key, KeyValue, Scan};
use crate::tables::futex::Futex;
use crate::tables::{SCHED, ThreadRow};
use crate::tape::{Batch, Damaged, Field, row};

const WAITS_AT_ONCE: usize = 1 << 17;

/// The `sched` row groups, each with the range of its rows' start times, latest first.
type Groups<'a> = [(RangeInclusive<i64>, RowGroup<'a>)];

struct Wait {
    tid: u64,
    /// The wait's start until a wake is found, and then that wake's time.
    since_ns: i64,
    end_ns: i64,
    delay_ns: u64,
    weight: u64,
    group: Arc<[KeyValue]>,
}

row! {
    struct Wake {
        time_ns: i64,
        tid: Option<u64>,
        delay_ns: u64,
        preempted: bool,
    }
}

#[derive(Default)]
struct Join<'a> {
    groups: &'a Groups<'a>,
    waits: Vec<Wait>,
    sums: FxHashMap<Arc<[KeyValue]>, u64>,
    damage: BTreeSet<Damage>,
}

impl Merge for Join<'_> {
    fn merge(&mut self, other: Self) {
        self.groups = if other.groups.is_empty() { self.groups } else { other.groups };
        self.waits.extend(other.waits);
        self.sums.merge(other.sums);
        self.damage.merge(other.damage);
        self.settle_if_full();
    }
}

/// The run-queue delay after wakes, scaled by weight, for what `regroup` makes of the keys' values.
pub fn after_wakes(
    calls: &Scan,
    keys: &[Key],
    regroup: impl Fn(&[KeyValue]) -> Option<Vec<KeyValue>> + Sync,
) -> Result<FxHashMap<Arc<[KeyValue]>, u64>> {
    let groups = calls.tape.segments(SCHED.name).iter().flat_map(Segment::row_groups);
    let times = |group: &RowGroup| group.range("time_ns").unwrap_or(i64::MIN..=i64::MAX);
    let mut groups = Vec::from_iter(groups.map(|group| (times(&group), group)));
    groups.sort_by_key(|(times, _)| Reverse(*times.end()));
    let columns = keys.iter().map(|key| key.column).chain(ThreadRow::<Futex>::columns());
    let join = calls.fold(columns, |join: &mut Join, rows| {
        let read = rows.reader::<ThreadRow<Futex>>();
        for (values, members) in rows.split(keys).parts() {
            let Some(group) = regroup(values).map(Arc::<[_]>::from) else { continue };
            let calls = members.iter().map(|row| read(*row));
            let calls = calls.filter(|it| it.measured_ns().is_some() && !it.detail.is_go_wait());
            join.waits.extend(calls.map(|call| Wait {
                tid: call.thread.tid,
                since_ns: call.time_ns,
                end_ns: call.end_ns(),
                delay_ns: 0,
                weight: call.detail.weight(),
                group: group.clone(),
            }));
        }
        join.groups = &groups;
        join.settle_if_full();
    });
    let mut join = join.finish()?;
    join.settle();
    if join.damage.is_empty() {
        Ok(join.sums)
    } else {
        Err(Damaged(Vec::from_iter(join.damage)).into())
    }
}

impl Join<'_> {
    fn settle_if_full(&mut self) {
        if self.waits.len() >= WAITS_AT_ONCE {
            self.settle();
        }
    }

    fn settle(&mut self) {
        let waits = &mut self.waits;
        waits.sort_unstable_by_key(|wait| (wait.tid, wait.end_ns));
        let latest_ns = waits.iter().map(|wait| wait.end_ns).max().unwrap_or(i64::MIN);
        for (times, group) in self.groups.iter().filter(|(times, _)| *times.start() <= latest_ns) {
            let mut open = waits.iter().filter(|wait| wait.since_ns <= *times.end()).peekable();
            if open.peek().is_none() {
                break;
            }
            if open.any(|wait| *times.start() <= wait.end_ns) {
                let read = Batch::read(group, &Wake::columns(), |batch| {
                    batch.rows().for_each(|wake| assign(wake, waits));
                });
                self.damage.extend(read.err());
            }
        }
        for wait in waits.drain(..) {
            self.sums
                .entry(wait.group)
                .or_default()
                .merge(wait.delay_ns.saturating_mul(wait.weight));
        }
    }
}

/// One thread's waits never overlap, so only the first to end after the wake can contain it.
fn assign(wake: &Wake, waits: &mut [Wait]) {
    let at = waits.partition_point(|it| (Some(it.tid), it.end_ns) < (wake.tid, wake.time_ns));
    let holds = |wait: &&mut Wait| {
        !wake.preempted && Some(wait.tid) == wake.tid && wait.since_ns <= wake.time_ns
    };
    if let Some(wait) = waits.get_mut(at).filter(holds) {
        wait.since_ns = wake.time_ns;
        wait.delay_ns = wake.delay_ns.min(wait.end_ns.abs_diff(wake.time_ns));
    }
}
