//! Rows of the `cpu` table.

use iotape_format::read::Batch;
use iotape_format::tables::CPU;

use crate::load::{ThreadRow, ThreadTable, unsigned};

#[derive(Clone, Copy, Default)]
pub struct Sample {
    pub kernel: bool,
    /// The cycles, or nanoseconds, that the sample stands for.
    pub period: Option<u64>,
}

/// The least and the greatest period of some samples. A missing period counts as 0.
#[derive(Clone, Copy, PartialEq)]
pub struct Periods {
    least: u64,
    greatest: u64,
}

impl Periods {
    pub const NONE: Self = Self { least: u64::MAX, greatest: 0 };

    pub fn and(self, other: Self) -> Self {
        Self { least: self.least.min(other.least), greatest: self.greatest.max(other.greatest) }
    }

    /// Whether every sample has a period, so that periods can be weights.
    pub fn are_known(self) -> bool {
        self.least > 0
    }

    /// Whether periods differ, so that counting samples gives other shares than weighting them.
    pub fn vary(self) -> bool {
        self.are_known() && self.least < self.greatest
    }

    /// The weight of one sample, if all weigh the same.
    pub fn common(self) -> Option<u64> {
        (!self.vary()).then(|| if self.are_known() { self.greatest.max(1) } else { 1 })
    }
}

impl From<Sample> for Periods {
    fn from(sample: Sample) -> Self {
        let period = sample.period.unwrap_or(0);
        Self { least: period, greatest: period }
    }
}

impl ThreadTable for Sample {
    const TABLE: &str = CPU.name;
    const DURATION: Option<&str> = None;
    const COLUMNS: &[&str] = &["kernel", "period"];

    fn decode(batch: &Batch, rows: &mut [ThreadRow<Self>]) {
        batch.booleans("kernel", rows, |row, kernel| row.detail.kernel = kernel == Some(true));
        batch.integers("period", rows, |row, period| row.detail.period = unsigned(period));
    }
}
