//! Works out what the device was doing during a wait.
//!
//! The time between two completions is charged to the request at the head of the line. On a disk
//! that serves one request at a time that is its true service time. On any disk, a long turn means
//! that requests were in flight and none completed.

use std::ops::Range;

use super::overlaps::OverlappingIos;
use super::requests::{is_flush, on_device};
use crate::spans::{length_ns, within};
use crate::tables::block::Io;

/// Completions on different CPUs can swap places, so in a turn at least `LONG_TURN_NS` long, the
/// head is the first to be issued among those that end it within `TOGETHER_NS`.
pub const LONG_TURN_NS: u64 = 5_000_000;
const TOGETHER_NS: i64 = 1_000_000;

pub struct HeadOfLineInterval<'a> {
    pub head: &'a Io,
    /// Within the scene's window.
    pub span: Range<i64>,
    /// Its whole length, as far as the scene shows it.
    pub whole_ns: u64,
}

impl HeadOfLineInterval<'_> {
    pub fn ns(&self) -> u64 {
        length_ns(&self.span)
    }
}

pub fn turns(overlapping: &OverlappingIos) -> Vec<HeadOfLineInterval<'_>> {
    // A flush's caller, or a request that is still queued, has not been on the device.
    let issued = overlapping.ios.iter().filter(|io| io.device_ns != Some(0));
    let mut stays: Vec<_> = issued.map(|io| (on_device(io), io)).collect();
    stays.sort_by_key(|(stay, io)| (stay.end, stay.start, io.op, io.bytes, io.pid, io.comm));
    let mut occupied_since = vec![i64::MAX; stays.len() + 1];
    for (index, (stay, _)) in stays.iter().enumerate().rev() {
        occupied_since[index] = occupied_since[index + 1].min(stay.start);
    }

    let (mut turns, mut previous_end) = (Vec::new(), overlapping.window.start);
    for (index, (stay, io)) in stays.iter().enumerate() {
        let whole = previous_end.max(occupied_since[index])..stay.end;
        previous_end = previous_end.max(stay.end);
        let mut head = *io;
        if length_ns(&whole) >= LONG_TURN_NS && !is_flush(io) {
            let soon = stay.end.saturating_add(TOGETHER_NS);
            let together = stays[index..].iter().take_while(|(other, _)| other.end <= soon);
            head = together.min_by_key(|(other, _)| other.start).map_or(head, |(_, io)| io);
        }
        let span = within(&whole, &overlapping.window);
        if !span.is_empty() {
            turns.push(HeadOfLineInterval { head, span, whole_ns: length_ns(&whole) });
        }
    }
    turns
}

/// The most requests that were at one time in the stage that `stage` gives.
pub fn peak_depth(overlapping: &OverlappingIos, stage: impl Fn(&Io) -> Range<i64>) -> u64 {
    let callers = overlapping.ios.iter().filter(|io| !io.is_device_flush());
    let spans =
        callers.map(|io| within(&stage(io), &overlapping.window)).filter(|span| !span.is_empty());
    let mut steps: Vec<_> = spans.flat_map(|span| [(span.start, 1i64), (span.end, -1)]).collect();
    steps.sort_unstable();
    let depths = steps.iter().scan(0, |depth, (_, step)| {
        *depth += step;
        Some(*depth)
    });
    depths.max().unwrap_or(0).unsigned_abs()
}
