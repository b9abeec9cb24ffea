//! The `counters` table: each reading of each counter.

use super::threads::THREADS;
use crate::query::{Length, Table};
use crate::tape::{Name, row};

pub static COUNTERS: Table = Table {
    name: iotape_format::tables::COUNTERS.name,
    noun: "reading",
    title: "readings of counters",
    length: Length::Until("end_ns"),
    keys: &[],
    default_keys: &[],
    ..THREADS
};

row! {
    pub struct Count {
        time_ns: i64,
        end_ns: i64,
        event: Name,
        /// The count, scaled up for multiplexing. `None` if the counter never ran.
        value: Option<u64>,
        enabled_ns: u64,
        running_ns: u64,
    }
}
