//! The first pass over one series, which keeps either its exact values or a fine histogram.

use super::exact::Exact;
use super::{Bracket, Histogram};

/// Each power of two is cut into 2^5 buckets, so a bucket is at most 3% wide.
const FINE_BITS: u32 = 5;

/// Up to this count, the values themselves take less memory than their buckets would.
const FEW: u64 = 512;

pub struct QuantileAccumulator {
    pub(super) count: u64,
    pub(super) sum: u128,
    pub(super) min: u64,
    pub(super) max: u64,
    /// `exact` holds all values up to this count. Beyond it, `buckets` does.
    most_exact: u64,
    exact: Exact,
    first_bucket: usize,
    buckets: Vec<u64>,
}

/// The default accumulator takes a few kilobytes at most.
impl Default for QuantileAccumulator {
    fn default() -> Self {
        let (exact, first_bucket, buckets) = Default::default();
        Self {
            count: 0,
            sum: 0,
            min: u64::MAX,
            max: 0,
            most_exact: FEW,
            exact,
            first_bucket,
            buckets,
        }
    }
}

impl QuantileAccumulator {
    /// An accumulator that keeps every value, and so needs no further pass. It grows until
    /// [`Self::switch_to_buckets`] is called.
    pub fn exact() -> Self {
        Self { most_exact: u32::MAX.into(), ..Self::default() }
    }

    pub fn switch_to_buckets(&mut self) {
        self.most_exact = FEW;
        self.spill();
    }

    /// The memory that [`Self::switch_to_buckets`] could free.
    pub fn exact_bytes(&self) -> usize {
        self.exact.bytes()
    }

    pub fn add(&mut self, value: u64) {
        self.add_all(&[value]);
    }

    pub fn add_all(&mut self, values: &[u64]) {
        let (mut sum, mut min, mut max) = (self.sum, self.min, self.max);
        for &value in values {
            (sum, min, max) = (sum + u128::from(value), min.min(value), max.max(value));
        }
        (self.sum, self.min, self.max) = (sum, min, max);
        self.count += values.len() as u64;
        if self.is_exact() {
            return values.iter().for_each(|value| self.exact.add(*value));
        }
        if self.buckets.is_empty() {
            self.spill();
        }
        self.count_into_buckets(values.iter().map(|value| (*value, 1)));
    }

    pub fn merge(&mut self, other: Self) {
        self.count += other.count;
        self.sum += other.sum;
        self.min = self.min.min(other.min);
        self.max = self.max.max(other.max);
        self.most_exact = self.most_exact.min(other.most_exact);
        if self.is_exact() {
            return self.exact.merge(other.exact);
        }
        self.spill();
        self.count_into_buckets(other.counts());
    }

    pub fn histogram(&self) -> Histogram {
        Histogram::new(self.counts())
    }

    /// The bracket that holds the value at position ceil(`per_mille` / 1000 × count).
    pub(super) fn locate(&mut self, per_mille: u64) -> Option<Bracket> {
        let rank = (u128::from(self.count) * u128::from(per_mille)).div_ceil(1000) as u64;
        match self.count {
            0 => None,
            _ if self.is_exact() => Some(self.exact.select(rank)),
            _ => {
                let bounds = |cell| bounds_of(self.first_bucket + cell);
                Some(Bracket::in_cells(&self.buckets, rank, bounds).within(self.min, self.max))
            }
        }
    }

    fn is_exact(&self) -> bool {
        self.count <= self.most_exact
    }

    /// Each value, or else each bucket's lower bound, with its count.
    pub fn counts(&self) -> impl Iterator<Item = (u64, u64)> {
        let buckets = self.buckets.iter().zip(self.first_bucket..);
        self.exact.counts().chain(buckets.map(|(count, bucket)| (bounds_of(bucket).0, *count)))
    }

    #[cold]
    fn spill(&mut self) {
        if !self.is_exact() {
            let exact = std::mem::take(&mut self.exact);
            self.count_into_buckets(exact.counts());
        }
    }

    fn count_into_buckets(&mut self, counts: impl Iterator<Item = (u64, u64)>) {
        counts.for_each(|(value, count)| *self.bucket_mut(bucket_of(value)) += count);
    }

    /// Only the buckets between the extremes are stored.
    fn bucket_mut(&mut self, bucket: usize) -> &mut u64 {
        if self.buckets.is_empty() {
            self.first_bucket = bucket;
        }
        if bucket < self.first_bucket {
            self.buckets.splice(..0, std::iter::repeat_n(0, self.first_bucket - bucket));
            self.first_bucket = bucket;
        }
        let cell = bucket - self.first_bucket;
        if cell >= self.buckets.len() {
            self.buckets.resize(cell + 1, 0);
        }
        &mut self.buckets[cell]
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
