//! The first pass of a grouping: tallies each group, and accumulates its values for percentiles.

use super::numbering::Numbering;
use super::refinement::GroupSearch;
use super::{Group, Grouping, Measure, Share};
use crate::analyse::KeyValue;
use crate::analyse::percentile::{ExactBudget, QuantileAccumulator, Search};
use crate::analyse::tally::Tally;
use crate::load::{Fold, Io};

pub struct Counts<'a, M> {
    grouping: &'a Grouping<M>,
    tallies_load: bool,
    numbering: Numbering,
    groups: Vec<Counted>,
    budget: ExactBudget,
}

struct Counted {
    values: Vec<KeyValue>,
    tally: Tally,
    accumulators: Vec<QuantileAccumulator>,
    shares: Vec<Share>,
    /// The indices of the group's rows in the current batch.
    members: Vec<usize>,
}

impl<M: Measure> Fold for Counts<'_, M> {
    fn add(&mut self, ios: &[Io]) {
        let Grouping { keys, parts, scope } = self.grouping;
        let mut present = Vec::new();
        for (row, (io, found)) in ios.iter().zip(self.numbering.find_all(ios)).enumerate() {
            if scope.admits(io) {
                let number = (found.or_else(|| self.numbering.find(io)))
                    .unwrap_or_else(|| self.number(keys.iter().map(|key| key.value(io)).collect()));
                let members = &mut self.groups[number].members;
                present.extend(members.is_empty().then_some(number));
                members.push(row);
            }
        }
        // Rows are processed a group at a time, which makes them alike enough for the CPU to
        // predict branches.
        let mut values = Vec::with_capacity(ios.len());
        for number in present {
            let Counted { members, tally, accumulators, .. } = &mut self.groups[number];
            let rows = members.iter().map(|row| &ios[*row]);
            match self.tallies_load {
                true => rows.clone().for_each(|io| tally.add(io)),
                false => rows.clone().for_each(|io| tally.count(io)),
            }
            for (accumulator, part) in accumulators.iter_mut().zip(parts) {
                values.extend(rows.clone().filter_map(|io| part.of(io)));
                accumulator.add_all(&values);
                values.clear();
            }
            members.clear();
        }
        self.charge(ios.len());
    }

    fn merge(&mut self, other: Self) {
        for theirs in other.groups {
            let number = self.number(theirs.values);
            let ours = &mut self.groups[number];
            ours.tally.merge(&theirs.tally);
            ours.shares.extend(theirs.shares);
            ours.accumulators.iter_mut().zip(theirs.accumulators).for_each(|(a, b)| a.merge(b));
        }
    }
}

impl<'a, M: Measure> Counts<'a, M> {
    pub(super) fn new(grouping: &'a Grouping<M>, tallies_load: bool) -> Self {
        let (numbering, groups) = (Numbering::new(&grouping.keys), Vec::new());
        let budget = ExactBudget::shared_by(rayon::current_num_threads());
        Self { grouping, tallies_load, numbering, groups, budget }
    }

    /// Attributes all rows so far to the recording `tape`.
    pub(super) fn credit(&mut self, tape: usize) {
        for Counted { tally, shares, .. } in &mut self.groups {
            let Tally { window_ios, window_bytes, .. } = *tally;
            shares.push(Share { tape, window_ios, window_bytes });
        }
    }

    /// Merges another recording's counts, without memory growing with the number of recordings.
    pub(super) fn absorb(&mut self, other: Self) {
        self.merge(other);
        self.charge(usize::MAX);
    }

    /// The number of the group with these values, which is created if it is new.
    #[cold]
    fn number(&mut self, values: Vec<KeyValue>) -> usize {
        let number = self.numbering.assign(&values);
        if number == self.groups.len() {
            let accumulators =
                self.grouping.parts.iter().map(|_| self.budget.accumulator()).collect();
            self.groups.push(Counted {
                values,
                tally: Tally::default(),
                accumulators,
                shares: Vec::new(),
                members: Vec::new(),
            });
        }
        number
    }

    fn charge(&mut self, rows: usize) {
        self.budget.charge(rows, self.groups.iter_mut().flat_map(|group| &mut group.accumulators));
    }

    pub fn into_search(self) -> GroupSearch<'a, M> {
        let mut groups = Vec::new();
        let search = Search::new(self.groups.into_iter().flat_map(|counted| {
            let Counted { values, tally, accumulators, shares, .. } = counted;
            let histograms = accumulators.iter().map(QuantileAccumulator::histogram).collect();
            groups.push(Group { values, tally, distributions: Vec::new(), histograms, shares });
            accumulators
        }));
        GroupSearch { grouping: self.grouping, numbering: self.numbering, groups, search }
    }
}
