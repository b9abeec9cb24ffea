//! An interval that has ended, but has not yet been sent to the output.

use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use anyhow::{Result, bail};
use iotape_format::{Entry, IntervalMeta, Manifest, manifest};

use crate::lookup_rows::LookupRows;
use crate::loss::{Losses, Reason};

pub struct PendingInterval {
    pub interval: IntervalMeta,
    pub segments: Vec<Entry>,
    pub named: LookupRows,
    /// Segments that other threads are still making. The interval waits for them while draining
    /// goes on.
    pub late: Vec<Receiver<Result<DeferredSegments>>>,
    pub losses: Losses,
}

/// The part of an interval that another thread makes.
#[derive(Default)]
pub struct DeferredSegments {
    pub segments: Vec<Entry>,
    pub named: LookupRows,
    /// Rows that went missing at some time in the interval.
    pub lost: Vec<(Reason, u64)>,
    /// Entries for the manifest.
    pub sources: Vec<(&'static str, manifest::Source)>,
}

impl PendingInterval {
    pub fn new(interval: IntervalMeta, losses: Losses) -> Self {
        let (segments, named, late) = Default::default();
        Self { interval, segments, named, late, losses }
    }

    pub fn bytes(&self) -> u64 {
        self.segments.iter().map(|segment| segment.bytes.len() as u64).sum()
    }

    /// Collects the deferred segments, waiting up to `longest` for each. Returns whether all have
    /// arrived.
    pub fn complete(
        &mut self,
        longest: Duration,
        totals: &mut Losses,
        manifest: &mut Manifest,
    ) -> Result<bool> {
        while let Some(next) = self.late.last() {
            let late = match next.recv_timeout(longest) {
                Ok(late) => late?,
                Err(RecvTimeoutError::Timeout) => return Ok(false),
                Err(RecvTimeoutError::Disconnected) => bail!("a thread of the recorder has failed"),
            };
            self.late.pop();
            self.segments.extend(late.segments);
            self.named.merge(late.named);
            for (reason, count) in late.lost.into_iter().filter(|(_, count)| *count > 0) {
                totals.count(reason.cause, count);
                self.losses.add(reason, self.interval.span, count);
            }
            manifest.sources.extend(late.sources.into_iter().map(|(name, it)| (name.into(), it)));
        }
        Ok(true)
    }

    pub fn into_segments(self) -> Result<Vec<Entry>> {
        // The loss segment is written first, so that a kill never leaves rows without the record of
        // their gaps.
        let mut segments = vec![self.losses.into_segment(self.interval)?];
        segments.extend(self.named.segments(self.interval)?);
        segments.extend(self.segments);
        Ok(segments)
    }
}
