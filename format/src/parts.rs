//! Divides a request's life into queue, device and flush time. docs/block-layer.md has the rules.

use crate::{Op, State};

/// When a request passed each stage. `None` is a stage that was not seen.
#[derive(Clone, Copy, Debug, Default)]
pub struct Life {
    pub queued: Option<i64>,
    pub allocated: Option<i64>,
    pub inserted: Option<i64>,
    pub issued: Option<i64>,
    /// The first of the two completions of a write in a flush sequence.
    pub data_done: Option<i64>,
    /// When the request completed or, if it is unfinished, the current time.
    pub done: i64,
    pub asks_preflush: bool,
    pub asks_fua: bool,
    pub failed: bool,
    /// The request's data had completed before any of its events was seen.
    pub data_unseen: bool,
}

/// A request's latency, split into parts. `None` is a part that was not observed.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Parts {
    pub queue: Option<i64>,
    pub device: Option<i64>,
    pub flush: Option<i64>,
    pub q2g: Option<i64>,
    pub g2i: Option<i64>,
    pub postflush: Option<i64>,
}

impl Parts {
    /// Counts all the time as device time: for a bio on a bio-based device, and for a device's
    /// flush command.
    #[inline(always)]
    pub fn only_device(start: Option<i64>, end: Option<i64>) -> Self {
        let (device, none) = (between(start, end), Some(0));
        Self { queue: none, device, flush: none, postflush: none, ..Self::default() }
    }

    #[inline(always)]
    pub fn from_life(life: &Life, op: Op, state: State) -> Self {
        let Life { queued, allocated, inserted, issued, done, .. } = *life;
        if op == Op::DeviceFlush {
            return Self::only_device(issued, Some(done));
        }

        // A request that is still waiting, or was refused, has truly not reached its later stages.
        // Any other request that lacks a stage passed through it unseen.
        let cut_short =
            Some(done).filter(|_| queued.is_some() && (state == State::Unfinished || life.failed));
        let stages = Self {
            q2g: between(queued, allocated),
            g2i: between(allocated, inserted),
            ..Self::default()
        };
        let allocated = allocated.or(cut_short.filter(|_| inserted.or(issued).is_none()));
        if op == Op::Flush {
            let flush = between(allocated, Some(done));
            return Self {
                queue: between(queued, allocated),
                device: Some(0),
                flush,
                postflush: Some(0),
                ..stages
            };
        }

        let data_done = life.data_done.unwrap_or(done);
        let issued = issued.or(cut_short.map(|_| data_done));
        let in_sequence = life.data_done.is_some() || cut_short.is_some();
        let preflush = match queued {
            Some(_) if in_sequence && life.asks_preflush => between(allocated, inserted.or(issued)),
            None if in_sequence || life.asks_preflush || life.asks_fua => None,
            _ => Some(0),
        };
        let postflush = Some(done - data_done).filter(|_| !life.data_unseen);
        Self {
            queue: between(preflush, between(queued, issued)),
            device: between(issued, Some(data_done)),
            flush: preflush.zip(postflush).map(|(before, after)| before + after),
            postflush,
            ..stages
        }
    }

    /// Makes negative parts null, and returns whether there were any. The kernel's fast clock can
    /// step back a little while it is being adjusted.
    #[inline(always)]
    pub fn drop_negative(&mut self) -> bool {
        let parts = [
            &mut self.queue,
            &mut self.device,
            &mut self.flush,
            &mut self.q2g,
            &mut self.g2i,
            &mut self.postflush,
        ];
        parts
            .into_iter()
            .fold(false, |found, part| part.take_if(|time| *time < 0).is_some() | found)
    }
}

fn between(start: Option<i64>, end: Option<i64>) -> Option<i64> {
    Some(end? - start?)
}
