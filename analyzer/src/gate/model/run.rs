//! Everything that the gate keeps of one recording.

use std::collections::BTreeMap;
use std::hash::Hash;

use anyhow::Result;
use iotape_format::Manifest;

use super::job::{Job, Runner};
use super::observed::ObservedFields;
use super::row::{Cause, SeriesKey};
use crate::caveat::{Caveat, Caveats};
use crate::gate::statistics::{Sketch, TotalWithVariance};
use crate::merge::{Max, merge_fields};
use crate::query::Distribution;
use crate::tape::{Completeness, Name};

pub struct Run {
    pub name: String,
    pub manifest: Manifest,
    pub completeness: Completeness,
    pub observed: ObservedFields,
    /// The tables that this run recorded and the gate read.
    pub sources: Vec<&'static str>,
    pub flaws: Vec<InconclusiveReason>,
    pub mentions: Mentions,
    pub notes: Caveats,
    pub series: BTreeMap<SeriesKey, Series>,
    pub stalls: BTreeMap<SeriesKey, Stalled>,
    pub contention: BTreeMap<SeriesKey, Contention>,
    /// `None` without a COMMAND, or where a time window leaves out part of it.
    pub job: Option<Job>,
    pub runner: Runner,
    /// One for each of the policy's budgets.
    pub readings: Vec<Reading>,
    /// What each disk with I/O is called in the result, by its kernel name.
    pub disk_names: BTreeMap<Name, Name>,
}

/// The timed events under one [`SeriesKey`]: a disk's reads, say.
pub struct Series {
    /// How many events finished.
    pub events: u64,
    /// The total first, and then any parts that add up to it.
    pub parts: Vec<SeriesPart>,
    /// For each kind, a sketch of each part.
    pub kinds: BTreeMap<Kind, Vec<Sketch>>,
    /// `None` if errors could not be observed.
    pub errors: Option<TotalWithVariance>,
    pub untimed: Untimed,
}

/// Calls or waits that were not seen from start to finish. Unfinished block requests show as stalls
/// instead.
#[derive(Clone, Copy, Default)]
pub struct Untimed {
    pub rows: u64,
    /// Calls that left by a tail call, and so may have taken any time.
    pub escaped: u64,
    /// A lower bound on the longest duration.
    pub longest_ns: Max<u64>,
}
merge_fields!(Untimed: rows, escaped, longest_ns);

impl Series {
    pub fn keep_parts(&mut self, is_kept: impl Fn(&str) -> bool) {
        for sketches in self.kinds.values_mut() {
            let mut parts = self.parts.iter();
            sketches.retain(|_| parts.next().is_some_and(|part| is_kept(part.name)));
        }
        self.parts.retain(|part| is_kept(part.name));
    }
}

pub struct SeriesPart {
    pub name: &'static str,
    pub cause: Option<Cause>,
    pub distribution: Distribution,
}

/// Events of one kind are expected to take equally long.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Kind {
    pub size: Option<u64>,
    pub comm: Option<Name>,
}

pub struct Stalled {
    /// `None` if the runs' stall times are not comparable.
    pub time: Option<TotalWithVariance>,
    /// The cause of the longest stall.
    pub cause: Option<Cause>,
}

/// One run's contended waits for a lock.
pub struct Contention {
    pub waits: u64,
    pub time: TotalWithVariance,
}

/// What one run measured for one budget, or why it could not.
pub type Reading = Result<Measured, String>;

#[derive(Clone, Copy)]
pub struct Measured {
    pub value: f64,
    /// How much higher the true value may be.
    pub unsure: f64,
    pub count: u64,
    /// What to blame if the value is over budget.
    pub cause: Option<Cause>,
}

/// Why a recording's figures cannot be trusted.
#[derive(Clone)]
pub struct InconclusiveReason {
    /// The source that is affected. `None` means all sources.
    pub source: Option<&'static str>,
    pub words: String,
}

/// Each name that the filters or the policy mention, as in `the policy's comm reader`, and whether
/// one run has it.
pub type Mentions = Vec<(String, bool)>;

impl Run {
    pub fn attributed(&self, sentences: &[String]) -> impl Iterator<Item = String> {
        sentences.iter().map(|sentence| format!("{}: {sentence}", self.name))
    }
}

/// The notes of all runs. A note that every run has appears once, without a run's name.
pub fn merged_notes<'a>(runs: impl Iterator<Item = &'a Run> + Clone) -> Caveats {
    let mut notes = Caveats::default();
    for (run, note) in runs.clone().flat_map(|run| run.notes.iter().map(move |note| (run, note))) {
        let is_common = runs.clone().all(|other| other.notes.contains(note));
        notes.push(if is_common {
            note.clone()
        } else {
            Caveat::About(run.name.clone(), Box::new(note.clone()))
        });
    }
    notes
}
