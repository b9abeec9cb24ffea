//! Gathers the requests that were in flight during each episode's wait, from only the row groups
//! that may hold them.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::episodes::{Episode, Shape};
use crate::merge::Merge;
use crate::query::Scan;
use crate::tables::block::Io;
use crate::tape::{Name, RowState, Rows};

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
const MAX_OVERLAPPING: usize = 1 << 15;

/// Episodes share a scan until they have about this many rows.
const ROWS_PER_SCAN: u64 = 1 << 18;

/// Allows for the requests that were already in flight when a wait began.
const USUAL_DEPTH: u64 = 32;

/// Every request on the disk that was in flight at some time in `window`.
#[derive(Default)]
pub struct OverlappingIos {
    pub window: Range<i64>,
    pub ios: Vec<Io>,
}

impl OverlappingIos {
    fn during(episode: &Episode) -> Self {
        Self { window: episode.wait.clone(), ios: Vec::new() }
    }

    fn add(&mut self, io: &Io) {
        if io.time_ns < self.window.end && io.end_ns() >= self.window.start {
            self.ios.push(*io);
            if self.ios.len() >= 2 * MAX_OVERLAPPING {
                self.shorten();
            }
        }
    }

    fn shorten(&mut self) {
        if self.ios.len() > MAX_OVERLAPPING {
            let first_left_out =
                self.ios.select_nth_unstable_by_key(MAX_OVERLAPPING, |io| io.time_ns);
            self.window.end = self.window.end.min(first_left_out.1.time_ns);
        }
        self.ios.retain(|io| io.time_ns < self.window.end);
    }
}

impl Merge for OverlappingIos {
    fn merge(&mut self, other: Self) {
        // An empty window is that of the default, which has no rows yet.
        let end_ns = if self.window == (0..0) {
            other.window.end
        } else {
            self.window.end.min(other.window.end)
        };
        self.window = other.window.start..end_ns;
        other.ios.iter().for_each(|io| self.add(io));
    }
}

/// What `judge` makes of each episode and its overlapping requests. The episodes come in order of their waits.
pub fn judge_each<T>(
    everything: &Scan,
    episodes: &[Episode],
    judge: impl Fn(&Episode, &OverlappingIos) -> T,
) -> Result<Vec<T>> {
    let (mut results, mut rest) = (Vec::new(), episodes);
    while !rest.is_empty() {
        let mut rows = 0;
        let fitting = rest.iter().take_while(|episode| {
            rows += episode.ios.min(MAX_OVERLAPPING as u64) + USUAL_DEPTH;
            rows <= ROWS_PER_SCAN
        });
        let batch;
        (batch, rest) = rest.split_at(fitting.count());
        let mut gathered = gather(everything, batch)?;
        for (index, episode) in batch.iter().enumerate() {
            let mut overlapping =
                gathered.remove(&index).unwrap_or_else(|| OverlappingIos::during(episode));
            overlapping.shorten();
            results.push(judge(episode, &overlapping));
        }
    }
    Ok(results)
}

/// By the episode's index.
fn gather(everything: &Scan, episodes: &[Episode]) -> Result<BTreeMap<usize, OverlappingIos>> {
    // Each disk's waits, which do not overlap. A hang speaks for itself, and may last for most of
    // the recording.
    let mut waits = FxHashMap::<Name, Vec<(Range<i64>, usize)>>::default();
    for (index, episode) in episodes.iter().enumerate() {
        if !matches!(episode.shape, Shape::Hung { .. }) {
            waits.entry(episode.disk).or_default().push((episode.wait.clone(), index));
        }
    }
    let add = |gathered: &mut BTreeMap<usize, OverlappingIos>, rows: Rows| {
        rows.for_each(|io: &Io| {
            let Some(waits) = waits.get(&io.disk).filter(|_| io.state != RowState::Unknown) else {
                return;
            };
            let later = &waits[waits.partition_point(|(wait, _)| wait.end <= io.time_ns)..];
            for (_, index) in later.iter().take_while(|(wait, _)| wait.start <= io.end_ns()) {
                gathered
                    .entry(*index)
                    .or_insert_with(|| OverlappingIos::during(&episodes[*index]))
                    .add(io);
            }
        });
    };
    let spans = Vec::from_iter(waits.values().flatten().map(|(wait, _)| wait.clone()));
    everything.around(&spans).fold(COLUMNS, add).finish()
}
