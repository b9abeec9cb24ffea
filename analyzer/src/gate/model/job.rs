//! What a recording's COMMAND did and how long that took, and what else the runner was doing.

use std::collections::BTreeMap;

use serde::Serialize;

use super::growth::Facet;
use super::metric::Metric;
use super::row::SeriesKey;
use super::sources::COMMAND;
use crate::frequencies::Frequencies;
use crate::merge::{Merge, merge_fields};
use crate::tape::Name;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum JobKind {
    /// It ends when its work is done, as an export or a test suite does.
    FixedWork,
    /// It does what it can in a set time, as a benchmark does.
    FixedTime,
}

#[derive(Default)]
pub struct Job {
    /// A figure that the recording cannot show has no entry.
    pub figures: BTreeMap<FigureKey, Figure>,
    /// The kernel's account of the bytes that it wrote, cached or not, and of those that it dirtied.
    pub account: Option<(u64, u64)>,
    /// The figure for its written bytes has them all, as the rows do if a sync followed the command.
    pub has_all_writes: bool,
    pub run_ns: u64,
    /// How much of the run its threads slept on storage, or had requests in flight.
    pub storage_ns: u64,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct FigureKey {
    pub metric: Metric,
    pub subject: SeriesKey,
}

#[derive(Default)]
pub struct Figure {
    pub value: u64,
    /// How much higher the true value may be.
    pub unsure: u64,
    /// A loose bound on a count, or 0. If that rises while the value does not, the count is unclear.
    pub at_most: u64,
    /// Where it arose. Each facet's weights give shares of the value, and need not add up to it.
    pub places: Frequencies<(Facet, Name)>,
}
merge_fields!(Figure: value, unsure, at_most, places);

/// What competed with the job.
#[derive(Clone, Copy, Default)]
pub struct Runner {
    /// The share of the time in which threads were ready and had no CPU, or the hypervisor had it.
    pub cpu_wait: f64,
    /// The time of which that is a share.
    pub length_ns: f64,
    /// The requests of processes outside the COMMAND: how many a second, and how many in flight.
    pub neighbours_iops: f64,
    pub neighbours_depth: f64,
}

impl FigureKey {
    pub fn new(metric: Metric, keys: &[(&'static str, &str)]) -> Self {
        let keys = keys.iter().map(|(key, value)| (*key, Some(Name::new(value))));
        Self { metric, subject: SeriesKey { table: COMMAND, keys: keys.collect() } }
    }

    pub fn bytes(op: &str) -> Self {
        Self::new(Metric::Bytes, &[("op", op)])
    }
}

impl Job {
    /// The sum of the figures that have this metric.
    pub fn total(&self, metric: Metric) -> u64 {
        let own = self.figures.iter().filter(|(key, _)| key.metric == metric);
        own.map(|(_, figure)| figure.value).fold(0, u64::saturating_add)
    }
}

impl Figure {
    pub fn of(value: u64) -> Self {
        Self { value, ..Self::default() }
    }

    pub fn add(&mut self, amount: u64, places: impl IntoIterator<Item = (Facet, Option<Name>)>) {
        self.value.merge(amount);
        for (facet, name) in places {
            // Without its unknown places, the known ones would seem to be the whole.
            self.places.add((facet, name.unwrap_or_default()), amount);
        }
    }
}
