//! Exact percentiles in bounded memory.
//!
//! A first pass counts each series of values into a [`QuantileAccumulator`]. While memory allows,
//! the accumulator keeps every value, and no other pass is needed. Otherwise it finds the bucket
//! that holds each percentile. Further passes look inside those buckets alone, through
//! [`RefinementBuckets`], until a [`Search`] has narrowed each to one value. One further pass is
//! nearly always enough.

mod accumulator;
mod budget;
mod exact;
mod histogram;
mod refinement;
mod search;
#[cfg(test)]
mod tests;

use serde::Serialize;

pub use accumulator::QuantileAccumulator;
pub use budget::ExactBudget;
pub use histogram::Histogram;
pub use refinement::RefinementBuckets;
pub use search::Search;

/// Everything but `count` is null when there are no values.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Distribution {
    pub count: u64,
    pub min_ns: Option<u64>,
    pub mean_ns: Option<u64>,
    pub p50_ns: Option<u64>,
    pub p90_ns: Option<u64>,
    pub p95_ns: Option<u64>,
    pub p99_ns: Option<u64>,
    pub p999_ns: Option<u64>,
    pub max_ns: Option<u64>,
}

/// A wanted value is the `rank`th smallest of the `count` values in `low..=high`.
#[derive(Clone, Copy, Debug)]
struct Bracket {
    low: u64,
    high: u64,
    count: u64,
    rank: u64,
}

impl Bracket {
    fn exactly(value: u64) -> Self {
        Self { low: value, high: value, count: 1, rank: 1 }
    }

    /// Walks `counts` to the cell with the `rank`th value. `bounds` says what a cell covers.
    fn in_cells(counts: &[u64], mut rank: u64, bounds: impl Fn(usize) -> (u64, u64)) -> Self {
        let mut cell = 0;
        while rank > counts[cell] {
            rank -= counts[cell];
            cell += 1;
        }
        let (low, high) = bounds(cell);
        Self { low, high, count: counts[cell], rank }
    }

    fn among(values: &mut [u64], rank: u64) -> Self {
        Self::exactly(*values.select_nth_unstable(rank as usize - 1).1)
    }

    /// Narrowing to the extremes settles a run of equal values at once.
    fn within(self, min: u64, max: u64) -> Self {
        Self { low: self.low.max(min), high: self.high.min(max), ..self }
    }

    fn is_settled(&self) -> bool {
        self.low == self.high
    }
}

/// The mean, to the nearest whole number.
pub fn mean(sum: u128, count: u64) -> Option<u64> {
    (sum + u128::from(count / 2)).checked_div(count.into()).map(|mean| mean as u64)
}
