//! The intervals of a time series, and which of them lack rows.

use std::cell::RefCell;
use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use rustc_hash::FxHashMap;

use super::Grid;
use crate::tape::{Coverage, Name, Observed};
use crate::units;

/// The most intervals allowed, since each costs memory for each group.
const MAX_INTERVALS: u64 = 100_000;

/// How many intervals a terminal can show side by side.
pub const PER_LINE: usize = 80;

pub struct Intervals {
    pub grid: Grid,
    /// The coverage of each recording, by host.
    coverages: BTreeMap<Name, Vec<Coverage>>,
    observed: RefCell<FxHashMap<(Name, Option<Name>), Observed>>,
}

#[derive(Clone, Copy)]
pub struct Interval {
    pub number: usize,
    pub start_ns: i64,
    pub end_ns: i64,
    /// Rows are missing from the interval.
    pub gap: bool,
}

impl Intervals {
    /// With no width given, takes the narrowest round width at which the intervals fit on a line.
    /// Several recordings, each given with its host, share one axis of clock time.
    pub fn new(recordings: Vec<(Name, Coverage)>, width_ns: Option<u64>) -> Result<Self> {
        let window = &Coverage::span(recordings.iter().map(|(_, coverage)| coverage));
        let mut coverages = BTreeMap::<_, Vec<_>>::new();
        for (host, coverage) in recordings {
            coverages.entry(host).or_default().push(coverage);
        }
        let grid = width_ns
            .map_or_else(|| Grid::round(window, PER_LINE as u64), |ns| Grid::new(window, ns));
        ensure!(
            grid.columns as u64 <= MAX_INTERVALS,
            "that makes {} intervals: choose an --interval of {} or more, or narrow the time with \
             --from and --to",
            units::count(grid.columns as u64),
            units::duration(Grid::round(window, MAX_INTERVALS).width_ns)
        );
        Ok(Self { grid, coverages, observed: RefCell::default() })
    }

    /// Interval `number`, with gaps as seen on this host and disk, or on all for `None`.
    pub fn nth(&self, number: usize, host: Option<Name>, disk: Option<Name>) -> Interval {
        let (span, mut observed) = (self.grid.span_of(number), self.observed.borrow_mut());
        let mut hosts =
            self.coverages.iter().filter(|(name, _)| host.is_none_or(|it| it == **name));
        let gap = hosts.any(|(host, coverages)| {
            let all = || Coverage::observed_by(coverages, disk);
            !observed.entry((*host, disk)).or_insert_with(all).gaps(&span).is_empty()
        });
        Interval { number, start_ns: span.start, end_ns: span.end, gap }
    }

    pub fn hosts(&self) -> impl Iterator<Item = Name> {
        self.coverages.keys().copied()
    }

    pub fn all(&self, host: Option<Name>, disk: Option<Name>) -> impl Iterator<Item = Interval> {
        (0..self.grid.columns).map(move |number| self.nth(number, host, disk))
    }
}
