//! Histograms of durations by time batch, in memory that does not grow with the number of events.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::merge::Merge;

/// A run is cut into this many time batches. Events that are close in time are correlated, so only
/// long batches count as independent.
pub const BATCHES: usize = 10;

/// Fewer time batches than this say too little about the noise.
const MIN_BATCHES: usize = 5;

/// A bucket is a float's exponent and the first 6 bits of its fraction: at most 1.6% wide.
const DROPPED_BITS: u32 = 17;

#[derive(Default)]
pub struct Sketch(FxHashMap<(u16, u8), u64>);

impl Merge for Sketch {
    fn merge(&mut self, other: Self) {
        self.0.merge(other.0);
    }
}

impl Sketch {
    pub fn add(&mut self, block: usize, ns: u64) {
        *self.0.entry((bucket_of(ns as f32), block as u8)).or_default() += 1;
    }

    pub fn count(&self) -> u64 {
        self.0.values().sum()
    }
}

fn bucket_of(ns: f32) -> u16 {
    (ns.to_bits() >> DROPPED_BITS) as u16
}

/// The duration that lies `fraction` of the way through `bucket`. Bucket 0 holds only 0.
fn value_in(bucket: u16, fraction: f64) -> f64 {
    let start = |bucket: u32| f64::from(f32::from_bits(bucket << DROPPED_BITS));
    let (low, high) = (start(bucket.into()), start(u32::from(bucket) + 1));
    if bucket == 0 { 0.0 } else { low + (high - low) * fraction }
}

/// How a sketch is weighted and scaled when it is added to a [`Curve`].
#[derive(Clone, Copy)]
pub struct Reweight {
    /// The weight of each event, at most 1.
    pub weight: f64,
    /// Multiplies each duration.
    pub scale: f64,
}

impl Reweight {
    pub const AS_IT_IS: Self = Self { weight: 1.0, scale: 1.0 };
}

/// The cumulative distribution of some sketches.
pub struct Curve {
    /// Buckets in rising order, each with the cumulative weight through it for each time batch.
    buckets: Vec<(u16, [f64; BATCHES])>,
}

impl Curve {
    pub fn from_sketches<'a>(sketches: impl Iterator<Item = (&'a Sketch, Reweight)>) -> Self {
        let mut buckets = BTreeMap::<_, [f64; BATCHES]>::new();
        for (sketch, Reweight { weight, scale }) in
            sketches.filter(|(_, reweight)| reweight.weight > 0.0)
        {
            // Sorted, since a sum of floats depends on the order of its terms.
            for (&(bucket, block), &count) in BTreeMap::from_iter(&sketch.0) {
                let bucket = bucket_of((value_in(bucket, 0.5) * scale) as f32);
                buckets.entry(bucket).or_default()[usize::from(block)] += weight * count as f64;
            }
        }
        let mut below = [0.0; BATCHES];
        let accumulate = |(bucket, weights): (u16, [f64; BATCHES])| {
            below.iter_mut().zip(weights).for_each(|(sum, weight)| *sum += weight);
            (bucket, below)
        };
        Self { buckets: buckets.into_iter().map(accumulate).collect() }
    }

    pub fn weight(&self) -> f64 {
        self.before(self.buckets.len()).iter().sum()
    }

    /// The duration that this share of the weight lies below. The curve must have some weight.
    pub fn at(&self, share: f64) -> f64 {
        let (index, fraction) = self.locate(share);
        value_in(self.buckets[index].0, fraction)
    }

    /// The variance of the share that lies below [`Self::at`], and its degrees of freedom, by the
    /// jackknife: each time batch is left out in turn. Working on shares rather than durations is
    /// valid however the distribution is shaped.
    pub fn rank_variance(&self, share: f64) -> Option<(f64, f64)> {
        let sizes = self.before(self.buckets.len());
        let used = Vec::from_iter((0..BATCHES).filter(|block| sizes[*block] > 0.0));
        if used.len() < MIN_BATCHES {
            return None;
        }
        let ((index, fraction), weight) = (self.locate(share), self.weight());
        let (before, through) = (self.before(index), self.before(index + 1));
        let without = |block: &usize| {
            let below = before[*block] + (through[*block] - before[*block]) * fraction;
            (share * weight - below) / (weight - sizes[*block])
        };
        let squares: f64 = used.iter().map(|block| (without(block) - share).powi(2)).sum();
        let blocks = used.len() as f64;
        // A few batches can agree by luck, but no run is steadier than independent events would be.
        let least = share * (1.0 - share) / weight;
        Some(((squares * (blocks - 1.0) / blocks).max(least), blocks - 1.0))
    }

    /// The bucket in which the share is reached, and how far into it.
    fn locate(&self, share: f64) -> (usize, f64) {
        let wanted = share.clamp(0.0, 1.0) * self.weight();
        let sum = |weights: &[f64; BATCHES]| weights.iter().sum::<f64>();
        let index = self.buckets.partition_point(|(_, weights)| sum(weights) < wanted);
        let (before, through) = (sum(&self.before(index)), sum(&self.before(index + 1)));
        (index, (wanted - before) / (through - before))
    }

    fn before(&self, index: usize) -> [f64; BATCHES] {
        index.checked_sub(1).map_or([0.0; BATCHES], |last| self.buckets[last].1)
    }
}
