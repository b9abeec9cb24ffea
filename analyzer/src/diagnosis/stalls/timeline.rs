//! Counts each disk's requests, and sums up its slow ones, by when they began.

use std::ops::Range;

use super::baseline::LatencyBaseline;
use super::requests::is_heavy;
use super::slow::Slow;
use crate::merge::{Bins, Max, Merge, Min, merge_fields};
use crate::query::Grid;
use crate::tables::block::Io;
use crate::tape::RowState;

/// 8.4 ms, which is less than any slow request takes.
const NARROWEST_NS: u64 = 1 << 23;

/// Cuts `extent` into at most `most` cells, so that memory does not grow with a recording's length.
pub fn grid(extent: &Range<i64>, most: u64) -> Grid {
    let width_ns = (extent.end.abs_diff(extent.start) / most + 1).next_power_of_two();
    Grid::new(extent, width_ns.max(NARROWEST_NS))
}

/// One disk's requests.
#[derive(Default)]
pub struct Track {
    bins: Bins<Bin>,
    /// The slow requests that never completed.
    pub unfinished: Option<Slow>,
}
merge_fields!(Track: bins, unfinished);

#[derive(Default)]
pub struct Bin {
    /// Finished requests.
    pub ios: u64,
    pub has_heavy: bool,
    first_start_ns: Min<i64>,
    last_end_ns: Max<i64>,
    /// The time and sector of its first request that was not slow: a sample of where I/O goes.
    pub sample: Min<(i64, u64)>,
    pub slow: Option<Box<Slow>>,
}
merge_fields!(Bin: ios, has_heavy, first_start_ns, last_end_ns, sample, slow);

impl Bin {
    /// From the first request's start to the last one's end.
    pub fn span(&self) -> Range<i64> {
        self.first_start_ns.0.unwrap_or(0)..self.last_end_ns.0.unwrap_or(0)
    }
}

impl Track {
    #[inline(always)]
    pub fn add_quick(&mut self, io: &Io, grid: &Grid) {
        if !io.is_unfinished() {
            self.count(io, grid).sample.add(io.sector.map(|sector| (io.time_ns, sector)));
        }
    }

    /// For a request that may be slow. It `is_chosen` if it passes the view's filters.
    pub fn add(&mut self, io: &Io, is_chosen: bool, grid: &Grid, baseline: &LatencyBaseline) {
        if io.state == RowState::Unknown || !baseline.is_slow(io) {
            return self.add_quick(io, grid);
        }
        let slow = Slow::from_io(io, baseline.normal_ns(io), is_chosen);
        match io.is_unfinished() {
            true => self.unfinished.merge(Some(slow)),
            false => self.count(io, grid).slow.merge(Some(Box::new(slow))),
        }
    }

    #[inline(always)]
    fn count(&mut self, io: &Io, grid: &Grid) -> &mut Bin {
        let bin = self.bins.at(grid.column_at(io.time_ns));
        bin.ios += 1;
        bin.has_heavy |= is_heavy(io);
        bin.first_start_ns.add(io.time_ns);
        bin.last_end_ns.add(io.end_ns());
        bin
    }

    /// The slow requests that pass the view's filters.
    pub fn victims(&self) -> u64 {
        let finished = self.bins.values.iter().filter_map(|bin| bin.slow.as_deref());
        finished.chain(&self.unfinished).map(|slow| slow.victims.total()).sum()
    }

    /// Takes out the bins that have requests, in order of time.
    pub fn take_bins(&mut self) -> Vec<Bin> {
        std::mem::take(&mut self.bins.values).into_iter().filter(|bin| bin.ios > 0).collect()
    }
}
