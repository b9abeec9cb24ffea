//! The passes that find stalls. A view can run folds of its own in the same scans.

use std::collections::BTreeSet;
use std::ops::Range;

use anyhow::Result;
use iotape_format::MissingField;
use rustc_hash::FxHashMap;

use super::baseline::{BaselineBuilder, LatencyBaseline, SLOW_FLOOR_NS};
use super::diagnosis::Diagnosis;
use super::episodes::{self, Episode, Shape};
use super::spans::within;
use super::timeline::{Timeline, Track};
use super::{Stalls, layers, overlaps};
use crate::load::{BlockScan, Coverage, Filters, Fold, Io, Part};

/// How far beyond a time window to look, so that a window around a stall still shows it as one.
const MARGIN_NS: i64 = 10_000_000_000;

const NORM_COLUMNS: [&str; 4] = ["time_ns", "disk", "op", "bytes"];
const TIMELINE_COLUMNS: [&str; 3] = ["sector", "postflush_ns", "comm"];

pub struct StallDetector<'a> {
    /// Its filters choose the victims.
    chosen: &'a BlockScan<'a>,
    /// Every row in and around the time window.
    context: BlockScan<'a>,
    extent: Range<i64>,
    slower_ns: Option<u64>,
    /// With the quick requests dropped when recording, nothing shows what is normal.
    knows_normal: bool,
}

impl<'a> StallDetector<'a> {
    pub fn new(chosen: &'a BlockScan, slower_ns: Option<u64>) -> Result<Self> {
        let Range { start, end } = chosen.filter.window;
        let mut context = BlockScan::new(chosen.tape, &Filters::default())?;
        context.filter.window = start.saturating_sub(MARGIN_NS)..end.saturating_add(MARGIN_NS);
        let (whole, window) = (chosen.tape.extent(), &context.filter.window);
        let [start, end] = [window.start, window.end].map(|ns| ns.clamp(whole.start, whole.end));
        let kept_ns = chosen.tape.manifest().options.only_slower_ns.map(i64::unsigned_abs);
        let slower_ns = kept_ns.map(|ns| ns.max(slower_ns.unwrap_or(SLOW_FLOOR_NS))).or(slower_ns);
        Ok(Self { chosen, context, extent: start..end, slower_ns, knows_normal: kept_ns.is_none() })
    }

    /// The first pass. The caller's fold sees the chosen rows.
    pub fn learn_baseline<F: Fold>(
        &self,
        columns: &[&str],
        start: impl Fn() -> F + Sync,
    ) -> Result<(F, LatencyBaseline)> {
        let typical = || BaselineBuilder::new(self.chosen.tape.fullest_part(), self.extent.clone());
        let (theirs, typical) = self.scan(columns, start, typical)?;
        let unknown = self.slower_ns.filter(|_| !self.knows_normal).map(LatencyBaseline::unknown);
        Ok((theirs, unknown.unwrap_or_else(|| typical.into_norms(self.slower_ns))))
    }

    /// The second pass, and the reading of evidence.
    pub fn find<F: Fold>(
        &self,
        baseline: &LatencyBaseline,
        columns: &[&str],
        start: impl Fn() -> F + Sync,
    ) -> Result<(F, Stalls)> {
        let timeline = || Timeline::new(baseline, self.chosen, self.extent.clone());
        let (theirs, timeline) =
            self.scan(&[columns, &TIMELINE_COLUMNS].concat(), start, timeline)?;
        let (mut slow, mut episodes) = (0, Vec::new());
        for (disk, track) in timeline.into_tracks() {
            slow += chosen_slow(&track);
            episodes.extend(episodes::find(disk, track));
        }
        let mut rows = layers::join(self.explain(episodes, baseline)?, self.chosen.tape);
        rows.sort_by_key(|stall| (stall.start_ns, stall.disk, stall.cause));
        let has_times = !self.chosen.tape.lacks(MissingField::DeviceTime);
        Ok((theirs, Stalls { rows, slow, slower_ns: self.slower_ns, has_ios: true, has_times }))
    }

    fn explain(
        &self,
        mut episodes: Vec<Episode>,
        baseline: &LatencyBaseline,
    ) -> Result<Vec<layers::Sighting>> {
        episodes.sort_by_key(|episode| episode.wait.start);
        let everything = BlockScan::new(self.chosen.tape, &Filters::default())?;
        let coverage = Coverage::from_scan(&everything)?;
        let disks: BTreeSet<_> = episodes.iter().map(|episode| episode.disk).collect();
        let observed: FxHashMap<_, _> =
            disks.into_iter().map(|disk| (disk, coverage.observed(Some(disk)))).collect();
        let verdicts = overlaps::judge_each(&everything, &episodes, |episode, overlapping| {
            let gaps = observed[&episode.disk].gaps(&within(&episode.wait, &coverage.window));
            // Completions beyond the context were never looked at.
            let outlasts_context = matches!(episode.shape, Shape::Hung { .. })
                && episode.wait.end > self.context.filter.window.end;
            let is_blind = self.chosen.tape.was_filtered() || !gaps.is_empty() || outlasts_context;
            Diagnosis::new(episode, overlapping, baseline, is_blind).verdict()
        })?;
        let judged = episodes.into_iter().zip(verdicts);
        Ok(judged.filter_map(|(episode, verdict)| Some((episode, verdict?))).collect())
    }

    fn scan<F: Fold, G: Fold>(
        &self,
        columns: &[&str],
        theirs: impl Fn() -> F + Sync,
        ours: impl Fn() -> G + Sync,
    ) -> Result<(F, G)> {
        let filtered = self.chosen.filter.columns();
        let columns = [columns, &NORM_COLUMNS, Part::Total.columns(), &filtered].concat();
        let chosen = (!filtered.is_empty()).then_some(self.chosen);
        let start = || (Narrowed { fold: theirs(), chosen, kept: Vec::new() }, ours());
        let (narrowed, ours) = self.context.fold(&columns, start)?;
        Ok((narrowed.fold, ours))
    }
}

fn chosen_slow(track: &Track) -> u64 {
    let finished = track.bins.iter().filter_map(|bin| bin.slow.as_deref());
    finished.chain(&track.unfinished).map(|slow| slow.victims.total()).sum()
}

/// Passes on only the chosen rows, if any filter is set.
struct Narrowed<'a, F> {
    fold: F,
    chosen: Option<&'a BlockScan<'a>>,
    kept: Vec<Io>,
}

impl<F: Fold> Fold for Narrowed<'_, F> {
    fn add(&mut self, ios: &[Io]) {
        let Some(chosen) = self.chosen else { return self.fold.add(ios) };
        ios.clone_into(&mut self.kept);
        chosen.filter.apply(&mut self.kept);
        self.fold.add(&self.kept);
    }

    fn merge(&mut self, other: Self) {
        self.fold.merge(other.fold);
    }
}
