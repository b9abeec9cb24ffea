//! Counts each disk's requests, and sums up its slow ones, by when they began.

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::baseline::LatencyBaseline;
use super::grid::Grid;
use super::requests::is_heavy;
use super::slow::Slow;
use super::spans::hull;
use crate::load::{BlockScan, Fold, Io, Name, RowState};

/// Shared among the disks, though each may have the fewest.
const MAX_BINS: u64 = 1 << 19;
const MIN_BINS: u64 = 1 << 10;

pub struct Timeline<'a> {
    baseline: &'a LatencyBaseline,
    /// Its filters choose the victims.
    chosen: &'a BlockScan<'a>,
    grid: Grid,
    bins: FxHashMap<(Name, usize), Bin>,
    unfinished: FxHashMap<Name, Slow>,
}

pub struct Bin {
    /// Finished requests.
    pub ios: u64,
    pub has_heavy: bool,
    /// From the first one's start to the last one's end.
    pub span: Range<i64>,
    /// The time and sector of its first request that was not slow: a sample of where I/O goes.
    pub sample: Option<(i64, u64)>,
    pub slow: Option<Box<Slow>>,
}

/// One disk's part of the timeline.
#[derive(Default)]
pub struct Track {
    /// Those that have requests, in order of time.
    pub bins: Vec<Bin>,
    /// The slow requests that never completed.
    pub unfinished: Option<Slow>,
}

impl Default for Bin {
    fn default() -> Self {
        let span = Range { start: i64::MAX, end: i64::MIN };
        Self { ios: 0, has_heavy: false, span, sample: None, slow: None }
    }
}

impl Bin {
    fn note_sample(&mut self, sample: (i64, u64)) {
        self.sample = Some(self.sample.map_or(sample, |first| first.min(sample)));
    }

    fn note_slow(&mut self, slow: Slow) {
        match &mut self.slow {
            Some(ours) => ours.merge(&slow),
            None => self.slow = Some(Box::new(slow)),
        }
    }

    fn merge(&mut self, other: Self) {
        self.ios += other.ios;
        self.has_heavy |= other.has_heavy;
        self.span = hull(&self.span, &other.span);
        other.sample.into_iter().for_each(|sample| self.note_sample(sample));
        other.slow.into_iter().for_each(|slow| self.note_slow(*slow));
    }
}

impl<'a> Timeline<'a> {
    pub fn new(baseline: &'a LatencyBaseline, chosen: &'a BlockScan, extent: Range<i64>) -> Self {
        let disks = chosen.tape.manifest().disks.len().max(1) as u64;
        let grid = Grid::new(extent, (MAX_BINS / disks).max(MIN_BINS));
        Self {
            baseline,
            chosen,
            grid,
            bins: FxHashMap::default(),
            unfinished: FxHashMap::default(),
        }
    }

    pub fn into_tracks(self) -> BTreeMap<Name, Track> {
        let mut bins: Vec<_> = self.bins.into_iter().collect();
        bins.sort_unstable_by_key(|((_, cell), _)| *cell);
        let mut tracks = BTreeMap::<_, Track>::new();
        for ((disk, _), bin) in bins {
            tracks.entry(disk).or_default().bins.push(bin);
        }
        for (disk, slow) in self.unfinished {
            tracks.entry(disk).or_default().unfinished = Some(slow);
        }
        tracks
    }

    fn note_unfinished(&mut self, disk: Name, slow: Slow) {
        self.unfinished.entry(disk).and_modify(|ours| ours.merge(&slow)).or_insert(slow);
    }

    fn summary_with(&mut self, io: &Io) -> Option<&mut Slow> {
        match io.is_unfinished() {
            true => self.unfinished.get_mut(&io.disk),
            false => self.bins.get_mut(&(io.disk, self.grid.cell(io.time_ns)))?.slow.as_deref_mut(),
        }
    }
}

impl Fold for Timeline<'_> {
    fn add(&mut self, ios: &[Io]) {
        let (baseline, grid) = (self.baseline, self.grid.clone());
        let place = |io: &Io| (io.disk, grid.cell(io.time_ns));
        let mut slow = Vec::new();
        for run in ios.chunk_by(|a, b| place(a) == place(b)) {
            let mut bin = Bin::default();
            // The device's flush command is in flight on behalf of callers that have rows of their
            // own.
            for io in run.iter().filter(|io| !io.is_device_flush()) {
                let is_slow = io.progress != RowState::Unknown && baseline.is_slow(io);
                if is_slow {
                    slow.push(*io);
                    let summary = Slow::from_io(io, baseline.normal_ns(io));
                    match io.is_unfinished() {
                        true => self.note_unfinished(io.disk, summary),
                        false => bin.note_slow(summary),
                    }
                }
                if !io.is_unfinished() {
                    bin.ios += 1;
                    bin.has_heavy |= is_heavy(io);
                    bin.span = hull(&bin.span, &(io.time_ns..io.end_ns()));
                    if let Some(sector) = io.sector.filter(|_| !is_slow) {
                        bin.note_sample((io.time_ns, sector));
                    }
                }
            }
            if bin.ios > 0 {
                self.bins.entry(place(&run[0])).or_default().merge(bin);
            }
        }
        self.chosen.filter.apply(&mut slow);
        for io in &slow {
            if let Some(summary) = self.summary_with(io) {
                summary.choose(io, baseline.normal_ns(io));
            }
        }
    }

    fn merge(&mut self, other: Self) {
        for (place, bin) in other.bins {
            self.bins.entry(place).or_default().merge(bin);
        }
        other.unfinished.into_iter().for_each(|(disk, slow)| self.note_unfinished(disk, slow));
    }
}
