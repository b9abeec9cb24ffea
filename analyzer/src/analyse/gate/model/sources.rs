//! The sources that are gated.

use iotape_format::tables;

pub const BLOCK: &str = tables::BLOCK.name;
pub const FUNCS: &str = tables::FUNCS.name;
pub const FUTEX: &str = tables::FUTEX.name;
pub const GATED_SOURCES: [&str; 3] = [BLOCK, FUNCS, FUTEX];

/// As a pattern it matches every lock, and as a name it is their sum.
pub const ALL_LOCKS: &str = "*";

/// The word for one event of `source`.
pub fn noun(source: &str) -> &'static str {
    match source {
        FUNCS => "call",
        FUTEX => "wait",
        _ => "request",
    }
}

pub fn how_to_record(source: &str) -> &'static str {
    match source {
        FUNCS => "record with --func",
        FUTEX => "record with --with futex",
        _ => "record with the block source on",
    }
}
