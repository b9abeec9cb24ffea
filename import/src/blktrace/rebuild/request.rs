//! A bio, or the request that some have become.

use iotape_format::{Life, Op};

use crate::blktrace::event::{Action, Event};
use crate::flags::Flags;

/// Where the next event will look for it. A trace has no pointers to go by.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Place {
    /// Its first sector that has not completed. On a bio-based device, its end.
    Sector(u64),
    EmptyFlush,
    FlushCommand,
    Passthrough,
    /// Its data has completed, and its flush sequence has not.
    Sequence,
}

#[derive(Clone, Copy)]
pub struct Request {
    pub place: Place,
    pub op: Op,
    pub flags: Flags,
    pub sector: u64,
    pub bytes: u32,
    /// Sectors that have not completed.
    pub left: u32,
    /// The first stage seen.
    pub first_ns: i64,
    pub life: Life,
    /// The thread at Q.
    pub tid: Option<u32>,
    pub bios: Option<u32>,
    pub requeues: u32,
    pub error: u16,
    pub is_split: bool,
    /// The merge by which it has joined a neighbour.
    pub merge: Option<Action>,
    /// Old kernels insert a write before its preflush, so I does not mark that flush's end.
    pub was_inserted_unflushed: bool,
    /// It was written at its first issue, and has been requeued since.
    pub has_row: bool,
    /// A much later one like it has completed first, so its own end was probably dropped.
    pub is_stale: bool,
    /// It cannot end until the device completes a flush after this time.
    pub awaits_flush_since: Option<i64>,
}

impl Request {
    pub fn new(event: &Event, place: Place) -> Self {
        let is_queue = event.action == Action::Queue;
        let op = match place {
            Place::EmptyFlush => Op::Flush,
            Place::FlushCommand => Op::DeviceFlush,
            _ => event.flags.op(event.bytes > 0),
        };
        Self {
            place,
            op,
            flags: event.flags,
            sector: event.sector,
            bytes: event.bytes,
            left: event.sectors(),
            first_ns: event.time_ns,
            life: Life { queued: is_queue.then_some(event.time_ns), ..Life::default() },
            tid: is_queue.then_some(event.tid),
            bios: is_queue.then_some(1).or((op == Op::DeviceFlush).then_some(0)),
            requeues: 0,
            error: 0,
            is_split: false,
            merge: None,
            was_inserted_unflushed: false,
            has_row: false,
            is_stale: false,
            awaits_flush_since: (place == Place::EmptyFlush).then_some(event.time_ns),
        }
    }

    pub fn end(&self) -> u64 {
        self.sector.wrapping_add((self.bytes / 512).into())
    }

    pub fn is_issued(&self) -> bool {
        self.life.issued.is_some()
    }

    /// Since when it has waited for the event that ends it.
    pub fn due_since_ns(&self) -> i64 {
        self.life.issued.unwrap_or(self.first_ns)
    }

    /// It has no request yet, of its own or another's.
    pub fn is_bare(&self) -> bool {
        let Life { allocated, inserted, issued, .. } = self.life;
        self.merge.is_none() && allocated.or(inserted).or(issued).is_none()
    }

    /// Keeps the first `sectors` that are left, and returns the rest.
    pub fn split_off(&mut self, sectors: u32) -> Self {
        self.is_split = true;
        let (mut rest, left) = (*self, self.left - sectors);
        (self.left, self.bytes) = (sectors, self.bytes - left * 512);
        (rest.left, rest.bytes, rest.sector) = (left, left * 512, self.end());
        rest.place = Place::Sector(rest.sector);
        rest
    }

    /// Takes in the one that follows it on the disk. The request is its earliest bio's.
    pub fn append(&mut self, next: &Self) {
        if next.first_ns < self.first_ns {
            (self.first_ns, self.tid, self.flags) = (next.first_ns, next.tid, next.flags);
        }
        let earliest = |a: Option<i64>, b| a.into_iter().chain(b).min();
        self.life.queued = self.life.queued.zip(next.life.queued).map(|(a, b)| a.min(b));
        self.life.allocated = earliest(self.life.allocated, next.life.allocated);
        self.life.inserted = earliest(self.life.inserted, next.life.inserted);
        self.bios = self.bios.zip(next.bios).map(|(a, b)| a.saturating_add(b));
        self.requeues = self.requeues.saturating_add(next.requeues);
        self.is_split |= next.is_split;
        self.grow(next.left);
    }

    /// Takes in sectors whose bios were not seen.
    pub fn append_unseen(&mut self, sectors: u32) {
        // Discards far apart merge without a trace, but always into the earliest.
        if self.op != Op::Discard {
            self.life.queued = None;
        }
        self.bios = None;
        self.grow(sectors);
    }

    fn grow(&mut self, sectors: u32) {
        let sectors = sectors.min((u32::MAX - self.bytes) / 512);
        (self.left, self.bytes) = (self.left + sectors, self.bytes + sectors * 512);
    }
}
