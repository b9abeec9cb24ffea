//! The first round over one series, which keeps either its exact values or a fine histogram.

use super::Distribution;
use super::exact::Exact;
use crate::merge::{Bins, Merge};

/// Each power of two is cut into 2^5 buckets, so a bucket is at most 3% wide.
const FINE_BITS: u32 = 5;

/// Up to this count, the values themselves take less memory than their buckets would.
const FEW: u64 = 512;

pub struct Accumulator {
    count: u64,
    sum: u128,
    min: u64,
    max: u64,
    /// The values are kept exactly up to this count.
    most_exact: u64,
    store: Store,
}

enum Store {
    Exact(Exact),
    Buckets(Bins<u64>),
}

/// A wanted value is the `rank`th smallest of the `count` values in `low..=high`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Bracket {
    pub low: u64,
    pub high: u64,
    pub count: u64,
    pub rank: u64,
}

/// The default accumulator takes a few kilobytes at most.
impl Default for Accumulator {
    fn default() -> Self {
        let store = Store::Exact(Exact::default());
        Self { count: 0, sum: 0, min: u64::MAX, max: 0, most_exact: FEW, store }
    }
}

impl Accumulator {
    /// An accumulator that keeps every value, until [`Self::switch_to_buckets`] is called.
    pub(super) fn exact() -> Self {
        Self { most_exact: u32::MAX.into(), ..Self::default() }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.count == 0
    }

    pub(super) fn switch_to_buckets(&mut self) {
        self.most_exact = FEW;
        self.add(&[]);
    }

    pub(super) fn bytes(&self) -> usize {
        match &self.store {
            Store::Exact(exact) => exact.bytes(),
            Store::Buckets(buckets) => buckets.values.capacity() * size_of::<u64>(),
        }
    }

    pub fn add(&mut self, values: &[u64]) {
        let (mut sum, mut min, mut max) = (self.sum, self.min, self.max);
        for &value in values {
            (sum, min, max) = (sum + u128::from(value), min.min(value), max.max(value));
        }
        (self.sum, self.min, self.max) = (sum, min, max);
        self.count += values.len() as u64;
        match self.store_for_count() {
            Store::Exact(exact) => exact.add(values),
            Store::Buckets(buckets) => {
                values.iter().for_each(|it| *buckets.at(bucket_of(*it)) += 1)
            }
        }
    }

    /// The store, as buckets if there are too many values to keep.
    fn store_for_count(&mut self) -> &mut Store {
        if self.count > self.most_exact && matches!(self.store, Store::Exact(_)) {
            let mut buckets = Bins::default();
            self.counts().for_each(|(value, count)| *buckets.at(bucket_of(value)) += count);
            self.store = Store::Buckets(buckets);
        }
        &mut self.store
    }

    /// Each value, or else each bucket's lower bound, with its count.
    pub fn counts(&self) -> Box<dyn Iterator<Item = (u64, u64)> + '_> {
        match &self.store {
            Store::Exact(exact) => Box::new(exact.counts()),
            Store::Buckets(Bins { first, values }) => Box::new(
                (*first..).zip(values).map(|(bucket, count)| (bounds_of(bucket).0, *count)),
            ),
        }
    }

    pub(super) fn without_percentiles(&self) -> Distribution {
        match &self.store {
            Store::Exact(exact) => Distribution::new(self.sum, self.min, self.max, exact.counts()),
            Store::Buckets(_) => Distribution::new(self.sum, self.min, self.max, self.counts()),
        }
    }

    /// For each of `per_milles`, in rising order, the bracket that holds the value at position
    /// ceil(per_mille / 1000 × count). There must be values.
    pub(super) fn locate(&mut self, per_milles: impl Iterator<Item = u64>) -> Vec<Bracket> {
        let count = u128::from(self.count);
        let ranks =
            per_milles.map(|per_mille| (count * u128::from(per_mille)).div_ceil(1000) as u64);
        match &mut self.store {
            Store::Exact(exact) => exact.select(ranks).into_iter().map(Bracket::exactly).collect(),
            Store::Buckets(Bins { first, values }) => Vec::from_iter(ranks.map(|rank| {
                Bracket::in_cells(values, rank, |cell| bounds_of(*first + cell))
                    .within(self.min, self.max)
            })),
        }
    }
}

impl Merge for Accumulator {
    fn merge(&mut self, other: Self) {
        self.count += other.count;
        (self.sum, self.min, self.max) =
            (self.sum + other.sum, self.min.min(other.min), self.max.max(other.max));
        self.most_exact = self.most_exact.min(other.most_exact);
        let store = self.store_for_count();
        for (value, count) in other.counts() {
            match store {
                Store::Exact(exact) => (0..count).for_each(|_| exact.add(&[value])),
                Store::Buckets(buckets) => *buckets.at(bucket_of(value)) += count,
            }
        }
    }
}

impl Bracket {
    pub fn exactly(value: u64) -> Self {
        Self { low: value, high: value, count: 1, rank: 1 }
    }

    /// Walks `counts` to the cell with the `rank`th value. `bounds` says what a cell covers.
    pub fn in_cells(counts: &[u64], mut rank: u64, bounds: impl Fn(usize) -> (u64, u64)) -> Self {
        let mut cell = 0;
        while rank > counts[cell] {
            rank -= counts[cell];
            cell += 1;
        }
        let (low, high) = bounds(cell);
        Self { low, high, count: counts[cell], rank }
    }

    /// Narrowing to the extremes settles a run of equal values at once.
    pub fn within(self, min: u64, max: u64) -> Self {
        Self { low: self.low.max(min), high: self.high.min(max), ..self }
    }

    pub fn is_settled(&self) -> bool {
        self.low == self.high
    }
}

fn bucket_of(value: u64) -> usize {
    let shift = (value | 1).ilog2().saturating_sub(FINE_BITS);
    ((u64::from(shift) << FINE_BITS) + (value >> shift)) as usize
}

fn bounds_of(bucket: usize) -> (u64, u64) {
    let shift = (bucket >> FINE_BITS).saturating_sub(1);
    let low = ((bucket - (shift << FINE_BITS)) as u64) << shift;
    (low, low + ((1 << shift) - 1))
}
