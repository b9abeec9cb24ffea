//! Rows of the `counters` table.

use iotape_format::read::Batch;
use iotape_format::tables::COUNTERS;

use super::{Name, ThreadRow, ThreadTable, unsigned};

#[derive(Clone, Copy, Default)]
pub struct Count {
    pub event: Name,
    pub end_ns: i64,
    /// The count, scaled up for multiplexing. `None` if the counter never ran.
    pub value: Option<u64>,
    pub enabled_ns: u64,
    pub running_ns: u64,
}

impl ThreadTable for Count {
    const TABLE: &str = COUNTERS.name;
    const DURATION: Option<&str> = None;
    const COLUMNS: &[&str] = &["event", "end_ns", "value", "enabled_ns", "running_ns"];

    fn decode(batch: &Batch, rows: &mut [ThreadRow<Self>]) {
        let or_zero = |ns| unsigned(ns).unwrap_or(0);
        batch.texts("event", rows, Name::new, |row, it| row.detail.event = it.unwrap_or_default());
        batch.integers("end_ns", rows, |row, ns| row.detail.end_ns = ns.unwrap_or(row.time_ns));
        batch.integers("value", rows, |row, value| row.detail.value = unsigned(value));
        batch.integers("enabled_ns", rows, |row, ns| row.detail.enabled_ns = or_zero(ns));
        batch.integers("running_ns", rows, |row, ns| row.detail.running_ns = or_zero(ns));
    }
}
