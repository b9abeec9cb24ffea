//! Lays out each view as a [`Page`] for people to read.

mod counters;
mod funcs;
mod futex;
pub mod gate;
mod heat_map;
mod info;
mod latency;
mod parts;
mod profile;
pub mod report;
mod sched;
mod sizes;
mod stages;
pub mod stalls;
pub mod system;
mod top;

use crate::units;

/// What is shown for a value that is not known.
const ABSENT: &str = "-";

pub fn or_absent(value: Option<impl ToString>) -> String {
    value.map_or_else(|| ABSENT.into(), |value| value.to_string())
}

pub fn duration(ns: Option<u64>) -> String {
    or_absent(ns.map(units::duration))
}

/// A request's time, of which some or all may not have been observed.
pub fn elapsed(ns: u64, is_lower_bound: bool) -> String {
    match (ns, is_lower_bound) {
        (0, true) => ABSENT.into(),
        (_, true) => format!("≥{}", units::duration(ns)),
        (_, false) => units::duration(ns),
    }
}

/// For a column that is worth showing only where it is not zero.
fn count_or_blank(count: impl Into<Option<u64>>) -> String {
    count.into().filter(|count| *count > 0).map(units::count).unwrap_or_default()
}
