//! Gathers the requests that were in flight during each episode's wait, from only the row groups
//! that may hold them.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::Result;

use crate::merge::Merge;
use crate::query::Scan;
use crate::spans::SpanIndex;
use crate::tables::block::Io;
use crate::tape::{Name, Rows};

const COLUMNS: [&str; 16] = [
    "throttled",
    "sector",
    "rwbs",
    "file",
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

/// A time on some disks whose requests are wanted.
pub struct Window {
    pub disks: Vec<Name>,
    pub span: Range<i64>,
    /// About how many requests began in it.
    pub ios: u64,
}

/// Every request on the disks that was in flight at some time in `window`.
#[derive(Default)]
pub struct OverlappingIos {
    pub window: Range<i64>,
    pub ios: Vec<Io>,
}

impl OverlappingIos {
    fn during(window: &Window) -> Self {
        Self { window: window.span.clone(), ios: Vec::new() }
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

/// What `judge` makes of each window's index and its requests.
pub fn judge_each<T>(
    everything: &Scan,
    windows: &[Window],
    judge: impl Fn(usize, &OverlappingIos) -> T,
) -> Result<Vec<T>> {
    let mut results = Vec::new();
    while results.len() < windows.len() {
        let (rest, mut rows) = (&windows[results.len()..], 0);
        let fitting = rest.iter().take_while(|window| {
            rows += window.ios.min(MAX_OVERLAPPING as u64) + USUAL_DEPTH;
            rows <= ROWS_PER_SCAN
        });
        let batch = &rest[..fitting.count()];
        let mut gathered = gather(everything, batch)?;
        for (index, window) in batch.iter().enumerate() {
            let mut overlapping =
                gathered.remove(&index).unwrap_or_else(|| OverlappingIos::during(window));
            overlapping.shorten();
            results.push(judge(results.len(), &overlapping));
        }
    }
    Ok(results)
}

/// By the window's index.
fn gather(everything: &Scan, windows: &[Window]) -> Result<BTreeMap<usize, OverlappingIos>> {
    let spans = SpanIndex::new(windows.iter().map(|window| window.span.clone()));
    let add = |gathered: &mut BTreeMap<usize, OverlappingIos>, rows: Rows| {
        let read = rows.reader::<Io>();
        for &row in rows.selected {
            for index in spans.overlapping(read(row).time_ns..read(row).end_ns().saturating_add(1))
            {
                let (io, window) = (read(row), &windows[index]);
                if window.disks.contains(&io.disk) && io.state.shows_end() {
                    gathered
                        .entry(index)
                        .or_insert_with(|| OverlappingIos::during(window))
                        .add(&io);
                }
            }
        }
    };
    let read = windows.iter().filter(|window| !window.disks.is_empty()).map(|it| it.span.clone());
    everything.around(&Vec::from_iter(read)).fold(COLUMNS, add).finish()
}
