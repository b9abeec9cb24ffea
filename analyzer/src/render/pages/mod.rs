//! How each view is laid out for people.

pub mod gate;
mod heat_map;
mod info;
mod latency;
mod parts;
mod report;
mod sizes;
mod sql;
mod stages;
mod stalls;
mod top;

use crate::units;

/// A value that is not known.
const ABSENT: &str = "-";

pub fn or_absent(value: Option<impl ToString>) -> String {
    value.map_or_else(|| ABSENT.into(), |value| value.to_string())
}

pub fn duration(ns: Option<u64>) -> String {
    or_absent(ns.map(units::duration))
}

/// For a column that is worth showing only where it is not zero.
fn count_or_blank(count: u64) -> String {
    if count == 0 { String::new() } else { units::count(count) }
}
