//! The `klocks` table: waits for the kernel's own locks.

use crate::redaction::Rule::*;
use crate::redaction::{CGROUP, FILE, FUNCTION, words};
use crate::schema::row;
use crate::vocabulary::words;
use crate::{Table, Text};

/// One row for each time that a thread found a kernel lock taken.
pub const KLOCKS: Table<LockWait> = Table::new("klocks");

row! {
    LockWait {
        time_ns: i64 = Varying => Figure,
        pid: i64 = Repeating => Figure,
        tid: i64 = Repeating => Figure,
        comm: Text = Repeating => Comm,
        cgroup: Option<Text> = Repeating => CGROUP,
        /// Spinning and sleeping together. A lower bound unless the row is `done`.
        wait_ns: i64 = Varying => Figure,
        /// `mmap_lock`, an inode's `i_rwsem` or `i_lock`, or the global that holds the lock.
        lock: Option<Text> = Repeating => OneOf("mmap_lock i_rwsem i_lock"),
        /// The same for all waits on one lock, whether or not it has a name.
        lock_id: i64 = Repeating => Hash,
        /// A [`LockKind`].
        kind: Text = Repeating => Only(LockKind::is_word),
        /// Whether the thread wanted to share the lock with other readers.
        shared: bool = Repeating => Figure,
        /// The file whose inode holds the lock.
        file: Option<Text> = Repeating => FILE,
        /// The kernel function that asked for the lock.
        caller: Option<Text> = Repeating => FUNCTION,
        state: Text = Repeating => words::STATE,
        /// The kernel stack, in `stacks`.
        stack: Option<i64> = Repeating => Hash,
    }
}

words! {
    LockKind {
        Spinlock = "spinlock",
        Rwlock = "rwlock",
        Mutex = "mutex",
        Rwsem = "rwsem",
        PercpuRwsem = "percpu-rwsem",
        RtMutex = "rtmutex",
        Semaphore = "semaphore",
    }
}
