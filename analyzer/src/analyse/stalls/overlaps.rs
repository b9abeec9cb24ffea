//! Gathers the requests that were in flight during each episode's wait, from only the row groups
//! that may hold them.

use std::ops::Range;

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::episodes::{Episode, Shape};
use crate::load::{BlockScan, Fold, Io, Name, RowState};

const COLUMNS: [&str; 12] = [
    "time_ns",
    "disk",
    "op",
    "bytes",
    "state",
    "queue_ns",
    "device_ns",
    "flush_ns",
    "postflush_ns",
    "pid",
    "comm",
    "cgroup",
];

/// A busier wait is judged by its beginning.
const MAX_IN_SCENE: usize = 1 << 15;

/// Episodes share a scan until they have about this many rows.
const ROWS_PER_SCAN: u64 = 1 << 18;

/// Allows for the requests that were already in flight when a wait began.
const USUAL_DEPTH: u64 = 32;

/// Every request on the disk that was in flight at some time in `window`.
#[derive(Clone)]
pub struct OverlappingIos {
    pub window: Range<i64>,
    pub ios: Vec<Io>,
}

impl OverlappingIos {
    fn add(&mut self, io: &Io) {
        if io.time_ns < self.window.end && io.end_ns() >= self.window.start {
            self.ios.push(*io);
            if self.ios.len() >= 2 * MAX_IN_SCENE {
                self.shorten();
            }
        }
    }

    fn shorten(&mut self) {
        if self.ios.len() > MAX_IN_SCENE {
            let first_left_out = self.ios.select_nth_unstable_by_key(MAX_IN_SCENE, |io| io.time_ns);
            self.window.end = self.window.end.min(first_left_out.1.time_ns);
        }
        self.ios.retain(|io| io.time_ns < self.window.end);
    }
}

/// What `judge` makes of each episode's scene. The episodes come in order of their waits.
pub fn judge_each<T>(
    everything: &BlockScan,
    episodes: &[Episode],
    judge: impl Fn(&Episode, &OverlappingIos) -> T,
) -> Result<Vec<T>> {
    let (mut results, mut rest) = (Vec::new(), episodes);
    while !rest.is_empty() {
        let mut rows = 0;
        let fitting = rest.iter().take_while(|episode| {
            rows += episode.ios.min(MAX_IN_SCENE as u64) + USUAL_DEPTH;
            rows <= ROWS_PER_SCAN
        });
        let batch;
        (batch, rest) = rest.split_at(fitting.count());
        let waits: Vec<_> =
            needing_scenes(batch).map(|(_, episode)| episode.wait.clone()).collect();
        let gathered =
            everything.fold_during(&waits, &COLUMNS, || OverlapCollector::from_episodes(batch))?;
        for (episode, mut overlapping) in batch.iter().zip(gathered.scenes) {
            overlapping.shorten();
            results.push(judge(episode, &overlapping));
        }
    }
    Ok(results)
}

/// A hang speaks for itself, and may last for most of the recording.
fn needing_scenes(episodes: &[Episode]) -> impl Iterator<Item = (usize, &Episode)> {
    episodes.iter().enumerate().filter(|(_, episode)| !matches!(episode.shape, Shape::Hung { .. }))
}

struct OverlapCollector {
    scenes: Vec<OverlappingIos>,
    /// Each disk's waits, which do not overlap, with the index of their scene.
    waits: FxHashMap<Name, Vec<(Range<i64>, usize)>>,
}

impl OverlapCollector {
    fn from_episodes(episodes: &[Episode]) -> Self {
        let mut waits = FxHashMap::<_, Vec<_>>::default();
        for (index, episode) in needing_scenes(episodes) {
            waits.entry(episode.disk).or_default().push((episode.wait.clone(), index));
        }
        let empty =
            |episode: &Episode| OverlappingIos { window: episode.wait.clone(), ios: Vec::new() };
        Self { scenes: episodes.iter().map(empty).collect(), waits }
    }
}

impl Fold for OverlapCollector {
    fn add(&mut self, ios: &[Io]) {
        for run in ios.chunk_by(|a, b| a.disk == b.disk) {
            let Some(waits) = self.waits.get(&run[0].disk) else { continue };
            for io in run.iter().filter(|io| io.progress != RowState::Unknown) {
                let later = &waits[waits.partition_point(|(wait, _)| wait.end <= io.time_ns)..];
                for (_, index) in later.iter().take_while(|(wait, _)| wait.start <= io.end_ns()) {
                    self.scenes[*index].add(io);
                }
            }
        }
    }

    fn merge(&mut self, other: Self) {
        for (ours, theirs) in self.scenes.iter_mut().zip(other.scenes) {
            ours.window.end = ours.window.end.min(theirs.window.end);
            theirs.ios.iter().for_each(|io| ours.add(io));
        }
    }
}
