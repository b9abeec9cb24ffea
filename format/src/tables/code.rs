//! The tables of what code ran and what it waited for: `stacks`, `cpu`, `offcpu`, `sched` and
//! `counters`.

use crate::redaction::Rule::*;
use crate::redaction::{CGROUP, FILE, words};
use crate::schema::row;
use crate::{Table, Text};

/// One row for each frame of each stack that an interval's rows name.
pub const STACKS: Table<Frame> = Table::new("stacks");

/// The `function` and `binary` of the frame that stands beneath a stack which did not reach its root.
pub const TRUNCATED: &str = "[truncated]";

/// Prefixes of the C library's file names.
pub const LIBC: &[&str] = &["libc.", "libc-", "libpthread", "ld-musl", "ld-linux", "[vdso]"];

/// One row for each sample of a running thread.
pub const CPU: Table<Sample> = Table::new("cpu");

/// One row for each time that a thread blocked for long enough.
pub const OFFCPU: Table<Sleep> = Table::new("offcpu");

/// One row for each time that a thread waited for a CPU.
pub const SCHED: Table<Delay> = Table::new("sched");

/// One row for each counter in each reading.
pub const COUNTERS: Table<Count> = Table::new("counters");

row! {
    Frame {
        /// A hash of the stack, which the `stack` column of other tables holds.
        stack: i64 = Repeating => Hash,
        /// 0 is the innermost.
        depth: i64 = Repeating => Figure,
        kernel: bool = Repeating => Figure,
        /// The demangled name. Null if no symbol covers the address.
        function: Option<Text> = Repeating => FrameFunction,
        /// The binary's path as the process saw it, or `[kernel]`, `[MODULE]`, `[vdso]` or `[jit]`.
        binary: Option<Text> = Repeating => FrameBinary,
        /// In lower-case hexadecimal.
        build_id: Option<Text> = Repeating => Name("build"),
        /// The instruction's offset in `binary`'s file; for a caller, the offset of a byte within
        /// its call instruction. Null in the kernel, whose addresses are secret.
        offset: Option<i64> = Repeating => Figure,
        /// The instruction's offset from the start of `function`. Null if that was inlined into the
        /// next frame.
        function_offset: Option<i64> = Repeating => Figure,
        /// The source file, for the frames of samples in code with line tables.
        file: Option<Text> = Repeating => FILE,
        line: Option<i64> = Repeating => Figure,
    }
}

row! {
    Sample {
        time_ns: i64 = Varying => Figure,
        pid: i64 = Repeating => Figure,
        tid: i64 = Repeating => Figure,
        comm: Text = Repeating => Comm,
        cgroup: Option<Text> = Repeating => CGROUP,
        cpu: i64 = Repeating => Figure,
        /// The thread was running kernel code.
        kernel: bool = Repeating => Figure,
        /// The cycles, or nanoseconds of cpu-clock, that the sample stands for.
        period: i64 = Varying => Figure,
        stack: Option<i64> = Repeating => Hash,
    }
}

row! {
    Sleep {
        /// When the thread left its CPU; for a `partial` row, when it was woken.
        time_ns: i64 = Varying => Figure,
        pid: i64 = Repeating => Figure,
        tid: i64 = Repeating => Figure,
        comm: Text = Repeating => Comm,
        cgroup: Option<Text> = Repeating => CGROUP,
        /// The time until the thread ran again. Null for a `partial` row.
        duration_ns: Option<i64> = Varying => Figure,
        /// The last part of `duration_ns`, in which the thread had been woken and waited for a CPU.
        delay_ns: Option<i64> = Varying => Figure,
        task_state: Text = Repeating => OneOf("interruptible uninterruptible idle stopped other"),
        /// The kernel counted the thread as waiting for I/O.
        iowait: bool = Repeating => Figure,
        /// Null where an interrupt woke the thread, as a timer's or a disk's does.
        waker_pid: Option<i64> = Repeating => Figure,
        waker_tid: Option<i64> = Repeating => Figure,
        waker_comm: Option<Text> = Repeating => Comm,
        /// A [`State`](crate::State).
        state: Text = Repeating => words::STATE,
        stack: Option<i64> = Repeating => Hash,
    }
}

row! {
    Delay {
        /// When the thread was woken or preempted.
        time_ns: i64 = Varying => Figure,
        pid: i64 = Repeating => Figure,
        tid: i64 = Repeating => Figure,
        comm: Text = Repeating => Comm,
        cgroup: Option<Text> = Repeating => CGROUP,
        /// The time until the thread ran.
        delay_ns: i64 = Varying => Figure,
        /// The thread lost or yielded its CPU, and had not slept.
        preempted: bool = Repeating => Figure,
        /// The CPU on which the thread then ran. Null for an `unfinished` row.
        cpu: Option<i64> = Repeating => Figure,
        /// The thread that was switched out for this one. Null on an idle CPU.
        ahead_tid: Option<i64> = Repeating => Figure,
        ahead_comm: Option<Text> = Repeating => Comm,
        /// How long that thread's time slice had lasted. For a real-time thread, it is too long.
        ahead_ran_us: Option<i64> = Varying => Figure,
        /// A [`State`](crate::State).
        state: Text = Repeating => words::STATE,
    }
}

row! {
    /// One counter, summed over the followed threads and all CPUs, from `time_ns` to `end_ns`.
    Count {
        time_ns: i64 = Varying => Figure,
        end_ns: i64 = Varying => Figure,
        /// The event's name, as in perf.
        event: Text = Repeating => words::EVENT,
        /// The count, scaled up for the time in which the counter was not running. Null if it never
        /// ran.
        value: Option<i64> = Varying => Figure,
        /// The count before scaling.
        raw: i64 = Varying => Figure,
        /// How long the counter was enabled, and how long it really ran.
        enabled_ns: i64 = Varying => Figure,
        running_ns: i64 = Varying => Figure,
    }
}
