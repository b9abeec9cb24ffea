//! All that is kept of one recording.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use iotape_format::Manifest;

use super::budgets::Reading;
use super::contention::Contention;
use super::disks::{self, Match};
use super::doubts::{self, Flaw};
use super::mentions::{self, Mentions};
use super::policy::Policy;
use super::row::{Cause, Subject};
use super::sight::Sight;
use super::sources::{self, BLOCK};
use super::statistics::{Bursts, Sketch};
use super::{block, threads};
use crate::analyse::{Distribution, Key};
use crate::load::{Completeness, Filters, Name, Tape};

/// Stands for the cgroup that was made for the command, whose own name differs in each run.
pub const OWN_CGROUP: &str = "(command)";

pub struct Run {
    pub name: String,
    pub manifest: Manifest,
    pub completeness: Completeness,
    pub sight: Sight,
    /// Those that it has and that were read.
    pub sources: Vec<&'static str>,
    pub flaws: Vec<Flaw>,
    pub mentions: Mentions,
    pub notes: Vec<String>,
    pub series: BTreeMap<Subject, Series>,
    pub stalls: BTreeMap<Subject, Stalled>,
    pub contention: BTreeMap<Subject, Contention>,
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
    pub untimed: Untimed,
}

/// Calls or waits that were not seen from start to finish. A disk's show as stalls instead.
#[derive(Clone, Copy, Default)]
pub struct Untimed {
    pub rows: u64,
    /// Those that left by a jump, and so may have taken any time.
    pub escaped: u64,
    /// The least that the longest took.
    pub longest_ns: Option<u64>,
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
            let mut sources = Vec::from(sources::ALL);
            sources.retain(|source| tape.tables().contains_key(*source));
            if sources.is_empty() {
                tape.require(BLOCK)?;
            }
            let has_budget = |source| policy.budgets.iter().any(|it| it.selector.table() == source);
            sources.retain(|source| keys.is_some() || has_budget(*source));
            let mut run = Self {
                name: path.display().to_string(),
                manifest: tape.manifest().clone(),
                completeness: Completeness::of(tape, |source| sources.contains(&source))?,
                sight: Sight::of(tape),
                flaws: doubts::of_tape(tape, &sources, policy.max_loss)?,
                mentions: mentions::look_up(tape, filters, policy, matches)?,
                sources,
                notes: Vec::new(),
                series: BTreeMap::new(),
                stalls: BTreeMap::new(),
                contention: BTreeMap::new(),
                readings: Vec::new(),
                disk_names: BTreeMap::new(),
            };
            run.fill(tape, policy, filters, matches, keys)?;
            Ok(run)
        })
    }

    fn fill(
        &mut self,
        tape: &Tape,
        policy: &Policy,
        filters: &Filters,
        matches: &[Match],
        keys: Option<&[Key]>,
    ) -> Result<()> {
        let open = || block::Reader::new(tape, filters, |disk| disks::renamed(disk, matches));
        let block = self.sources.contains(&BLOCK).then(open).transpose()?;
        self.notes.extend(block.iter().flat_map(block::Reader::notes));
        if let Some(keys) = keys {
            if let Some(block) = &block {
                self.series = block.series(keys, &mut self.notes)?;
                self.stalls = block.stalls(&self.series)?;
            }
            threads::read(tape, filters, keys, self)?;
        }
        for budgets in policy.budgets.chunk_by(|one, next| one.selector == next.selector) {
            let source = budgets[0].selector.table();
            self.readings.extend(match &block {
                _ if !self.sources.contains(&source) => {
                    let remedy = sources::how_to_record(source);
                    vec![Err(format!("the {source} source is missing: {remedy}")); budgets.len()]
                }
                Some(block) if source == BLOCK => block.readings(budgets, &mut self.notes)?,
                _ => threads::readings(tape, filters, budgets, &mut self.notes)?,
            });
        }
        Ok(())
    }

    pub fn attributed(&self, sentences: &[String]) -> impl Iterator<Item = String> {
        sentences.iter().map(|sentence| format!("{}: {sentence}", self.name))
    }
}

pub fn cgroup_name(tape: &Tape, path: Name) -> Name {
    if own_cgroup(tape) == Some(path.as_str()) { Name::new(OWN_CGROUP) } else { path }
}

pub fn own_cgroup(tape: &Tape) -> Option<&str> {
    let options = &tape.manifest().options;
    options.command_cgroup.as_deref().filter(|_| options.own_cgroup)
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
