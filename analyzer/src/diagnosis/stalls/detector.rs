//! Finds stalls in one pass, which other aggregates can share.
//!
//! What is slow is known only at the end of that pass. So the few requests that may be slow are set
//! aside until then, and are read again only if there are too many to hold.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::Result;
use iotape_format::MissingField;

use super::baseline::{BaselineBuilder, LatencyBaseline, MAX_SLICES, SLOW_FLOOR_NS};
use super::blindness::Blindness;
use super::diagnosis::Diagnosis;
use super::episodes::{self, Episode, Shape};
use super::found::Stalls;
use super::overlaps::{self, Window};
use super::timeline::{Track, grid};
use super::{chain, congestion, layers};
use crate::merge::{Merge, merge_fields};
use crate::query::{Filter, Fold, Grid, Key, Scan};
use crate::tables::BLOCK;
use crate::tables::block::{Io, Part};
use crate::tables::tasks::Tasks;
use crate::tape::{Name, Observed, Rows};

/// How far beyond a time window to look, so that a window around a stall still shows it as one.
const MARGIN_NS: i64 = 10_000_000_000;

/// Shared among the disks, though each may have the fewest.
const MAX_BINS: u64 = 1 << 19;
const MIN_BINS: u64 = 1 << 10;

const MAX_SET_ASIDE: usize = 1 << 16;

const COLUMNS: [&str; 14] = [
    "pid",
    "rwbs",
    "writeback",
    "time_ns",
    "disk",
    "op",
    "bytes",
    "sector",
    "comm",
    "state",
    "queue_ns",
    "device_ns",
    "flush_ns",
    "postflush_ns",
];

pub struct StallDetector<'a> {
    /// Its filters choose the victims.
    chosen: &'a Scan<'a>,
    /// Every row in and around the time window.
    context: Scan<'a>,
    slices: Grid,
    bins: Grid,
    slower_ns: Option<u64>,
    /// With the quick requests dropped when recording, nothing shows what is normal.
    knows_normal: bool,
}

#[derive(Default)]
pub struct FirstPass {
    baseline: BaselineBuilder,
    tracks: BTreeMap<Name, Track>,
    set_aside: SetAside,
    /// When the requests that may be slow began, so that a second pass need not read the rest.
    slow_times: Vec<Range<i64>>,
}
merge_fields!(FirstPass: baseline, tracks, set_aside, slow_times);

/// The requests that may be slow, each with whether it is chosen. `None` if there were too many.
struct SetAside(Option<Vec<(Io, bool)>>);

impl Default for SetAside {
    fn default() -> Self {
        Self(Some(Vec::new()))
    }
}

impl Merge for SetAside {
    fn merge(&mut self, other: Self) {
        self.0 = self.0.take().zip(other.0).and_then(|(mut ours, theirs)| {
            ours.extend(theirs);
            (ours.len() <= MAX_SET_ASIDE).then_some(ours)
        });
    }
}

impl<'a> StallDetector<'a> {
    pub fn new(chosen: &'a Scan, slower_ns: Option<u64>) -> Result<Self> {
        let (tape, Range { start, end }) = (chosen.tape, chosen.filter.window.clone());
        let window = match chosen.filter.has_window() {
            true => start.saturating_sub(MARGIN_NS)..end.saturating_add(MARGIN_NS),
            false => start..end,
        };
        let extent = tape.clamp(&window);
        let disks = tape.manifest().disks.len().max(1) as u64;
        let kept_ns = tape.manifest().options.only_slower_ns.map(i64::unsigned_abs);
        Ok(Self {
            chosen,
            context: Scan::with_filter(&BLOCK, tape, Filter::during(window))?,
            slices: grid(&extent, MAX_SLICES),
            bins: grid(&extent, (MAX_BINS / disks).max(MIN_BINS)),
            slower_ns: kept_ns.map(|ns| ns.max(slower_ns.unwrap_or(SLOW_FLOOR_NS))).or(slower_ns),
            knows_normal: kept_ns.is_none(),
        })
    }

    /// `scan` chooses the victims.
    pub fn run(scan: &Scan) -> Result<Stalls> {
        let detector = StallDetector::new(scan, None)?;
        detector.find(detector.first_pass())
    }

