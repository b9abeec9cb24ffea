//! Groups rows by any keys, with a tally and exact distributions for each group.
//!
//! [`Counts`] is the first pass and [`refinement::Refinement`] each further one. Both are folds, so
//! an analysis can run its own folds in the same scans.

mod counts;
pub mod numbering;
mod refinement;
mod together;

use anyhow::Result;

use super::percentile::Histogram;
use super::scope::LayerFilter;
use super::tally::Tally;
use super::{Distribution, Key, KeyValue};
use crate::load::{BlockScan, Io, Part};
use counts::Counts;
pub use together::{Share, together};

/// The cells that one further pass may hold, over all threads: 128 MiB.
pub const ROOM: u64 = 1 << 24;

/// A number that each row may have.
pub trait Measure: Copy + Sync {
    fn columns(self) -> &'static [&'static str];
    fn of(self, io: &Io) -> Option<u64>;
}

impl Measure for Part {
    fn columns(self) -> &'static [&'static str] {
        Part::columns(self)
    }

    #[inline]
    fn of(self, io: &Io) -> Option<u64> {
        io.measured(self)
    }
}

pub struct Grouping<M = Part> {
    pub keys: Vec<Key>,
    pub parts: Vec<M>,
    pub scope: LayerFilter,
}

pub struct Group {
    /// One for each key.
    pub values: Vec<KeyValue>,
    pub tally: Tally,
    /// One for each part.
    pub distributions: Vec<Distribution>,
    pub histograms: Vec<Histogram>,
    /// Filled in only by [`together`].
    pub shares: Vec<Share>,
}

impl Group {
    /// Finished requests that are not in the first distribution.
    pub fn unobserved(&self) -> u64 {
        self.tally.ios.saturating_sub(self.distributions[0].count)
    }
}

impl<M: Measure> Grouping<M> {
    /// Runs every pass, for an analysis with no fold of its own. The tallies hold only counts.
    pub fn run(&self, scan: &BlockScan) -> Result<Vec<Group>> {
        self.first_pass(scan, false)?.into_search().finish(scan)
    }

    /// Like [`Self::run`], with bytes and times in the tallies.
    pub fn run_with_load(&self, scan: &BlockScan) -> Result<Vec<Group>> {
        self.first_pass(scan, true)?.into_search().finish(scan)
    }

    fn first_pass(&self, scan: &BlockScan, tallies_load: bool) -> Result<Counts<'_, M>> {
        let mut columns = [self.columns(), vec!["error"]].concat();
        columns.extend(tallies_load.then_some("bytes"));
        scan.fold(&columns, || Counts::new(self, tallies_load))
    }

    /// The columns that every pass needs. The tally also uses any others that the first pass reads.
    pub fn columns(&self) -> Vec<&'static str> {
        let keys = self.keys.iter().map(|key| key.column());
        let parts = self.parts.iter().flat_map(|part| part.columns()).copied();
        keys.chain(parts).chain(self.scope.columns()).collect()
    }

    pub fn counts(&self) -> Counts<'_, M> {
        Counts::new(self, true)
    }
}
