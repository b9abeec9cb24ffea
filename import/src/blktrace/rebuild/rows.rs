//! Turns a rebuilt request into a row of `block`.

use std::ops::Range;

use iotape_format::{Diagnostic, Life, LossCause, Op, Parts, State};

use super::Device;
use super::request::Request;
use crate::blktrace::entry::{Entry, Row};
use crate::flags::Flags;
use crate::tape::Kind;

pub struct Rows {
    /// What has not been handed over yet.
    pub entries: Vec<Entry>,
    /// The time of the latest event.
    pub reached_ns: i64,
    /// The number of requests that lack a start or an end which the capture should hold. Most
    /// kernels do not number the events that they drop, so these are the only sign.
    pub unpaired: u64,
}

impl Rows {
    pub fn new(start_ns: i64) -> Self {
        Self { entries: Vec::new(), reached_ns: start_ns, unpaired: 0 }
    }

    pub fn lose(&mut self, disk: usize, cause: LossCause, count: u64, span: Range<i64>) {
        self.entries.push(Entry::Loss { disk, cause, count, span });
    }

    pub fn diagnose(&mut self, name: Diagnostic) {
        self.entries.push(Entry::Diagnostic(name));
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum End {
    At(i64),
    /// The capture does not show completions, or lost this one.
    Unseen,
    /// The request was still in flight when the capture stopped, at this time.
    Never(i64),
}

impl Device {
    pub(super) fn write(&self, request: &Request, end: End, rows: &mut Rows) {
        if request.has_row {
            return;
        }
        let Request { op, flags, sector, bytes, bios, tid, requeues, error, is_split, .. } =
            *request;
        let state = match end {
            End::Never(_) => State::Unfinished,
            _ if self.is_partial(request) => State::Partial,
            _ => State::Done,
        };
        rows.entries.push(Entry::Row(Row {
            reached_ns: rows.reached_ns,
            kind: Kind { disk: self.place, op, flags, has_data: bytes > 0, state },
            parts: self.parts(request, end, state),
            time_ns: request.first_ns,
            sector,
            bytes,
            bios,
            tid,
            requeues,
            error,
            is_split,
        }));
    }

    /// Whether a request's start is missing. A stage that the capture lacks for every request is
    /// noted once in the manifest, and does not make rows `partial`.
    pub(super) fn is_partial(&self, Request { op, life, .. }: &Request) -> bool {
        match matches!(op, Op::DeviceFlush | Op::Passthrough) || !self.observed.queues {
            true => self.observed.issues && *op != Op::Flush && life.issued.is_none(),
            false => life.queued.is_none(),
        }
    }

    fn parts(&self, request: &Request, end: End, state: State) -> Parts {
        let Request { op, flags, life: seen, .. } = *request;
        let done = match end {
            End::At(time_ns) | End::Never(time_ns) => Some(time_ns),
            End::Unseen => None,
        };
        if self.observed.is_bio_based {
            return Parts::only_device(seen.queued, done);
        }
        let life = Life {
            inserted: seen.inserted.filter(|_| !request.was_inserted_unflushed),
            // Any placeholder will do for an unseen end, since the parts that depend on it are
            // cleared below.
            done: done.or(seen.data_done).or(seen.issued).unwrap_or(request.first_ns),
            data_done: seen.data_done.or(seen.issued.filter(|_| done.is_none())),
            asks_preflush: flags.contains(Flags::FLUSH),
            asks_fua: flags.contains(Flags::FUA),
            failed: request.error != 0,
            ..seen
        };
        let mut parts = Parts::from_life(&life, op, state);
        parts.g2i = seen.inserted.zip(seen.allocated).map(|(inserted, then)| inserted - then);
        // After Q, a write may have lost the flags that show whether it needed flushes.
        let may_flush = matches!(op, Op::Write | Op::Flush)
            && (seen.queued.is_none()
                || done.is_none() && flags.intersects(Flags::FLUSH | Flags::FUA));
        if may_flush {
            (parts.flush, parts.postflush) = (None, None);
        }
        if op != Op::Flush && done.or(seen.data_done).is_none() {
            parts.device = None;
        }
        // If D is not traced, a request that failed or is still in flight may have been issued, so
        // its time cannot be counted as queue time.
        if !self.observed.issues && !matches!(op, Op::Flush | Op::DeviceFlush | Op::Passthrough) {
            (parts.queue, parts.device) = (None, None);
            parts.flush = parts.flush.filter(|_| !life.asks_preflush);
        }
        parts
    }
}
