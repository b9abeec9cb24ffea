//! The `waits` table: each time that a thread slept on storage for long enough.

mod calls;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::Result;
pub use calls::{Call, CallId, each_call};
use iotape_format::tables::WaitReason;
use serde::Serialize;

use super::tasks::Tasks;
use super::threads::{COMM_FAMILY, THREADS, ThreadRow, ThreadTable, duration};
use crate::caveat::Caveats;
use crate::merge::Merge;
use crate::query::{Filter, Filters, Gate, Key, Length, Predicate, Table};
use crate::tape::{Name, Origin, Tape, row, word_fields};

pub const CALL: Key = Key::new("call");
pub const REASON: Key = Key::new("reason");
pub const TITLE: Key = Key::new("title");

pub static WAITS: Table = Table {
    name: iotape_format::tables::WAITS.name,
    noun: "sleep",
    title: "waits",
    length: Length::Sum(&["duration_ns"]),
    keys: &[
        Key::HOST,
        Key::COMM,
        TITLE,
        Key::PID,
        Key::TID,
        Key::CGROUP,
        CALL,
        Key::FILE,
        Key::DISK,
        REASON,
        Key::new("waker_comm"),
    ],
    default_keys: &[Key::COMM, CALL, Key::FILE],
    measures: &[duration::<Wait>(&["state", "duration_ns"])],
    prepare,
    gate: Some(Gate {
        keys: &[REASON],
        kinds: &[CALL],
        comm: COMM_FAMILY,
        cause: "waits",
        depth: 2,
        // Only sleeps above a threshold have rows, so their percentiles can rise as a disk gets faster.
        is_default: false,
        none_is_good: true,
        series: None,
        escapes: None,
    }),
    ..THREADS
};

pub type Sleep = ThreadRow<Wait>;

row! {
    pub struct Wait {

        title: Option<Name>,
        /// The last part of the sleep, in which the thread had been woken and waited for a CPU.
        delay_ns: Option<u64>,
        call: Option<Name>,
        call_age_ns: i64,
        file: Option<Name>,
        disk: Option<Name>,
        reason: Name,
        /// `None` for a reason that is newer than this release.
        known_reason: Option<WaitReason> = "reason",
        cgroup: Option<Name>,

        waker_tid: Option<u64>,
        waker_comm: Option<Name>,
        request_time_ns: Option<i64>,
        request_sector: Option<u64>,
        origin: Origin,
    }
}

word_fields!(WaitReason);

impl ThreadTable for Wait {
    const DURATION: Option<&str> = Some("duration_ns");
}

impl Sleep {
    pub fn call_id(&self) -> CallId {
        let began_ns = self.time_ns.saturating_sub(self.detail.call_age_ns);
        CallId { began_ns, tape: self.detail.origin.tape, tid: self.thread.tid }
    }

    /// Whether its call asks for one file to be made durable.
    pub fn is_in_fsync(&self) -> bool {
        self.detail
            .call
            .is_some_and(|call| matches!(call.as_str(), "fsync" | "fdatasync" | "msync"))
    }

    /// The time until the thread was woken.
    pub fn asleep_ns(&self) -> u64 {
        self.duration_ns.unwrap_or(0).saturating_sub(self.detail.delay_ns.unwrap_or(0))
    }
}

/// Blocked time by reason. The time from each wake-up until the thread ran is `run-queue`.
#[derive(Clone, Default, Serialize)]
pub struct Reasons(BTreeMap<&'static str, u64>);

impl Reasons {
    pub const COLUMNS: [&str; 3] = ["duration_ns", "delay_ns", "reason"];

    pub fn add(&mut self, sleep: &Sleep) {
        let delay_ns = sleep.duration_ns.unwrap_or(0) - sleep.asleep_ns();
        for (part, ns) in
            [(sleep.detail.reason.as_str(), sleep.asleep_ns()), ("run-queue", delay_ns)]
        {
            if ns > 0 {
                self.0.entry(part).or_default().merge(ns);
            }
        }
    }

    pub fn total_ns(&self) -> u64 {
        self.0.values().copied().fold(0, u64::saturating_add)
    }

    /// The largest parts, such as `journal 57%, disk 35%`.
    pub fn words(&self) -> String {
        const LEAST_SHARE: f64 = 0.03;
        let mut parts = Vec::from_iter(&self.0);
        parts.sort_by_key(|(_, ns)| Reverse(**ns));
        let shares = parts.iter().map(|(part, ns)| (part, **ns as f64 / self.total_ns() as f64));
        let large = shares.filter(|(_, share)| *share >= LEAST_SHARE).take(3);
        Vec::from_iter(large.map(|(part, share)| format!("{part} {:.0}%", 100.0 * share)))
            .join(", ")
    }
}

impl Merge for Reasons {
    fn merge(&mut self, other: Self) {
        Merge::merge(&mut self.0, other.0);
    }
}

/// The table has every waiter on the recorded disks, with a COMMAND too.
fn prepare(
    table: &Table,
    tape: &Tape,
    filters: &Filters,
    filter: &mut Filter,
    notes: &mut Caveats,
) -> Result<()> {
    if filters.in_command {
        let tasks = Tasks::of_command(tape)?;
        let is_in = move |it: &Sleep| tasks.at(Some(it.thread.pid), it.time_ns).in_command;
        filter.predicates.push(Predicate::new(["pid", "time_ns"], is_in));
    }
    notes.extend(tape.warnings(table.name));
    Ok(())
}
