//! The aggregate behind every grouped view: a tally and exact distributions for each group of rows.

use std::collections::hash_map::Entry;
use std::sync::Mutex;

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::plan::{Aggregate, Part};
use super::{Distribution, Key, KeyValue, Measure, Quantiles, Scan, run_round};
use crate::merge::Merge;
use crate::tape::{Field, Rows};

/// What is counted for each group, besides its distributions.
pub trait Tally: Default + Merge + Send {
    type Row: Field;

    /// The columns that [`Self::add`] looks at.
    fn columns() -> Vec<&'static str> {
        Self::Row::columns()
    }

    fn add(&mut self, row: &Self::Row);
}

impl Tally for () {
    type Row = ();

    fn add(&mut self, (): &()) {}
}

#[derive(Default)]
pub struct Group<T> {
    /// One for each key.
    pub values: Box<[KeyValue]>,
    /// The numbers of the recordings that have rows in the group, in rising order.
    pub tapes: Vec<u16>,
    pub tally: T,
    /// One for each measure.
    pub distributions: Box<[Distribution]>,
}

type Regroup<'a> = Box<dyn Fn(&[KeyValue]) -> Option<Vec<KeyValue>> + Sync + 'a>;

pub struct GroupBy<'a, T> {
    scans: Vec<Scan<'a>>,
    keys: Vec<Key>,
    measures: Vec<Measure>,
    regroup: Option<Regroup<'a>>,
    total: Mutex<Total<T>>,
    rounds: usize,
    is_done: bool,
}

#[derive(Default)]
struct Total<T> {
    numbers: FxHashMap<Box<[KeyValue]>, usize>,
    /// By number. Their values are in `numbers`, and their distributions in `quantiles`.
    groups: Vec<Group<T>>,
    /// A series for each measure of each group.
    quantiles: Quantiles,
}

/// What one thread has gathered of one group.
#[derive(Default)]
struct Gathered<T> {
    tapes: Vec<u16>,
    tally: T,
    values: Vec<Vec<u64>>,
}

impl<'a, T: Tally> GroupBy<'a, T> {
    /// The rows of all `scans` share groups and percentiles.
    pub fn new(scans: Vec<Scan<'a>>, keys: &[Key], measures: &[Measure]) -> Self {
        let (keys, measures, total) = (keys.into(), measures.into(), Mutex::default());
        Self { scans, keys, measures, regroup: None, total, rounds: 0, is_done: false }
    }

    /// Groups by what `regroup` makes of the keys' values. Rows for which it gives `None` are left out.
    pub fn regrouped(
        self,
        regroup: impl Fn(&[KeyValue]) -> Option<Vec<KeyValue>> + Sync + 'a,
    ) -> Self {
        Self { regroup: Some(Box::new(regroup)), ..self }
    }

    /// Runs whatever rounds are still needed. The groups come in the order of their values.
    pub fn finish(mut self) -> Result<Vec<Group<T>>> {
        while !self.is_done {
            run_round([&mut self as &mut dyn Aggregate])?;
        }
        let Total { numbers, mut groups, quantiles } =
            self.total.into_inner().expect("a panic ends the scan");
        numbers.into_iter().for_each(|(values, number)| groups[number].values = values);
        let mut distributions = quantiles.into_distributions();
        for group in &mut groups {
            group.distributions = distributions.by_ref().take(self.measures.len()).collect();
        }
        groups.sort_unstable_by(|a, b| a.values.cmp(&b.values));
        Ok(groups)
    }
}

impl<T: Tally> Aggregate for GroupBy<'_, T> {
    fn scans(&self) -> &[Scan<'_>] {
        &self.scans
    }

    fn columns(&self) -> Vec<&'static str> {
        let keys = self.keys.iter().map(|key| key.column);
        let measures = Measure::columns_of(&self.measures);
        keys.chain(measures)
            .chain((self.rounds == 0).then(T::columns).unwrap_or_default())
            .collect()
    }

    fn part(&self) -> Box<dyn Part + '_> {
        Box::new(GroupsPart { of: self, groups: FxHashMap::default() })
    }

    fn end_round(&mut self) -> Result<()> {
        self.rounds += 1;
        self.is_done =
            self.total.get_mut().expect("a panic ends the scan").quantiles.end_round()?;
        Ok(())
    }

    fn is_done(&self) -> bool {
        self.is_done
    }
}

struct GroupsPart<'a, T> {
    of: &'a GroupBy<'a, T>,
    groups: FxHashMap<Box<[KeyValue]>, Gathered<T>>,
}

impl<T: Tally> Part for GroupsPart<'_, T> {
    fn update(&mut self, rows: Rows) {
        let GroupBy { keys, measures, regroup, rounds, .. } = self.of;
        let measured = Measure::of_batch(measures, rows);
        let (read, tape) = (rows.reader(), rows.batch.origin.tape);
        for (values, members) in rows.split(keys).parts() {
            let regrouped = regroup.as_ref().map(|regroup| regroup(values));
            let Some(values) = regrouped.as_ref().map_or(Some(values), Option::as_deref) else {
                continue;
            };
            // With thousands of groups, most of the time would go to making their keys.
            let group = match self.groups.get_mut(values) {
                Some(group) => group,
                None => self.groups.entry(values.into()).or_default(),
            };
            if *rounds == 0 {
                add_tape(&mut group.tapes, tape);
                for &row in members {
                    group.tally.add(&read(row));
                }
            }
            group.values.resize(measures.len(), Vec::new());
            for (values, measured) in group.values.iter_mut().zip(&measured) {
                // Free of branches and of checks for room.
                let (start, mut count, measured) = (values.len(), 0, &measured[..]);
                values.resize(start + members.len(), 0);
                let added = &mut values[start..];
                for &row in members {
                    let value = measured[row as usize];
                    added[count] = value.unwrap_or(0);
                    count += usize::from(value.is_some());
                }
                values.truncate(start + count);
            }
        }
    }

    fn merge(self: Box<Self>) {
        let mut total = self.of.total.lock().expect("a panic ends the scan");
        let Total { numbers, groups, quantiles } = &mut *total;
        for (values, gathered) in self.groups {
            let number = match numbers.entry(values) {
                Entry::Occupied(known) => *known.get(),
                Entry::Vacant(new) => {
                    groups.push(Group::default());
                    *new.insert(groups.len() - 1)
                }
            };
            gathered.tapes.into_iter().for_each(|tape| add_tape(&mut groups[number].tapes, tape));
            groups[number].tally.merge(gathered.tally);
            for (series, values) in (number * self.of.measures.len()..).zip(&gathered.values) {
                quantiles.add(series, values);
            }
        }
    }
}

fn add_tape(tapes: &mut Vec<u16>, tape: u16) {
    if let Err(place) = tapes.binary_search(&tape) {
        tapes.insert(place, tape);
    }
}
