//! Groups rows by any keys, with a tally and exact distributions for each group.
//!
//! [`Counts`] is the first pass and [`Refinement`] each further one. Both are folds, so an analysis
//! can run its own in the same scans.

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::percentile::{Census, Probes, Search};
use super::scope::Scope;
use super::tally::Tally;
use super::{Distribution, Key, KeyValue};
use crate::load::{Fold, Io, Part, Selection};

/// The cells that one further pass may hold, over all threads: 128 MiB.
const ROOM: u64 = 1 << 24;

pub struct Grouping {
    pub keys: Vec<Key>,
    pub parts: Vec<Part>,
    pub scope: Scope,
}

pub struct Group {
    /// One for each key.
    pub values: Vec<KeyValue>,
    pub tally: Tally,
    /// One for each part.
    pub distributions: Vec<Distribution>,
}

impl Grouping {
    /// The columns that every pass needs. The tally uses whichever others the first is given.
    pub fn columns(&self) -> Vec<&'static str> {
        let keys = self.keys.iter().map(|key| key.column());
        let parts = self.parts.iter().flat_map(|part| part.columns()).copied();
        keys.chain(parts).chain(self.scope.columns()).collect()
    }

    pub fn counts(&self) -> Counts<'_> {
        Counts { grouping: self, numbers: FxHashMap::default(), groups: Vec::new() }
    }

    fn encode(&self, io: &Io, code: &mut [u64]) {
        code.iter_mut().zip(&self.keys).for_each(|(code, key)| *code = key.value(io).code());
    }
}

pub struct Counts<'a> {
    grouping: &'a Grouping,
    /// From the codes of a group's values to its place in `groups`.
    numbers: FxHashMap<Box<[u64]>, usize>,
    groups: Vec<Counted>,
}

struct Counted {
    values: Vec<KeyValue>,
    tally: Tally,
    censuses: Vec<Census>,
}

impl Fold for Counts<'_> {
    fn add(&mut self, ios: &[Io]) {
        let Grouping { keys, parts, scope } = self.grouping;
        let mut code = vec![0; keys.len()];
        for io in ios.iter().filter(|io| scope.admits(io)) {
            self.grouping.encode(io, &mut code);
            let number = self.numbers.get(&code[..]).copied().unwrap_or_else(|| {
                self.insert(Counted {
                    values: keys.iter().map(|key| key.value(io)).collect(),
                    tally: Tally::default(),
                    censuses: parts.iter().map(|_| Census::default()).collect(),
                })
            });
            let group = &mut self.groups[number];
            group.tally.add(io);
            for (census, part) in group.censuses.iter_mut().zip(parts) {
                if let Some(ns) = io.measured(*part) {
                    census.add(ns);
                }
            }
        }
    }

    fn merge(&mut self, other: Self) {
        for theirs in other.groups {
            let Some(&number) = self.numbers.get(&theirs.code()) else {
                self.insert(theirs);
                continue;
            };
            let ours = &mut self.groups[number];
            ours.tally.merge(&theirs.tally);
            ours.censuses.iter_mut().zip(theirs.censuses).for_each(|(a, b)| a.merge(b));
        }
    }
}

impl Counted {
    fn code(&self) -> Box<[u64]> {
        self.values.iter().map(|value| value.code()).collect()
    }
}

impl<'a> Counts<'a> {
    fn insert(&mut self, group: Counted) -> usize {
        self.numbers.insert(group.code(), self.groups.len());
        self.groups.push(group);
        self.groups.len() - 1
    }

    pub fn into_search(self) -> GroupSearch<'a> {
        let Self { grouping, numbers, mut groups } = self;
        let search = Search::new(groups.iter_mut().flat_map(|g| std::mem::take(&mut g.censuses)));
        GroupSearch { grouping, numbers, groups, search }
    }
}

/// Groups whose percentiles are still being narrowed down.
pub struct GroupSearch<'a> {
    grouping: &'a Grouping,
    numbers: FxHashMap<Box<[u64]>, usize>,
    groups: Vec<Counted>,
    search: Search,
}

impl GroupSearch<'_> {
    pub fn refinement(&self) -> Refinement<'_> {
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
        let mut groups = Vec::from_iter(self.groups.into_iter().map(|group| Group {
            values: group.values,
            tally: group.tally,
            distributions: all.by_ref().take(self.grouping.parts.len()).collect(),
        }));
        groups.sort_by(|a, b| a.values.cmp(&b.values));
        Ok(groups)
    }
}

pub struct Refinement<'a> {
    search: &'a GroupSearch<'a>,
    pub probes: Probes,
}

impl Fold for Refinement<'_> {
    fn add(&mut self, ios: &[Io]) {
        let GroupSearch { grouping, numbers, .. } = self.search;
        let mut code = vec![0; grouping.keys.len()];
        for io in ios.iter().filter(|io| grouping.scope.admits(io)) {
            grouping.encode(io, &mut code);
            let Some(number) = numbers.get(&code[..]) else { continue };
            for (series, part) in (number * grouping.parts.len()..).zip(&grouping.parts) {
                if let Some(ns) = io.measured(*part) {
                    self.probes.add(series, ns);
                }
            }
        }
    }

    fn merge(&mut self, other: Self) {
        self.probes.merge(other.probes);
    }
}
