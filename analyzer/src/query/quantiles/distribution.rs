//! What is known of a series of values once its percentiles have been found.

use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Statistic {
    Min,
    Mean,
    P50,
    P90,
    P95,
    P99,
    P999,
    Max,
}

impl Statistic {
    pub const ALL: [Self; 8] =
        [Self::Min, Self::Mean, Self::P50, Self::P90, Self::P95, Self::P99, Self::P999, Self::Max];

    pub fn key(self) -> &'static str {
        ["min", "mean", "p50", "p90", "p95", "p99", "p999", "max"][self as usize]
    }

    pub fn heading(self) -> &'static str {
        if self == Self::P999 { "p99.9" } else { self.key() }
    }

    /// `None` unless it is a percentile.
    pub fn per_mille(self) -> Option<u64> {
        [None, None, Some(500), Some(900), Some(950), Some(990), Some(999), None][self as usize]
    }
}

/// In the unit of the values.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Distribution {
    pub count: u64,
    pub sum: u128,
    statistics: [u64; Statistic::ALL.len()],
    /// Counts by the number of bits in the value, from `least_bits` on.
    histogram: Box<[u64]>,
    least_bits: u32,
}

impl Distribution {
    /// Everything but the percentiles. `counts` are pairs of a value and how often it occurs, in
    /// which a value may have lost any bits but its highest.
    pub(super) fn new(
        sum: u128,
        min: u64,
        max: u64,
        counts: impl Iterator<Item = (u64, u64)>,
    ) -> Self {
        let (least_bits, mut count) = (bits(min), 0);
        let mut histogram = vec![0; (bits(max) + 1).saturating_sub(least_bits) as usize];
        for (value, times) in counts.filter(|(_, times)| *times > 0) {
            histogram[(bits(value) - least_bits) as usize] += times;
            count += times;
        }
        let Some(mean) = mean(sum, count) else { return Self::default() };
        let statistics = [min, mean, 0, 0, 0, 0, 0, max];
        Self { count, sum, statistics, histogram: histogram.into(), least_bits }
    }

    pub(super) fn set(&mut self, statistic: Statistic, value: u64) {
        self.statistics[statistic as usize] = value;
    }

    /// The sum, as far as 64 bits go.
    pub fn total(&self) -> u64 {
        self.sum.try_into().unwrap_or(u64::MAX)
    }

    /// `None` if there are no values.
    pub fn get(&self, statistic: Statistic) -> Option<u64> {
        (self.count > 0).then_some(self.statistics[statistic as usize])
    }

    /// The powers of two between which there are values, in rising order, with their counts.
    pub fn histogram(&self) -> impl Iterator<Item = (Range<u64>, u64)> {
        let bounds = |bits: u32| {
            let low = bits.checked_sub(1).map_or(0, |shift| 1u64 << shift);
            low..low.saturating_mul(2).max(1)
        };
        let used = (self.least_bits..).zip(&self.histogram).filter(|(_, count)| **count > 0);
        used.map(move |(bits, count)| (bounds(bits), *count))
    }
}

fn bits(value: u64) -> u32 {
    u64::BITS - value.leading_zeros()
}

/// The mean, to the nearest whole number.
pub fn mean(sum: u128, count: u64) -> Option<u64> {
    (sum + u128::from(count / 2)).checked_div(count.into()).map(|mean| mean as u64)
}
