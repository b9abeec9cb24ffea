//! Every table, declared once. Tables and columns are only ever added.

mod block;
mod code;
mod funcs;
mod futex;
mod system;

use crate::schema::row;
use crate::{Column, Table, Text};
pub use block::*;
pub use code::*;
pub use funcs::*;
pub use futex::*;
pub use system::*;

/// Each table's name and columns.
pub fn declared() -> impl Iterator<Item = (&'static str, &'static [Column])> {
    [
        TASKS.declaration(),
        CGROUPS.declaration(),
        LOSS.declaration(),
        BLOCK.declaration(),
        INFLIGHT.declaration(),
        STACKS.declaration(),
        CPU.declaration(),
        OFFCPU.declaration(),
        SCHED.declaration(),
        COUNTERS.declaration(),
        FUTEX.declaration(),
        LOCKS.declaration(),
        FUNCS.declaration(),
        SYSTEM.declaration(),
        PROCESSES.declaration(),
    ]
    .into_iter()
}

/// The processes that an interval's rows name.
pub const TASKS: Table<Task> = Table::new("tasks");

/// The cgroups that an interval's rows name.
pub const CGROUPS: Table<Cgroup> = Table::new("cgroups");

/// Rows that are missing from other tables.
pub const LOSS: Table<Loss> = Table::new("loss");

row! {
    Task {
        /// When the process started. With `pid`, it tells a reused PID apart.
        time_ns: i64 = Varying,
        pid: i64 = Varying,
        ppid: i64 = Repeating,
        /// The process's PID inside its own PID namespace.
        ns_pid: i64 = Varying,
        /// That namespace's inode number, as in /proc/PID/ns/pid.
        pid_ns: i64 = Repeating,
        /// The name of the process's main thread.
        comm: Text = Repeating,
        /// The process is the recorded COMMAND or descends from it.
        in_command: bool = Repeating,
        /// The process is a kernel thread.
        kernel: bool = Repeating,
    }
}

row! {
    Cgroup {
        cgroup: Text = Repeating,
        /// The container's ID.
        container: Option<Text> = Repeating,
        /// The Kubernetes pod's UID.
        pod: Option<Text> = Repeating,
        /// The innermost systemd service or scope.
        unit: Option<Text> = Repeating,
    }
}

row! {
    Loss {
        /// The rows went missing between this and `end_ns`.
        time_ns: i64 = Varying,
        source: Text = Repeating,
        disk: Option<Text> = Repeating,
        /// Such as `ring-full`: docs/recording.md lists the recorder's. For `dropped-events`,
        /// `count` is of an imported capture's events.
        cause: Text = Repeating,
        count: i64 = Varying,
        end_ns: i64 = Varying,
    }
}
