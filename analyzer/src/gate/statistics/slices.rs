//! Cuts a run into slices of time, and groups the slices into time batches.

use std::ops::Range;

use super::BATCHES;

/// A recording is cut into about this many slices. Time batches are made of whole slices.
const SLICES: u64 = 4096;
const NARROWEST_SLICE_NS: u64 = 1_000_000;

#[derive(Clone, Copy)]
pub struct Slicing {
    start_ns: i64,
    width_ns: u64,
}

impl Slicing {
    pub fn new(window: &Range<i64>) -> Self {
        let width_ns = (window.end.abs_diff(window.start) / SLICES).max(NARROWEST_SLICE_NS);
        Self { start_ns: window.start, width_ns }
    }

    #[inline]
    pub fn slice(self, time_ns: i64) -> u64 {
        (time_ns.max(self.start_ns).abs_diff(self.start_ns) / self.width_ns).min(SLICES)
    }
}

/// Batches that hold about equally many events, so that no batch is all idle time.
#[derive(Default)]
pub struct TimeBatches {
    /// The first slice of each batch but the first.
    first_slices: Vec<u64>,
}

impl TimeBatches {
    /// `counts` are the events in each slice that has any, in order of slice.
    pub fn from_counts(counts: impl Iterator<Item = (u64, u64)> + Clone) -> Self {
        let total: u64 = counts.clone().map(|(_, count)| count).sum();
        let (mut passed, mut first_slices) = (0, Vec::new());
        for (slice, count) in counts {
            first_slices.resize((passed * BATCHES as u64 / total) as usize, slice);
            passed += count;
        }
        Self { first_slices }
    }

    #[inline]
    pub fn holding(&self, slice: u64) -> usize {
        self.first_slices.partition_point(|first| *first <= slice)
    }
}
