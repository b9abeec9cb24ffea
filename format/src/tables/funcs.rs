//! The `funcs` table: calls of the functions chosen with --func.

use crate::schema::row;
use crate::vocabulary::words;
use crate::{Table, Text};

/// One row for each call of a chosen function.
pub const FUNCS: Table<Call> = Table::new("funcs");

row! {
    Call {
        /// When the function was entered; for a `partial` row, when it returned.
        time_ns: i64 = Varying,
        pid: i64 = Repeating,
        tid: i64 = Repeating,
        comm: Text = Repeating,
        cgroup: Option<Text> = Repeating,
        /// Demangled, without Rust's hash.
        function: Text = Repeating,
        /// The binary's path as the process sees it.
        binary: Text = Repeating,
        /// How many recorded calls of the same thread enclose this one. Null for a `partial` row.
        depth: Option<i64> = Repeating,
        /// The duration, including callees. Null for a `partial` row, and for a call that ended by
        /// unwinding, an exit or an exec.
        duration_ns: Option<i64> = Varying,
        /// A [`State`](crate::State). Only a call that returned is `done`.
        state: Text = Repeating,
        /// A [`CallEnding`].
        ending: Text = Repeating,
    }
}

words! {
    CallEnding {
        Return = "return",
        /// By an exception, a panic or longjmp.
        Unwound = "unwound",
        /// The calling thread exited.
        Exit = "exit",
        Exec = "exec",
        /// The function jumped into code without probes.
        TailCall = "tail-call",
        /// The recording stopped.
        Stop = "stop",
    }
}
