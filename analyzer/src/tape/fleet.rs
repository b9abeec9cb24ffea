//! The set of recordings that one view reads, which may come from several hosts.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use iotape_format::read::{Damage, Intervals, Rotation, Segment};
use iotape_format::{EndCause, Manifest, MissingField};

use super::{Completeness, Damaged, Name, Tape, recordings, verify};
use crate::caveat::{Caveat, Caveats};

/// One recording or more. With several, a message about one begins with that recording's title.
#[derive(Clone, Copy)]
pub struct Fleet<'a> {
    pub tapes: &'a [Tape],
}

impl<'a> From<&'a Tape> for Fleet<'a> {
    fn from(tape: &'a Tape) -> Self {
        Self { tapes: std::slice::from_ref(tape) }
    }
}

impl<'a> Fleet<'a> {
    pub fn open(paths: &[PathBuf], intervals: Intervals) -> Result<Vec<Tape>> {
        let paths = recordings(paths);
        ensure!(paths.len() <= u16::MAX.into(), "that is too many recordings: use DuckDB or Spark");
        let rotation = Rotation::default();
        let open = |path: &PathBuf| Tape::open_in_turn(path, intervals, &rotation);
        let mut tapes = paths.iter().map(open).collect::<Result<Vec<_>>>()?;
        if let Some((a, b)) = pairs(&tapes).find(|(a, b)| is_same(a, b)) {
            let [a, b] = [a, b].map(|tape| tape.path.display());
            bail!("{a} and {b} are the same recording: give it once");
        }
        (0..).zip(&mut tapes).for_each(|(number, tape)| tape.origin.tape = number);
        Ok(tapes)
    }

    /// As [`Tape::retry_without_damaged`], for an analysis of all the recordings together.
    pub fn retry_without_damaged<T>(
        tapes: &mut [Tape],
        mut analyse: impl FnMut(Fleet) -> Result<T>,
    ) -> Result<T> {
        if let [tape] = tapes {
            return tape.retry_without_damaged(|tape| analyse(tape.into()));
        }
        loop {
            let Damaged(found) = match analyse(Fleet { tapes }) {
                Ok(result) => return Ok(result),
                Err(error) => error.downcast()?,
            };
            // Damage names a segment but no recording, so that segment is verified in every one.
            let is_named = |segment: &&Segment| {
                found.iter().any(|it| it.number == segment.number && it.table == segment.table)
            };
            let mut confirmed = 0;
            for tape in &mut *tapes {
                let suspects = tape.tables().values().flat_map(|table| &table.whole);
                let damage: Vec<Damage> =
                    verify(suspects.filter(is_named)).err().map_or(Vec::new(), |it| it.0);
                confirmed += damage.len();
                tape.set_aside(damage);
            }
            ensure!(confirmed > 0, "a recording's files changed while they were being read");
        }
    }

    pub fn is_several(self) -> bool {
        self.tapes.len() > 1
    }

    pub fn hosts(self) -> BTreeSet<Name> {
        self.tapes.iter().map(Tape::host).collect()
    }

    /// Runs a step for each recording. An error says which one it is about.
    pub fn each<T>(self, mut step: impl FnMut(&'a Tape) -> Result<T>) -> Result<Vec<T>> {
        let titled = |tape| match self.is_several() {
            true => step(tape).with_context(|| tape.title()),
            false => step(tape),
        };
        self.tapes.iter().map(titled).collect()
    }

    /// `notes` on one recording, with its title if there are several.
    pub fn about(self, tape: &Tape, notes: impl IntoIterator<Item: Into<Caveat>>) -> Caveats {
        let titled = |note: Caveat| match self.is_several() {
            true => Caveat::About(tape.title(), note.into()),
            false => note,
        };
        notes.into_iter().map(Into::into).map(titled).collect()
    }

    pub fn completeness(self, reads: impl Fn(&str) -> bool) -> Result<Completeness> {
        let mut all = Completeness::of_nothing();
        for (tape, one) in
            self.tapes.iter().zip(self.each(|tape| Completeness::from_tape(tape, &reads))?)
        {
            all.add(&one, self.is_several().then(|| tape.title()).as_deref());
        }
        Ok(all)
    }

    /// A message if two recordings watched one disk at one time, and so hold the same requests.
    pub fn overlap(self) -> Option<String> {
        let dated = self.tapes.iter().filter(|tape| !tape.lacks(MissingField::WallClock));
        let dated = Vec::from_iter(dated.map(|tape| (tape, tape.extent())));
        pairs(&dated).find_map(|((a, first), (b, second))| {
            let is_at_once = first.start < second.end && second.start < first.end;
            if a.origin.host != b.origin.host || !is_at_once {
                return None;
            }
            let disk = a.manifest().disks.iter().find(|disk| b.disk(&disk.name).is_some())?;
            let (host, [a, b]) = (a.host(), [a, b].map(|tape| tape.path.display()));
            Some(format!("{a} and {b} both recorded {} on {host} at the same time", disk.name))
        })
    }

    /// For a view that combines the block rows of all recordings.
    pub fn require_no_overlap(self) -> Result<()> {
        let Some(overlap) = self.overlap() else { return Ok(()) };
        bail!(
            "{overlap}, so its I/O would count twice: give one of them or, if they are two \
             machines, record each with its own --host"
        )
    }

    /// For a view that orders the rows of all recordings by time.
    pub fn require_one_clock(self) -> Result<()> {
        self.each(|tape| {
            ensure!(
                !(self.is_several() && tape.lacks(MissingField::WallClock)),
                "it has no wall clock, so its times cannot be set beside others': give it alone"
            );
            Ok(())
        })
        .map(drop)
    }
}

fn pairs<T>(all: &[T]) -> impl Iterator<Item = (&T, &T)> {
    all.iter().enumerate().flat_map(|(at, b)| all[..at].iter().map(move |a| (a, b)))
}

/// Compares manifests, not paths, so that a copy or an archive of a recording is found too, even
/// one made while it grew.
fn is_same(a: &Tape, b: &Tape) -> bool {
    let [a, b] = [a, b].map(|tape| tape.manifest());
    // A flight recorder's saves may begin together, and are each a recording of their own.
    let is_save =
        |it: &Manifest| it.ended.as_ref().is_some_and(|it| it.cause == EndCause::Saved.as_str());
    if (is_save(a) || is_save(b)) && (a.end_ns != b.end_ns || a.ended != b.ended) {
        return false;
    }
    let is_one_run = a.recorder.pid.is_some() && a.recorder.pid == b.recorder.pid;
    if a.redacted.is_some() || b.redacted.is_some() {
        let is_one_import = a.import.is_some() && b.import.is_some() && a.end_ns == b.end_ns;
        return a.start_ns == b.start_ns && (is_one_run || is_one_import);
    }
    let is_relabelled = || *a == Manifest { labels: a.labels.clone(), ..b.clone() };
    a.host == b.host && a.start_ns == b.start_ns && (is_one_run || is_relabelled())
}
