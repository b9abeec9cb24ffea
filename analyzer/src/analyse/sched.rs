//! `iotape sched`: how long threads waited for a CPU.

use std::cmp::Reverse;

use anyhow::Result;
use clap::{Args, ValueEnum};
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::group_stats::{self, Counter, GroupStats};
use super::latency::Bucket;
use super::{Answer, Distribution};
use crate::load::waits::Delay;
use crate::load::{Filters, Name, RowState, Tape, ThreadRow, ThreadScan};
use crate::units::{counted, duration};

#[derive(Args)]
#[group(skip)]
pub struct Options {
    /// What to group by
    #[arg(long, default_value = "thread")]
    by: By,
    /// Add a histogram in powers of two
    #[arg(long)]
    hist: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum By {
    Thread,
    Pid,
    Comm,
    Cgroup,
    Cpu,
    /// One row for everything
    All,
}

/// The keys that are not grouped by are null.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Group {
    pub comm: Option<Name>,
    pub pid: Option<u64>,
    pub tid: Option<u64>,
    pub cgroup: Option<Name>,
    pub cpu: Option<u64>,
}

#[derive(Serialize)]
pub struct Sched {
    #[serde(skip)]
    pub by: By,
    #[serde(skip)]
    pub has_histograms: bool,
    /// The greatest total first.
    pub rows: Vec<Row>,
}

#[derive(Default, Serialize)]
pub struct Row {
    #[serde(flatten)]
    pub group: Group,
    #[serde(flatten)]
    pub distribution: Distribution,
    pub total_ns: u64,
    /// The delays that began with losing the CPU, rather than with a wake-up.
    pub preempted: u64,
    pub unfinished: u64,
    /// The comm that had the CPU at the end of the delays that add up to the most time. Null for an
    /// idle CPU.
    pub behind: Option<Name>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub histogram: Option<Vec<Bucket>>,
}

#[derive(Default)]
struct PreemptionCounts {
    preempted: u64,
    longest_unfinished_ns: u64,
    behind_ns: FxHashMap<Option<Name>, u128>,
}

impl Counter<Delay> for PreemptionCounts {
    fn add(&mut self, row: &ThreadRow<Delay>) {
        if let Some(ns) = row.measured_ns() {
            self.preempted += u64::from(row.detail.preempted);
            *self.behind_ns.entry(row.detail.ahead_comm).or_default() += u128::from(ns);
        } else if row.progress == RowState::Unfinished {
            self.longest_unfinished_ns =
                self.longest_unfinished_ns.max(row.duration_ns.unwrap_or(0));
        }
    }

    fn merge(&mut self, other: Self) {
        self.preempted += other.preempted;
        self.longest_unfinished_ns = self.longest_unfinished_ns.max(other.longest_unfinished_ns);
        for (comm, ns) in other.behind_ns {
            *self.behind_ns.entry(comm).or_default() += ns;
        }
    }
}

pub fn analyse(tape: &Tape, filters: &Filters, options: &Options) -> Result<Answer<Sched>> {
    let delays = ThreadScan::<Delay>::new(tape, filters)?;
    let all_stats =
        group_stats::by::<_, _, PreemptionCounts>(&delays, |row| Some(options.by.group_of(row)))?;
    let mut notes = delays.notes.clone();
    if all_stats.is_empty() {
        notes.push("No thread that was followed and passes the filters waited for a CPU.".into());
    }
    if let unfinished @ 1.. = all_stats.iter().map(|stats| stats.unfinished).sum() {
        let longest = all_stats.iter().map(|stats| stats.counter.longest_unfinished_ns).max();
        notes.push(format!(
            "The figures leave out {} that had not ended at the stop, the longest after {}.",
            counted(unfinished, "delay"),
            duration(longest.unwrap_or(0)),
        ));
    }
    let mut rows = Vec::from_iter(all_stats.iter().map(|stats| row(stats, options.hist)));
    rows.sort_by_key(|row| Reverse(row.total_ns));
    let view = Sched { by: options.by, has_histograms: options.hist, rows };
    Ok(Answer { recording: delays.completeness(false)?, view, notes })
}

impl By {
    fn group_of(self, row: &ThreadRow<Delay>) -> Group {
        let (thread, none) = (row.thread, Group::default());
        let (comm, pid) = (Some(thread.comm), Some(thread.pid));
        match self {
            Self::Thread => Group { comm, pid, tid: Some(thread.tid), ..none },
            Self::Pid => Group { pid, ..none },
            Self::Comm => Group { comm, ..none },
            Self::Cgroup => Group { cgroup: row.cgroup, ..none },
            Self::Cpu => Group { cpu: row.detail.cpu, ..none },
            Self::All => none,
        }
    }
}

fn row(stats: &GroupStats<Group, PreemptionCounts>, with_histogram: bool) -> Row {
    let behind = stats.counter.behind_ns.iter().max_by_key(|(comm, ns)| (**ns, Reverse(**comm)));
    Row {
        group: stats.key,
        distribution: stats.distribution,
        total_ns: stats.total_ns,
        preempted: stats.counter.preempted,
        unfinished: stats.unfinished,
        behind: behind.and_then(|(comm, _)| *comm),
        histogram: with_histogram.then(|| Bucket::all_of(&stats.histogram)),
    }
}
