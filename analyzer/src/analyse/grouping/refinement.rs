//! The further passes of a grouping, for percentiles that the first had no memory to settle.

use anyhow::Result;

use super::numbering::Numbering;
use super::{Group, Grouping, Measure, ROOM};
use crate::analyse::percentile::{RefinementBuckets, Search};
use crate::analyse::scope::LayerFilter;
use crate::load::{BlockScan, Fold, Io};

/// Groups whose percentiles are still being narrowed down.
pub struct GroupSearch<'a, M> {
    pub(super) grouping: &'a Grouping<M>,
    pub(super) numbering: Numbering,
    pub(super) groups: Vec<Group>,
    pub(super) search: Search,
}

impl<M: Measure> GroupSearch<'_, M> {
    pub fn refinement(&self) -> Refinement<'_, M> {
        self.refinement_within(&self.grouping.scope)
    }

    pub(super) fn refinement_within<'s>(&'s self, scope: &'s LayerFilter) -> Refinement<'s, M> {
        let buckets = self.search.buckets(ROOM / rayon::current_num_threads() as u64);
        Refinement { search: self, scope, buckets }
    }

    pub fn narrow(&mut self, buckets: RefinementBuckets) -> Result<()> {
        self.search.narrow(buckets)
    }

    /// Runs whatever passes are still needed. The groups come in the order of their values.
    pub fn finish(mut self, scan: &BlockScan) -> Result<Vec<Group>> {
        while !self.search.is_settled() {
            let buckets = scan.fold(&self.grouping.columns(), || self.refinement())?.buckets;
            self.narrow(buckets)?;
        }
        Ok(self.into_groups())
    }

    pub(super) fn into_groups(mut self) -> Vec<Group> {
        let mut all = self.search.distributions();
        for group in &mut self.groups {
            group.distributions.extend(all.by_ref().take(self.grouping.parts.len()));
        }
        self.groups.sort_by(|a, b| a.values.cmp(&b.values));
        self.groups
    }
}

pub struct Refinement<'a, M> {
    search: &'a GroupSearch<'a, M>,
    scope: &'a LayerFilter,
    pub buckets: RefinementBuckets,
}

impl<M: Measure> Fold for Refinement<'_, M> {
    fn add(&mut self, ios: &[Io]) {
        if self.buckets.is_empty() {
            return;
        }
        let GroupSearch { grouping, numbering, .. } = self.search;
        for (io, found) in ios.iter().zip(numbering.find_all(ios)) {
            let Some(number) = found.filter(|_| self.scope.admits(io)) else { continue };
            for (series, part) in (number * grouping.parts.len()..).zip(&grouping.parts) {
                if let Some(value) = part.of(io) {
                    self.buckets.add(series, value);
                }
            }
        }
    }

    fn merge(&mut self, other: Self) {
        self.buckets.merge(other.buckets);
    }
}
