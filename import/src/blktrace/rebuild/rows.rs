//! Turns a rebuilt request into a row of `block`.

use anyhow::Result;
use iotape_format::tables::Block;
use iotape_format::{Life, Op, Parts, State};

use super::Device;
use super::request::Request;
use crate::blktrace::notes::Comms;
use crate::flags::Flags;
use crate::tape::{Kind, Tape};

pub struct Rows<'a> {
    pub tape: Tape<'a>,
    pub comms: &'a Comms,
    /// The number of requests that lack a start or an end which the capture should hold. Most
    /// kernels do not number the events that they drop, so these are the only sign.
    pub unpaired: u64,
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
    pub(super) fn write(&self, request: &Request, end: End, rows: &mut Rows) -> Result<()> {
        if request.has_row {
            return Ok(());
        }
        let Request { op, flags, .. } = *request;
        let is_command = matches!(op, Op::DeviceFlush | Op::Passthrough);
        let state = match end {
            End::Never(_) => State::Unfinished,
            _ if self.is_partial(request) => State::Partial,
            _ => State::Done,
        };
        let kind = Kind { disk: self.place, op, flags, has_data: request.bytes > 0, state };
        let comm = request.tid.and_then(|tid| rows.comms.of(tid, request.first_ns));
        let row = rows.tape.begin_row(kind, comm, self.parts(request, end, state));
        rows.tape.push(Block {
            time_ns: request.first_ns,
            sector: request.sector.try_into().ok().filter(|_| !is_command && op != Op::Flush),
            bytes: Some(request.bytes.into()),
            bios: request.bios.map(Into::into),
            pid: request.tid.map(Into::into),
            tid: request.tid.map(Into::into),
            error: request.error.into(),
            split: request.is_split,
            requeues: request.requeues.into(),
            ..row
        })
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
