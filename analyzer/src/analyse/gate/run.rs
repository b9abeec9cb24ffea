//! All that is kept of one recording.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use iotape_format::Manifest;

use super::budgets::Reading;
use super::disks::{self, Match};
use super::policy::Policy;
use super::row::{Cause, Subject};
use super::sight::Sight;
use super::statistics::{Bursts, Sketch};
use super::{block, doubts};
use crate::analyse::{Distribution, Key};
use crate::load::{Completeness, Filters, Name, Tape};

#[derive(Clone, Copy, Default)]
pub struct Sides<T> {
    pub base: T,
    pub new: T,
}

impl<T> Sides<T> {
    pub fn map<'a, U>(&'a self, change: impl Fn(&'a T) -> U) -> Sides<U> {
        Sides { base: change(&self.base), new: change(&self.new) }
    }

    pub fn zip<'a, U>(&'a self, other: &'a Sides<U>) -> Sides<(&'a T, &'a U)> {
        Sides { base: (&self.base, &other.base), new: (&self.new, &other.new) }
    }

    pub fn both(&self, holds: impl Fn(&T) -> bool) -> bool {
        holds(&self.base) && holds(&self.new)
    }
}

impl<T> Sides<Option<T>> {
    pub fn transpose(self) -> Option<Sides<T>> {
        Some(Sides { base: self.base?, new: self.new? })
    }
}

pub struct Run {
    pub name: String,
    pub manifest: Manifest,
    pub completeness: Completeness,
    pub sight: Sight,
    /// Why its figures cannot be trusted.
    pub flaws: Vec<String>,
    pub notes: Vec<String>,
    pub series: BTreeMap<Subject, Series>,
    pub stalls: BTreeMap<Subject, Stalled>,
    /// One for each of the policy's budgets.
    pub readings: Vec<Reading>,
    /// What each disk with I/O is called in the result, by its kernel name.
    pub disk_names: BTreeMap<Name, Name>,
}

/// The timed events of one subject: a disk's reads, say.
pub struct Series {
    /// Finished ones.
    pub events: u64,
    /// The total first, and then any parts that add up to it.
    pub parts: Vec<Part>,
    /// For each kind, a sketch of each part.
    pub kinds: BTreeMap<Kind, Vec<Sketch>>,
    /// `None` if they could not be seen.
    pub errors: Option<Bursts>,
}

impl Series {
    pub fn keep_parts(&mut self, is_kept: impl Fn(&str) -> bool) {
        for sketches in self.kinds.values_mut() {
            let mut parts = self.parts.iter();
            sketches.retain(|_| parts.next().is_some_and(|part| is_kept(part.name)));
        }
        self.parts.retain(|part| is_kept(part.name));
    }
}

pub struct Part {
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
    /// `None` if the runs cannot be compared by it.
    pub time: Option<Bursts>,
    /// That of the longest stall.
    pub cause: Option<Cause>,
}

impl Run {
    /// Without `keys`, only what the budgets need is read.
    pub fn read(
        path: &Path,
        policy: &Policy,
        filters: &Filters,
        matches: &[Match],
        keys: Option<&[Key]>,
    ) -> Result<Self> {
        Tape::open(path)?.despite_damage(|tape| {
            let reader = block::Reader::new(tape, filters, |disk| disks::renamed(disk, matches))?;
            let mut notes = reader.notes();
            let series = keys.map(|keys| reader.series(keys, &mut notes)).transpose()?;
            let stalls = series.as_ref().map(|series| reader.stalls(series)).transpose()?;
            Ok(Self {
                name: path.display().to_string(),
                manifest: tape.manifest().clone(),
                completeness: Completeness::of(tape, |source| source == block::TABLE)?,
                sight: Sight::of(tape),
                flaws: doubts::of_tape(tape, policy.max_loss)?,
                readings: reader.readings(&policy.budgets, &mut notes)?,
                series: series.unwrap_or_default(),
                stalls: stalls.unwrap_or_default(),
                notes,
                disk_names: BTreeMap::new(),
            })
        })
    }

    pub fn attributed(&self, sentences: &[String]) -> impl Iterator<Item = String> {
        sentences.iter().map(|sentence| format!("{}: {sentence}", self.name))
    }
}

/// A note that holds for every run is said once.
pub fn notes<'a>(runs: impl Iterator<Item = &'a Run> + Clone) -> Vec<String> {
    let mut notes = Vec::new();
    for (run, note) in runs.clone().flat_map(|run| run.notes.iter().map(move |note| (run, note))) {
        let is_common = runs.clone().all(|other| other.notes.contains(note));
        let note = if is_common { note.clone() } else { format!("{}: {note}", run.name) };
        if !notes.contains(&note) {
            notes.push(note);
        }
    }
    notes
}
