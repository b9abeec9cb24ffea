//! The path from a ring's record to a row, which every request takes.

use std::collections::HashMap;
use std::sync::Mutex;
use std::{mem, thread};

use anyhow::Result;
use iotape_format::tables::BLOCK;

use super::context::{Context, SharedContext};
use super::segment::BlockSegment;
use super::wire::{Event, PlainEvent};
use crate::bpf::wire::Tally;
use crate::bpf::{Rings, from_bytes};
use crate::interval::PendingInterval;

/// A drain takes another thread for each this much that waits, which is some milliseconds of work.
const BYTES_PER_THREAD: usize = 4 << 20;
const MAX_THREADS: usize = 8;

/// The open segment of `block`, in one part for each thread that has drained into it.
pub struct Intake {
    parts: Vec<BlockSegment>,
    max_threads: usize,
    trigger_ns: u64,
}

/// What one thread took in one drain.
#[derive(Default)]
pub struct Taken {
    pub rows: u64,
    /// When the latest request began that took as long as the trigger allows, on the kernel's clock.
    pub latest_slow: Option<u64>,
    /// The events that the segment had no room for, by disk and by op and flags.
    pub dropped: HashMap<(u32, u32), Tally>,
}

/// Aligned, so that no two threads write to one cache line.
#[repr(align(128))]
struct Taker {
    segment: BlockSegment,
    room_bytes: u64,
    trigger_ns: u64,
    taken: Taken,
}

impl Intake {
    pub fn new(context: &Context, trigger_ns: u64) -> Result<Self> {
        let max_threads = thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
        Ok(Self { parts: vec![BlockSegment::new(&BLOCK, context)?], max_threads, trigger_ns })
    }

    pub fn drain(
        &mut self,
        rings: &mut Rings,
        context: &mut Context,
        room_bytes: u64,
    ) -> Result<Vec<Taken>> {
        let busy_rings = rings.waiting_bytes().filter(|bytes| *bytes > 0).count();
        let wanted = rings.waiting_bytes().sum::<usize>().div_ceil(BYTES_PER_THREAD);
        let threads = wanted.min(busy_rings).clamp(1, self.max_threads);
        while self.parts.len() < threads {
            self.parts.push(BlockSegment::new(&BLOCK, context)?);
        }
        let share_bytes = room_bytes.saturating_sub(self.bytes()) / threads as u64;
        let mut takers = Vec::from_iter(self.parts.drain(..threads).map(|segment| Taker {
            room_bytes: segment.bytes() + share_bytes,
            segment,
            trigger_ns: self.trigger_ns,
            taken: Taken::default(),
        }));
        let shared = Mutex::new(&mut *context);
        rings.drain_into(&mut takers, |taker, record| taker.take(record, &shared))?;
        let (mut parts, taken): (Vec<_>, _) =
            takers.into_iter().map(|it| (it.segment, it.taken)).unzip();
        parts.iter_mut().for_each(|part| part.report_counts(context));
        self.parts.splice(..0, parts);
        Ok(taken)
    }

    pub fn push_unfinished(&mut self, events: &[Event], context: &mut Context) -> Result<()> {
        self.parts[0].push_unfinished(events, context)
    }

    pub fn bytes(&self) -> u64 {
        self.parts.iter().map(BlockSegment::bytes).sum()
    }

    pub fn pids(&self) -> impl Iterator<Item = &u32> {
        self.parts.iter().flat_map(BlockSegment::pids)
    }

    /// Closes the segment, and opens the next.
    pub fn close(&mut self, closing: &mut PendingInterval, context: &Context) -> Result<()> {
        let first = mem::replace(&mut self.parts[0], BlockSegment::new(&BLOCK, context)?);
        first.finish(self.parts.drain(1..), closing, context)
    }
}

impl Taker {
    /// A record is a `PlainEvent` or a full `Event`, as its length tells.
    #[inline]
    fn take(&mut self, record: &[u8], context: &SharedContext<'_>) -> Result<()> {
        // Both calls are inlined, so that for a plain event the compiler removes most of the
        // branches.
        if record.len() == size_of::<PlainEvent>() {
            self.take_event(&from_bytes::<PlainEvent>(record).into(), context)
        } else {
            self.take_event(&from_bytes(record), context)
        }
    }

    #[inline(always)]
    fn take_event(&mut self, event: &Event, context: &SharedContext<'_>) -> Result<()> {
        let began = event.began().unwrap_or(event.done);
        if event.done.saturating_sub(began) >= self.trigger_ns {
            self.taken.latest_slow = self.taken.latest_slow.max(Some(began));
        }
        if self.segment.bytes() >= self.room_bytes {
            let tally = self.taken.dropped.entry((event.disk, event.opf)).or_default();
            tally.events += 1;
            tally.sectors += u64::from(event.bytes >> 9);
            return Ok(());
        }
        self.taken.rows += 1;
        self.segment.push(event, true, context)
    }
}
