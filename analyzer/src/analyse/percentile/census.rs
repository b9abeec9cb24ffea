//! The first pass over one series.

use super::{Bracket, Histogram};

/// Each power of two is cut into 2^5 buckets, so a bucket is at most 3% wide.
const FINE_BITS: u32 = 5;

/// Up to here the values themselves take less room than their buckets would.
const FEW: u64 = 512;

pub struct Census {
    pub(super) count: u64,
    pub(super) sum: u128,
    pub(super) min: u64,
    pub(super) max: u64,
    /// Values that are in no bucket: all of them while they are few, and none after that.
    values: Vec<u64>,
    first_bucket: usize,
    buckets: Vec<u64>,
}

impl Default for Census {
    fn default() -> Self {
        let (values, buckets) = Default::default();
        Self { count: 0, sum: 0, min: u64::MAX, max: 0, values, first_bucket: 0, buckets }
    }
}

impl Census {
    pub fn add(&mut self, value: u64) {
        self.count += 1;
        self.sum += u128::from(value);
        self.min = self.min.min(value);
        self.max = self.max.max(value);
        if self.buckets.is_empty() {
            self.values.push(value);
            self.spill();
        } else {
            *self.bucket_mut(bucket_of(value)) += 1;
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.count += other.count;
        self.sum += other.sum;
        self.min = self.min.min(other.min);
        self.max = self.max.max(other.max);
        self.values.extend(other.values);
        for (bucket, count) in (other.first_bucket..).zip(other.buckets) {
            *self.bucket_mut(bucket) += count;
        }
        self.spill();
    }

    pub fn histogram(&self) -> Histogram {
        let lows = (self.first_bucket..).map(|bucket| bounds_of(bucket).0);
        let counted = self.buckets.iter().zip(lows).map(|(count, low)| (low, *count));
        Histogram::new(self.values.iter().map(|value| (*value, 1)).chain(counted))
    }

    /// Where the value at position ceil(`per_mille` / 1000 × count) lies.
    pub(super) fn locate(&mut self, per_mille: u64) -> Option<Bracket> {
        let rank = (u128::from(self.count) * u128::from(per_mille)).div_ceil(1000) as u64;
        match self.count {
            0 => None,
            1..=FEW => Some(Bracket::among(&mut self.values, rank)),
            _ => {
                let bounds = |cell| bounds_of(self.first_bucket + cell);
                Some(Bracket::in_cells(&self.buckets, rank, bounds).within(self.min, self.max))
            }
        }
    }

    fn spill(&mut self) {
        if self.count > FEW {
            for value in std::mem::take(&mut self.values) {
                *self.bucket_mut(bucket_of(value)) += 1;
            }
        }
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
