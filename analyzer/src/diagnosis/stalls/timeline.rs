//! Counts each disk's requests, and sums up its slow ones, by when they began.

use std::collections::BTreeMap;
use std::ops::Range;

use super::baseline::LatencyBaseline;
use super::slow::Slow;
use crate::merge::{Bins, Max, Merge, Min, merge_fields};
use crate::query::Grid;
use crate::spans::length_ns;
use crate::tables::block::Io;
use crate::units;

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
    /// The others that never completed, and had waited long enough to show congestion.
    pub also_unfinished: Option<Slow>,
    /// The requests that show congestion, by bin.
    pub congested: BTreeMap<usize, Option<Slow>>,
}
merge_fields!(Track: bins, unfinished, also_unfinished, congested);

#[derive(Default)]
pub struct Bin {
    /// Finished requests.
    pub ios: u64,
    first_start_ns: Min<i64>,
    last_end_ns: Max<i64>,
    /// The time and sector of its first request that was not slow: a sample of where I/O goes.
    pub sample: Min<(i64, u64)>,
    pub slow: Option<Box<Slow>>,
}
merge_fields!(Bin: ios, first_start_ns, last_end_ns, sample, slow);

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
        let slow = Slow::from_io(io, baseline.normal_ns(io), is_chosen);
        let is_known = io.state.shows_end();
        if is_known && io.elapsed_ns() >= baseline.congested_ns(io.disk) {
            self.congested.entry(grid.column_at(io.time_ns)).or_default().merge(Some(slow.clone()));
            // It is usual for this disk, but too slow to be a sample of its quick sectors.
            if !baseline.is_slow(io) {
                return match io.is_unfinished() {
                    true => self.also_unfinished.merge(Some(slow)),
                    false => _ = self.count(io, grid),
                };
            }
        }
        if !is_known || !baseline.is_slow(io) {
            return self.add_quick(io, grid);
        }
        match io.is_unfinished() {
            true => self.unfinished.merge(Some(slow)),
            false => self.count(io, grid).slow.merge(Some(Box::new(slow))),
        }
    }

    #[inline(always)]
    fn count(&mut self, io: &Io, grid: &Grid) -> &mut Bin {
        let bin = self.bins.at(grid.column_at(io.time_ns));
        bin.ios += 1;
        bin.first_start_ns.add(io.time_ns);
        bin.last_end_ns.add(io.end_ns());
        bin
    }

    /// The slow requests that pass the view's filters.
    pub fn victims(&self) -> u64 {
        let finished = self.bins.values.iter().filter_map(|bin| bin.slow.as_deref());
        finished
            .chain(&self.unfinished)
            .flat_map(|slow| slow.victims.values())
            .map(|harm| harm.count)
            .sum()
    }

    /// How many requests began in `span`.
    pub fn began(&self, span: &Range<i64>, grid: &Grid) -> u64 {
        let columns = grid.column_at(span.start)..grid.column_at(span.end);
        let bins = columns.filter_map(|at| self.bins.values.get(at.checked_sub(self.bins.first)?));
        bins.map(|bin| bin.ios).sum()
    }

    /// The same for each second, unless little of `span` lies in the grid.
    pub fn rate(&self, span: Range<i64>, grid: &Grid) -> Option<f64> {
        let columns = grid.column_at(span.start)..grid.column_at(span.end);
        let ns = (columns.len() as u64).saturating_mul(grid.width_ns);
        units::per_second(
            self.began(&span, grid),
            Some(ns).filter(|ns| *ns >= length_ns(&span) / 8),
        )
    }

    /// Takes out the bins that have requests, in order of time.
    pub fn take_bins(&mut self) -> Vec<Bin> {
        std::mem::take(&mut self.bins.values).into_iter().filter(|bin| bin.ios > 0).collect()
    }
}
