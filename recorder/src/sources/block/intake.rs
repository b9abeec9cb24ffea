//! The path from a ring's record to a row, which every request takes.

use std::collections::HashMap;

use anyhow::Result;

use super::context::Context;
use super::segment::BlockSegment;
use super::wire::{Event, PlainEvent};
use crate::bpf::from_bytes;
use crate::bpf::wire::Tally;

/// One drain of the rings.
pub struct Intake<'a> {
    segment: &'a mut BlockSegment,
    context: &'a mut Context,
    room_bytes: u64,
    pub rows: u64,
    pub slowest_ns: u64,
    /// The events that the segment had no room for, by disk and by op and flags.
    pub dropped: HashMap<(u32, u32), Tally>,
}

impl<'a> Intake<'a> {
    pub fn new(segment: &'a mut BlockSegment, context: &'a mut Context, room_bytes: u64) -> Self {
        Self { segment, context, room_bytes, rows: 0, slowest_ns: 0, dropped: HashMap::new() }
    }

    /// A record is a `PlainEvent` or a full `Event`, as its length tells.
    #[inline]
    pub fn take(&mut self, record: &[u8]) -> Result<()> {
        // Both calls are inlined, so that for a plain event the compiler removes most of the
        // branches.
        if record.len() == size_of::<PlainEvent>() {
            self.take_event(&from_bytes::<PlainEvent>(record).into())
        } else {
            self.take_event(&from_bytes(record))
        }
    }

    #[inline(always)]
    fn take_event(&mut self, event: &Event) -> Result<()> {
        let total_ns = event.done.saturating_sub(event.began().unwrap_or(event.done));
        self.slowest_ns = self.slowest_ns.max(total_ns);
        if self.segment.bytes() >= self.room_bytes {
            let tally = self.dropped.entry((event.disk, event.opf)).or_default();
            tally.events += 1;
            tally.sectors += u64::from(event.bytes >> 9);
            return Ok(());
        }
        self.rows += 1;
        self.segment.push(event, true, self.context)
    }
}
