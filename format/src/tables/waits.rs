//! The `waits` and `waiting` tables: what threads waited for, above the block layer.

use crate::redaction::Rule::*;
use crate::redaction::{CGROUP, FILE, TITLE, words};
use crate::schema::row;
use crate::vocabulary::words;
use crate::{Table, Text};

/// One row for each time that a thread slept on storage for long enough.
pub const WAITS: Table<Wait> = Table::new("waits");

/// The sleeps that had lasted a second or more when an interval closed, as `unfinished` rows. They
/// are in `waits` too, unless the recorder was killed before they ended.
pub const WAITING: Table<Wait> = Table::new("waiting");

/// The values of `call`: system calls by their names, a page fault, and the work of io_uring's
/// threads.
pub const WAIT_CALLS: &str = "fault io_uring \
    read pread64 readv preadv preadv2 write pwrite64 writev pwritev pwritev2 \
    sendfile splice copy_file_range readahead fadvise64 fallocate ftruncate truncate ioctl lseek \
    fsync fdatasync sync syncfs sync_file_range msync io_submit io_uring_enter \
    open openat openat2 creat close execve mkdir mkdirat mknodat rmdir unlink unlinkat \
    rename renameat renameat2 link linkat symlink symlinkat readlink readlinkat getdents64 \
    stat lstat fstat newfstatat statx access faccessat faccessat2 \
    chmod fchmod fchmodat chown fchown lchown fchownat utimensat \
    getxattr lgetxattr fgetxattr setxattr lsetxattr fsetxattr mount umount2";

words! {
    /// The `reason` of a row of `waits`. docs/waits.md explains each.
    WaitReason {
        Disk = "disk",
        Flush = "flush",
        Journal = "journal",
        QueueFull = "queue-full",
        DirtyThrottling = "dirty-throttling",
        CgroupLimit = "cgroup-limit",
        Frozen = "frozen",
        FileLock = "file-lock",
        Memory = "memory",
        Remote = "remote",
        Other = "other",
    }
}

row! {
    Wait {
        /// When the thread left its CPU; for a `partial` row, when it was first seen asleep.
        time_ns: i64 = Varying => Figure,
        pid: i64 = Repeating => Figure,
        tid: i64 = Repeating => Figure,
        comm: Text = Repeating => Comm,
        cgroup: Option<Text> = Repeating => CGROUP,
        /// As in `tasks`.
        title: Option<Text> = Repeating => TITLE,
        /// The time until the thread ran again. A lower bound unless the row is `done`.
        duration_ns: i64 = Varying => Figure,
        /// The last part of `duration_ns`, in which the thread had been woken and waited for a CPU.
        delay_ns: Option<i64> = Varying => Figure,
        /// Null in a kernel thread, and for a call that is not among [`WAIT_CALLS`].
        call: Option<Text> = Repeating => OneOf(WAIT_CALLS),
        /// How long before `time_ns` the call first slept. Sleeps of one thread that agree on
        /// `time_ns - call_age_ns` are of one call.
        call_age_ns: i64 = Varying => Figure,
        /// The call's file or, if it names none, the request's.
        file: Option<Text> = Repeating => FILE,
        /// The request's disk or, without a request, that of the filesystem.
        disk: Option<Text> = Repeating => Disk,
        /// A [`WaitReason`].
        reason: Text = Repeating => Only(WaitReason::is_word),
        /// Null where an interrupt woke the thread, as a timer's or a disk's does.
        waker_pid: Option<i64> = Repeating => Figure,
        waker_tid: Option<i64> = Repeating => Figure,
        waker_comm: Option<Text> = Repeating => Comm,
        /// The `time_ns` and `sector` in `block` of the request whose completion ended the sleep.
        request_time_ns: Option<i64> = Varying => Figure,
        request_sector: Option<i64> = Varying => Figure,
        /// A [`State`](crate::State).
        state: Text = Repeating => words::STATE,
        /// The id of the kernel stack in `stacks`.
        stack: Option<i64> = Repeating => Hash,
    }
}
