//! One reading of the host, its cgroups or its processes, and the step from one to the next.

use std::hash::Hash;
use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::query::Filter;
use crate::spans;
use crate::tape::{Name, row};

/// The `file` of the [`CounterKey`]s that come from the `processes` table.
pub const PROCESS: &str = "process";

/// What counters are about. With nothing set, it is the host.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Object {
    pub cgroup: Option<Name>,
    pub device: Option<Name>,
    pub process: Option<ProcessId>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ProcessId {
    pub pid: u64,
    pub started_ns: i64,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct CounterKey {
    pub file: Name,
    pub object: Object,
}

row! {
    /// The attributes of a process that can change during its life.
    pub struct Task {
        comm: Name,
        cgroup: Option<Name>,
        state: Name,
        in_command: bool,
    }
}

impl Task {
    pub fn passes(&self, filter: &Filter, pid: u64) -> bool {
        filter.allows_process(pid, self.comm, self.cgroup, self.in_command)
    }
}

/// Counters by name. `None` is a limit that is not set.
pub type Values = Vec<(Name, Option<i64>)>;

#[derive(Default)]
pub struct Reading {
    pub values: FxHashMap<CounterKey, Values>,
    pub tasks: FxHashMap<ProcessId, Task>,
}

/// Two consecutive readings: of the host, of cgroups, or of processes.
pub struct Step<'a> {
    pub span: Range<i64>,
    pub before: &'a Reading,
    pub after: &'a Reading,
}

/// The kinds of reading, which are taken at different times.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lane {
    Host,
    Cgroups,
    Processes,
}

impl Step<'_> {
    pub fn length_ns(&self) -> u64 {
        self.span.end.abs_diff(self.span.start)
    }

    /// Whether at least half of the step lies in `window`, or half of a shorter window in the step.
    pub fn belongs_to(&self, window: &Range<i64>) -> bool {
        let shared_ns = spans::length_ns(&spans::within(&self.span, window));
        let shorter_ns = self.length_ns().min(window.end.abs_diff(window.start));
        shared_ns > 0 && shared_ns >= shorter_ns / 2
    }
}