    pub fn first_pass(&self) -> Fold<'_, FirstPass> {
        let part = Part::fullest([self.chosen.tape]);
        self.context.fold(self.columns(), move |first_pass: &mut FirstPass, rows| {
            first_pass.baseline.add(rows, &self.slices, part);
            let read = rows.reader::<Io>();
            let (mut first_ns, mut last_ns) = (i64::MAX, i64::MIN);
            for (_, members) in rows.split(&[Key::DISK]).parts() {
                let track = first_pass.tracks.entry(read(members[0]).disk).or_default();
                for &row in members {
                    let io = read(row);
                    match self.is_quick(&io) {
                        Some(true) => track.add_quick(&io, &self.bins),
                        Some(false) => {
                            (first_ns, last_ns) =
                                (first_ns.min(io.time_ns), last_ns.max(io.time_ns))
                        }
                        None => {}
                    }
                }
            }
            if first_ns <= last_ns {
                first_pass.slow_times.push(first_ns..last_ns);
                let candidates = first_pass.set_aside.0.as_ref().map(|_| self.candidates(rows));
                first_pass.set_aside.merge(SetAside(candidates));
            }
        })
    }

    pub fn find(&self, first_pass: Fold<FirstPass>) -> Result<Stalls> {
        let FirstPass { baseline, mut tracks, set_aside, slow_times } = first_pass.finish()?;
        let unknown = self.slower_ns.filter(|_| !self.knows_normal).map(LatencyBaseline::unknown);
        let baseline = &unknown.unwrap_or_else(|| baseline.finish(self.slower_ns));
        let add = |tracks: &mut BTreeMap<Name, Track>, candidates: Vec<(Io, bool)>| {
            for (io, is_chosen) in candidates {
                tracks.entry(io.disk).or_default().add(&io, is_chosen, &self.bins, baseline);
            }
        };
        match set_aside.0 {
            Some(candidates) => add(&mut tracks, candidates),
            None => {
                let spans = slow_times.into_iter().map(|it| it.start..it.end.saturating_add(1));
                let again = self
                    .context
                    .around(Observed::union(spans).stretches())
                    .fold(self.columns(), |it, rows| add(it, self.candidates(rows)));
                Merge::merge(&mut tracks, again.finish()?);
            }
        }
        let (tape, slow) = (self.chosen.tape, tracks.values().map(Track::victims).sum());
        let everything = Scan::everything(&BLOCK, tape)?;
        let blindness = Blindness::read(&everything, tracks.keys().copied())?;
        let congestions = tracks.keys().flat_map(|disk| {
            let found = congestion::find(*disk, &tracks, &self.bins, baseline, tape).into_iter();
            found.filter(|it| !blindness.hides(*disk, it.span()))
        });
        let congestions = congestion::explain(congestions.collect(), &everything, baseline)?;
        let episodes =
            tracks.into_iter().flat_map(|(disk, track)| episodes::find(disk, track)).collect();
        let standing_out =
            layers::join(self.explain(episodes, &everything, &blindness, baseline)?, tape);
        let on_disks = chain::on_disks(standing_out, congestions);
        let has_times = !tape.lacks(MissingField::DeviceTime);
        let stalls = Stalls { slow, slower_ns: self.slower_ns, has_times, ..Stalls::default() };
        stalls.complete(on_disks, self.chosen, &self.context.filter.window)
    }

    fn columns(&self) -> Vec<&'static str> {
        self.chosen.with_filter_columns(COLUMNS.into())
    }

    /// `None` for a device's flush, which is in flight on behalf of callers that have rows of their
    /// own.
    #[inline(always)]
    fn is_quick(&self, io: &Io) -> Option<bool> {
        (!io.is_device_flush()).then(|| io.elapsed_ns() < self.slower_ns.unwrap_or(SLOW_FLOOR_NS))
    }

    fn candidates(&self, rows: Rows) -> Vec<(Io, bool)> {
        let read = rows.reader::<Io>();
        let candidates = rows.passing(|row| self.is_quick(&read(row)) == Some(false));
        let chosen = self.chosen.select(rows.only(&candidates));
        candidates.iter().map(|row| (read(*row), chosen.binary_search(row).is_ok())).collect()
    }

    fn explain(
        &self,
        mut episodes: Vec<Episode>,
        everything: &Scan,
        blindness: &Blindness,
        baseline: &LatencyBaseline,
    ) -> Result<Vec<layers::DiskStall>> {
        episodes.sort_by_key(|episode| episode.wait.start);
        let tasks = Tasks::read(everything.tape)?;
        let windows = Vec::from_iter(episodes.iter().map(|episode| {
            // A hang speaks for itself, and may last for most of the recording.
            let disk = (!matches!(episode.shape, Shape::Hung { .. })).then_some(episode.disk);
            Window { disks: Vec::from_iter(disk), span: episode.wait.clone(), ios: episode.ios }
        }));
        let verdicts = overlaps::judge_each(everything, &windows, |index, overlapping| {
            let episode = &episodes[index];

            // Completions beyond the context were never looked at.
            let outlasts_context = matches!(episode.shape, Shape::Hung { .. })
                && episode.wait.end > self.context.filter.window.end;
            let is_blind = blindness.hides(episode.disk, &episode.wait) || outlasts_context;
            Diagnosis::new(episode, overlapping, baseline, &tasks, is_blind).verdict()
        })?;
        let judged = episodes.into_iter().zip(verdicts);
        Ok(judged.filter_map(|(episode, verdict)| Some((episode, verdict?))).collect())
    }
}
