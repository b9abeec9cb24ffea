//! The `funcs` table: each call of a probed function.

use iotape_format::tables::CallEnding;

use super::threads::{COMM_FAMILY, THREADS, ThreadTable, duration};
use crate::query::{Gate, Key, Length, Predicate, Table};
use crate::tape::{Name, Tape, row, word_fields};

pub const FUNCTION: Key = Key::new("function");
pub const BINARY: Key = Key::new("binary");

pub static FUNCS: Table = Table {
    name: iotape_format::tables::FUNCS.name,
    noun: "call",
    title: "calls",
    length: Length::Sum(&["duration_ns"]),
    keys: &[Key::HOST, FUNCTION, BINARY, Key::COMM, Key::PID, Key::TID, Key::CGROUP],
    default_keys: &[FUNCTION, BINARY],
    measures: &[duration::<Call>(&["state", "duration_ns"])],
    gate: Some(Gate {
        // The binary is left out, since two builds seldom have one path.
        keys: &[FUNCTION],
        kinds: &[COMM_FAMILY],
        comm: COMM_FAMILY,
        cause: "function",
        depth: 0,
        is_default: true,
        none_is_good: false,
        series: None,
        escapes: Some(|| {
            Predicate::new(["ending"], |call: &Call| call.ending == Some(CallEnding::TailCall))
        }),
    }),
    shows: Some("probed functions"),
    ..THREADS
};

row! {
    pub struct Call {
        function: Name,
        binary: Name,
        depth: Option<u64>,
        ending: Option<CallEnding>,
    }
}

word_fields!(CallEnding);

impl ThreadTable for Call {
    const DURATION: Option<&str> = Some("duration_ns");
}

/// The functions that were probed, whether they were called or not.
pub fn probed(tape: &Tape) -> impl Iterator<Item = Name> {
    tape.setting(FUNCS.name, "functions").unwrap_or_default().split_terminator("; ").map(Name::new)
}
