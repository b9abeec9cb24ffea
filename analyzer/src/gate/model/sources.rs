//! The sources that are gated.

use iotape_format::tables;

use crate::query::{Gate, Table};
use crate::tables::TABLES;

/// The tables that have rules of their own, besides those for every latency.
pub const BLOCK: &str = tables::BLOCK.name;
pub const FUNCS: &str = tables::FUNCS.name;
pub const WAITS: &str = tables::WAITS.name;
pub const FUTEX: &str = tables::FUTEX.name;

/// Stands in for a table in the rows about a COMMAND's work and times, which draw on several.
pub const COMMAND: &str = "command";

/// As a pattern it matches every lock, and as a name it is their sum.
pub const ALL_LOCKS: &str = "*";

/// Each table whose descriptor says how to gate it.
pub fn gated() -> impl Iterator<Item = (&'static Table, Gate)> {
    TABLES.iter().filter_map(|table| Some((*table, table.gate?)))
}

pub fn descriptor(source: &str) -> (&'static Table, Gate) {
    gated().find(|(table, _)| table.name == source).expect("only gated sources have series")
}

/// The word for one event of `source`.
pub fn noun(source: &str) -> &'static str {
    descriptor(source).0.noun
}
