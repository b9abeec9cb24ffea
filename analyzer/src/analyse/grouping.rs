//! Groups rows by any keys, with a tally and exact distributions for each group.
//!
//! [`Counts`] is the first pass and [`Refinement`] each further one. Both are folds, so an analysis
//! can run its own in the same scans.

use anyhow::Result;

use super::numbering::Numbering;
use super::percentile::{Census, Histogram, Probes, Search};
use super::scope::Scope;
use super::tally::Tally;
use super::{Distribution, Key, KeyValue};
use crate::load::{Fold, Io, Part, Selection};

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

    fn of(self, io: &Io) -> Option<u64> {
        io.measured(self)
    }
}

pub struct Grouping<M = Part> {
    pub keys: Vec<Key>,
    pub parts: Vec<M>,
    pub scope: Scope,
}

pub struct Group {
    /// One for each key.
    pub values: Vec<KeyValue>,
    pub tally: Tally,
    /// One for each part.
    pub distributions: Vec<Distribution>,
    pub histograms: Vec<Histogram>,
}

impl Group {
    /// Finished requests that are not in the first distribution.
    pub fn unobserved(&self) -> u64 {
        self.tally.ios.saturating_sub(self.distributions[0].count)
    }
}

impl<M: Measure> Grouping<M> {
    /// Every pass, for an analysis with no fold of its own. `tallied` are more columns to tally.
    pub fn run(&self, selection: &Selection, tallied: &[&str]) -> Result<Vec<Group>> {
        let columns = [&self.columns()[..], tallied].concat();
        selection.fold(&columns, || self.counts())?.into_search().finish(selection)
    }

    /// The columns that every pass needs. The tally uses whichever others the first is given.
    pub fn columns(&self) -> Vec<&'static str> {
        let keys = self.keys.iter().map(|key| key.column());
        let parts = self.parts.iter().flat_map(|part| part.columns()).copied();
        keys.chain(parts).chain(self.scope.columns()).collect()
    }

    pub fn counts(&self) -> Counts<'_, M> {
        Counts { grouping: self, numbering: Numbering::new(&self.keys), groups: Vec::new() }
    }
}

pub struct Counts<'a, M = Part> {
    grouping: &'a Grouping<M>,
    numbering: Numbering,
    groups: Vec<Counted>,
}

struct Counted {
    values: Vec<KeyValue>,
    tally: Tally,
    censuses: Vec<Census>,
}

impl<M: Measure> Fold for Counts<'_, M> {
    fn add(&mut self, ios: &[Io]) {
        let Grouping { keys, parts, scope } = self.grouping;
        for io in ios.iter().filter(|io| scope.admits(io)) {
            let number = (self.numbering.find(io))
                .unwrap_or_else(|| self.number(keys.iter().map(|key| key.value(io)).collect()));
            let group = &mut self.groups[number];
            group.tally.add(io);
            for (census, part) in group.censuses.iter_mut().zip(parts) {
                if let Some(value) = part.of(io) {
                    census.add(value);
                }
            }
        }
    }

    fn merge(&mut self, other: Self) {
        for theirs in other.groups {
            let number = self.number(theirs.values);
            let ours = &mut self.groups[number];
            ours.tally.merge(&theirs.tally);
            ours.censuses.iter_mut().zip(theirs.censuses).for_each(|(a, b)| a.merge(b));
        }
    }
}

impl<'a, M: Measure> Counts<'a, M> {
    /// Starts the group if it is new.
    #[cold]
    fn number(&mut self, values: Vec<KeyValue>) -> usize {
        let number = self.numbering.assign(&values);
        if number == self.groups.len() {
            let censuses = self.grouping.parts.iter().map(|_| Census::default()).collect();
            self.groups.push(Counted { values, tally: Tally::default(), censuses });
        }
        number
    }

    pub fn into_search(self) -> GroupSearch<'a, M> {
        let mut groups = Vec::new();
        let search = Search::new(self.groups.into_iter().flat_map(|counted| {
            let Counted { values, tally, censuses } = counted;
            let histograms = censuses.iter().map(Census::histogram).collect();
            groups.push(Group { values, tally, distributions: Vec::new(), histograms });
            censuses
        }));
        GroupSearch { grouping: self.grouping, numbering: self.numbering, groups, search }
    }
}

/// Groups whose percentiles are still being narrowed down.
pub struct GroupSearch<'a, M = Part> {
    grouping: &'a Grouping<M>,
    numbering: Numbering,
    groups: Vec<Group>,
    search: Search,
}

impl<M: Measure> GroupSearch<'_, M> {
    pub fn refinement(&self) -> Refinement<'_, M> {
        let probes = self.search.probes(ROOM / rayon::current_num_threads() as u64);
        Refinement { search: self, probes }
    }

    pub fn narrow(&mut self, probes: Probes) -> Result<()> {
        self.search.narrow(probes)
    }

    /// Runs whatever passes are still needed. The groups come in the order of their values.
    pub fn finish(mut self, selection: &Selection) -> Result<Vec<Group>> {
        while !self.search.is_settled() {
            let probes = selection.fold(&self.grouping.columns(), || self.refinement())?.probes;
            self.narrow(probes)?;
        }
        let mut all = self.search.distributions();
        for group in &mut self.groups {
            group.distributions.extend(all.by_ref().take(self.grouping.parts.len()));
        }
        self.groups.sort_by(|a, b| a.values.cmp(&b.values));
        Ok(self.groups)
    }
}

pub struct Refinement<'a, M = Part> {
    search: &'a GroupSearch<'a, M>,
    pub probes: Probes,
}

impl<M: Measure> Fold for Refinement<'_, M> {
    fn add(&mut self, ios: &[Io]) {
        let GroupSearch { grouping, numbering, .. } = self.search;
        for io in ios.iter().filter(|io| grouping.scope.admits(io)) {
            let Some(number) = numbering.find(io) else { continue };
            for (series, part) in (number * grouping.parts.len()..).zip(&grouping.parts) {
                if let Some(value) = part.of(io) {
                    self.probes.add(series, value);
                }
            }
        }
    }

    fn merge(&mut self, other: Self) {
        self.probes.merge(other.probes);
    }
}
