//! Every table, declared once. Tables and columns are only ever added.

mod block;
mod code;
mod events;
mod funcs;
mod futex;
mod klocks;
mod system;
mod waits;

use crate::redaction::Rule::*;
use crate::redaction::{CGROUP, TITLE, words};
use crate::schema::row;
use crate::{Column, Table, Text};
pub use block::*;
pub use code::*;
pub use events::*;
pub use funcs::*;
pub use futex::*;
pub use klocks::*;
pub use system::*;
pub use waits::*;

/// Each table's name and columns.
pub fn declared() -> impl Iterator<Item = (&'static str, &'static [Column])> {
    [
        TASKS.declaration(),
        CGROUPS.declaration(),
        LOSS.declaration(),
        BLOCK.declaration(),
        INFLIGHT.declaration(),
        WAITS.declaration(),
        WAITING.declaration(),
        STACKS.declaration(),
        CPU.declaration(),
        OFFCPU.declaration(),
        SCHED.declaration(),
        COUNTERS.declaration(),
        FUTEX.declaration(),
        LOCKS.declaration(),
        FUNCS.declaration(),
        KLOCKS.declaration(),
        EVENTS.declaration(),
        SYSTEM.declaration(),
        PROCESSES.declaration(),
    ]
    .into_iter()
}

/// The columns that this release declares for a table; none if it does not know the table.
pub fn declared_columns(table: &str) -> &'static [Column] {
    declared().find(|(name, _)| *name == table).map_or(&[], |(_, columns)| columns)
}

/// Pairs of a table, and the one that announces its long rows.
pub const ANNOUNCERS: [(&str, &str); 2] = [(BLOCK.name, INFLIGHT.name), (WAITS.name, WAITING.name)];

/// An interval announces every row that has lasted this long at its end.
pub const ANNOUNCED_NS: i64 = 1_000_000_000;

/// The processes that an interval's rows name.
pub const TASKS: Table<Task> = Table::new("tasks");

/// The cgroups that an interval's rows name.
pub const CGROUPS: Table<Cgroup> = Table::new("cgroups");

/// Rows that are missing from other tables.
pub const LOSS: Table<Loss> = Table::new("loss");

row! {
    Task {
        /// When the process started. With `pid`, it tells a reused PID apart.
        time_ns: i64 = Varying => Figure,
        pid: i64 = Varying => Figure,
        ppid: i64 = Repeating => Figure,
        /// The process's PID inside its own PID namespace.
        ns_pid: i64 = Varying => Figure,
        /// That namespace's inode number, as in /proc/PID/ns/pid.
        pid_ns: i64 = Repeating => Figure,
        /// The name of the process's main thread.
        comm: Text = Repeating => Comm,
        /// The process is the recorded COMMAND or descends from it.
        in_command: bool = Repeating => Figure,
        /// The process is a kernel thread.
        kernel: bool = Repeating => Figure,
        /// The role that the process gives itself in `argv[0]`, such as `postgres: checkpointer`.
        title: Option<Text> = Repeating => TITLE,
    }
}

row! {
    Cgroup {
        cgroup: Text = Repeating => CGROUP,
        /// The container's ID.
        container: Option<Text> = Repeating => Name("container"),
        /// The Kubernetes pod's UID.
        pod: Option<Text> = Repeating => Name("pod"),
        /// The innermost systemd service or scope, which is a component of the cgroup's path.
        unit: Option<Text> = Repeating => CGROUP,
    }
}

row! {
    Loss {
        /// The rows went missing between this and `end_ns`.
        time_ns: i64 = Varying => Figure,
        source: Text = Repeating => Source,
        disk: Option<Text> = Repeating => Disk,
        /// Such as `ring-full`: docs/recording.md lists the recorder's. For `dropped-events`,
        /// `count` is of an imported capture's events.
        cause: Text = Repeating => words::LOSS_CAUSE,
        count: i64 = Varying => Figure,
        end_ns: i64 = Varying => Figure,
    }
}
