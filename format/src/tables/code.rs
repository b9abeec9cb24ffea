//! The tables of what code ran and what it waited for: `stacks`, `cpu`, `offcpu`, `sched` and
//! `counters`.

use crate::schema::row;
use crate::{Table, Text};

/// One row for each frame of each stack that an interval's rows name.
pub const STACKS: Table<Frame> = Table::new("stacks");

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
        stack: i64 = Repeating,
        /// 0 is the innermost.
        depth: i64 = Repeating,
        kernel: bool = Repeating,
        /// The demangled name. Null if no symbol covers the address.
        function: Option<Text> = Repeating,
        /// The binary's path as the process saw it, or `[kernel]`, `[MODULE]`, `[vdso]` or `[jit]`.
        binary: Option<Text> = Repeating,
        /// In lower-case hexadecimal.
        build_id: Option<Text> = Repeating,
        /// The instruction's offset in `binary`'s file; for a caller, the offset of a byte within
        /// its call instruction. Null in the kernel, whose addresses are secret.
        offset: Option<i64> = Repeating,
        /// The instruction's offset from the start of `function`.
        function_offset: Option<i64> = Repeating,
        /// The source file, for the innermost frames of samples in code with line tables.
        file: Option<Text> = Repeating,
        line: Option<i64> = Repeating,
    }
}

row! {
    Sample {
        time_ns: i64 = Varying,
        pid: i64 = Repeating,
        tid: i64 = Repeating,
        comm: Text = Repeating,
        cgroup: Option<Text> = Repeating,
        cpu: i64 = Repeating,
        /// The thread was running kernel code.
        kernel: bool = Repeating,
        /// The cycles, or nanoseconds of cpu-clock, that the sample stands for.
        period: i64 = Varying,
        stack: Option<i64> = Repeating,
    }
}

row! {
    Sleep {
        /// When the thread left its CPU; for a `partial` row, when it was woken.
        time_ns: i64 = Varying,
        pid: i64 = Repeating,
        tid: i64 = Repeating,
        comm: Text = Repeating,
        cgroup: Option<Text> = Repeating,
        /// The time until the thread ran again. Null for a `partial` row.
        duration_ns: Option<i64> = Varying,
        /// The last part of `duration_ns`, in which the thread had been woken and waited for a CPU.
        delay_ns: Option<i64> = Varying,
        /// `interruptible`, `uninterruptible`, `idle`, `stopped` or `other`.
        task_state: Text = Repeating,
        /// The kernel counted the thread as waiting for I/O.
        iowait: bool = Repeating,
        /// Null where an interrupt woke the thread, as a timer's or a disk's does.
        waker_pid: Option<i64> = Repeating,
        waker_tid: Option<i64> = Repeating,
        waker_comm: Option<Text> = Repeating,
        /// A [`State`](crate::State).
        state: Text = Repeating,
        stack: Option<i64> = Repeating,
    }
}

row! {
    Delay {
        /// When the thread was woken or preempted.
        time_ns: i64 = Varying,
        pid: i64 = Repeating,
        tid: i64 = Repeating,
        comm: Text = Repeating,
        cgroup: Option<Text> = Repeating,
        /// The time until the thread ran.
        delay_ns: i64 = Varying,
        /// The thread lost or yielded its CPU, and had not slept.
        preempted: bool = Repeating,
        /// The CPU on which the thread then ran. Null for an `unfinished` row.
        cpu: Option<i64> = Repeating,
        /// The thread that was switched out for this one. Null on an idle CPU.
        ahead_tid: Option<i64> = Repeating,
        ahead_comm: Option<Text> = Repeating,
        /// A [`State`](crate::State).
        state: Text = Repeating,
    }
}

row! {
    /// One counter, summed over the followed threads and all CPUs, from `time_ns` to `end_ns`.
    Count {
        time_ns: i64 = Varying,
        end_ns: i64 = Varying,
        /// The event's name, as in perf.
        event: Text = Repeating,
        /// The count, scaled up for the time in which the counter was not running. Null if it never
        /// ran.
        value: Option<i64> = Varying,
        /// The count before scaling.
        raw: i64 = Varying,
        /// How long the counter was enabled, and how long it really ran.
        enabled_ns: i64 = Varying,
        running_ns: i64 = Varying,
    }
}
