//! A histogram with power-of-two buckets.

use std::ops::Range;

/// Bucket 0 holds the zeroes, and bucket n the values of n bits.
#[derive(Default)]
pub struct Histogram {
    first: u32,
    counts: Vec<u64>,
}

impl Histogram {
    /// From pairs of a value and its count.
    pub(super) fn new(values: impl Iterator<Item = (u64, u64)>) -> Self {
        let mut counts = [0; 65];
        values.for_each(|(value, count)| counts[(64 - value.leading_zeros()) as usize] += count);
        let is_used = |count: &u64| *count > 0;
        match (counts.iter().position(is_used), counts.iter().rposition(is_used)) {
            (Some(first), Some(last)) => {
                Self { first: first as u32, counts: counts[first..=last].into() }
            }
            _ => Self::default(),
        }
    }

    /// The buckets that are not empty, in rising order.
    pub fn buckets(&self) -> impl Iterator<Item = (Range<u64>, u64)> {
        let bounds = |bits: u32| {
            let low = bits.checked_sub(1).map_or(0, |shift| 1u64 << shift);
            low..low.saturating_mul(2).max(1)
        };
        let used = (self.first..).zip(&self.counts).filter(|(_, count)| **count > 0);
        used.map(move |(bits, count)| (bounds(bits), *count))
    }
}
