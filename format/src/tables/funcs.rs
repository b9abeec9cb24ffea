//! The `funcs` table: calls of the functions chosen with --func.

use crate::redaction::Rule::*;
use crate::redaction::{CGROUP, FUNCTION, words};
use crate::schema::row;
use crate::vocabulary::words;
use crate::{Table, Text};

/// One row for each call of a chosen function.
pub const FUNCS: Table<Call> = Table::new("funcs");

row! {
    Call {
        /// When the function was entered; for a `partial` row, when it returned.
        time_ns: i64 = Varying => Figure,
        pid: i64 = Repeating => Figure,
        tid: i64 = Repeating => Figure,
        comm: Text = Repeating => Comm,
        cgroup: Option<Text> = Repeating => CGROUP,
        /// Demangled, without Rust's hash.
        function: Text = Repeating => FUNCTION,
        /// The binary's path as the process sees it.
        binary: Text = Repeating => Binary,
        /// How many recorded calls of the same thread enclose this one. Null for a `partial` row.
        depth: Option<i64> = Repeating => Figure,
        /// The duration, including callees. Null for a `partial` row, and for a call that ended by
        /// unwinding, an exit or an exec.
        duration_ns: Option<i64> = Varying => Figure,
        /// A [`State`](crate::State). Only a call that returned is `done`.
        state: Text = Repeating => words::STATE,
        /// A [`CallEnding`].
        ending: Text = Repeating => Only(CallEnding::is_word),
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
