//! The `system` and `processes` tables: periodic readings of /proc, sysfs and cgroups.

use crate::redaction::Rule::*;
use crate::redaction::{CGROUP, words};
use crate::schema::row;
use crate::{Table, Text};

/// The counters of /proc, sysfs and cgroups: one row for each, in each reading.
pub const SYSTEM: Table<SystemCounter> = Table::new("system");

/// The processes that `system` follows: one row for each, in each reading.
pub const PROCESSES: Table<Process> = Table::new("processes");

/// How often both tables are read.
pub const SYSTEM_PERIOD_NS: i64 = 1_000_000_000;

row! {
    SystemCounter {
        /// The same in all rows of a reading. The host and its cgroups are read separately.
        time_ns: i64 = Repeating => Figure,
        /// The file's path in /proc, such as `net/dev`; `numastat`; or a cgroup's file, such as
        /// `io.max`.
        file: Text = Repeating => words::SYSTEM_FILE,
        cgroup: Option<Text> = Repeating => CGROUP,
        /// The CPU, disk, network interface, NUMA node or memory zone.
        device: Option<Text> = Repeating => CounterDevice,
        /// The kernel's name for the counter, where the file gives one.
        counter: Text = Repeating => words::SYSTEM_COUNTER,
        /// In the file's own unit. Null is a limit that is not set.
        value: Option<i64> = Repeating => Figure,
    }
}

row! {
    Process {
        time_ns: i64 = Repeating => Figure,
        /// The process's ID in the recorder's /proc.
        pid: i64 = Repeating => Figure,
        /// When the process started, to a clock tick. With `pid`, it tells a reused PID apart.
        started_ns: i64 = Repeating => Figure,
        comm: Text = Repeating => Comm,
        cgroup: Option<Text> = Repeating => CGROUP,
        /// The process is the recorded COMMAND or descends from it.
        in_command: bool = Repeating => Figure,
        /// The main thread's state, as ps spells it: `R`, `S`, `D`.
        state: Text = Repeating => OneOf("R S D T t Z X x I P W K"),
        /// CPU time of all the process's threads since it started.
        user_ns: i64 = Repeating => Figure,
        system_ns: i64 = Repeating => Figure,
        major_faults: i64 = Repeating => Figure,
        threads: i64 = Repeating => Figure,
        resident_bytes: i64 = Repeating => Figure,
        /// Open descriptors, if they were counted in this reading.
        descriptors: Option<i64> = Repeating => Figure,
    }
}
