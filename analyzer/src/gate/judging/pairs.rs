//! Pairs up the series that have the same key, across all runs of both sides.

use std::collections::{BTreeMap, BTreeSet};

use crate::gate::model::{Contention, Job, Run, Series, SeriesKey, Stalled};
use crate::gate::statistics::Sides;

pub struct Pairs<'a> {
    pub series: Vec<Pair<'a, Series>>,
    pub stalls: Vec<Pair<'a, Stalled>>,
    pub contention: Vec<Pair<'a, Contention>>,
    /// `None` unless every run has one.
    pub jobs: Option<Sides<Vec<&'a Job>>>,
}

impl<'a> Pairs<'a> {
    pub fn in_table(&self, table: &str) -> impl Iterator<Item = &Pair<'a, Series>> {
        self.series.iter().filter(move |pair| pair.subject.table == table)
    }
}

pub struct Pair<'a, T> {
    pub subject: &'a SeriesKey,
    /// `None` for a run that lacks this key.
    pub runs: Sides<Vec<Option<&'a T>>>,
}

impl<'a, T> Pair<'a, T> {
    pub fn present(&self) -> Sides<Vec<&'a T>> {
        self.runs.map(|side| side.iter().flatten().copied().collect())
    }

    pub fn is_matched(&self) -> bool {
        self.runs.both(|side| side.iter().any(Option::is_some))
    }
}

impl Pair<'_, Series> {
    pub fn events(&self) -> Sides<u64> {
        self.present().map(|side| side.iter().map(|series| series.events).sum())
    }
}

pub fn pair_up(runs: &Sides<Vec<Run>>) -> Pairs<'_> {
    fn gather<'a, T>(
        runs: &'a Sides<Vec<Run>>,
        of: impl Fn(&'a Run) -> &'a BTreeMap<SeriesKey, T>,
    ) -> Vec<Pair<'a, T>> {
        let subjects = BTreeSet::from_iter(runs.iter().flat_map(|run| of(run).keys()));
        let found =
            |subject| runs.map(|side| side.iter().map(|run| of(run).get(subject)).collect());
        subjects.into_iter().map(|subject| Pair { subject, runs: found(subject) }).collect()
    }
    Pairs {
        series: gather(runs, |run| &run.series),
        stalls: gather(runs, |run| &run.stalls),
        contention: gather(runs, |run| &run.contention),
        jobs: runs.map(|side| side.iter().map(|run| run.job.as_ref()).collect()).transpose(),
    }
}
