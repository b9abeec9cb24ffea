//! A bio, or a request that bios have merged into, while it is being rebuilt.

use iotape_format::{Life, Op};

use crate::blktrace::event::{Action, Event};
use crate::flags::Flags;

/// The key by which later events find a request, since a trace has no pointers to identify it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Place {
    /// The request's first sector that has not completed. On a bio-based device, the bio's end.
    Sector(u64),
    EmptyFlush,
    FlushCommand,
    Passthrough,
    /// A write whose data has completed, but whose flush sequence has not.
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
    /// The time of the first stage seen.
    pub first_ns: i64,
    pub life: Life,
    /// The thread at Q.
    pub tid: Option<u32>,
    pub bios: Option<u32>,
    pub requeues: u32,
    pub error: u16,
    pub is_split: bool,
    /// The merge by which this bio has joined a neighbour.
    pub merge: Option<Action>,
    /// Old kernels insert a write before its preflush, so I does not mark that flush's end.
    pub was_inserted_unflushed: bool,
    /// The request's row was written at its first issue, and it has been requeued since.
    pub has_row: bool,
    /// A similar, much later request has completed first, so this one's completion was probably
    /// dropped.
    pub is_stale: bool,
    /// The request cannot end until the device completes a flush after this time.
    pub awaits_flush_since: Option<i64>,
}

impl Request {
    #[inline(always)]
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

    /// When the request began to wait for its completion: its issue, or else its first event.
    pub fn due_since_ns(&self) -> i64 {
        self.life.issued.unwrap_or(self.first_ns)
    }

    /// Whether this is a bio that has neither been given a request nor merged into one.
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

    /// Merges in `next`, which follows this request on the disk. The thread and flags are those of
    /// the earliest bio.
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

    /// Extends the request by sectors whose bios were not seen.
    pub fn append_unseen(&mut self, sectors: u32) {
        // Discards of distant ranges merge without any event, but always into the earliest one.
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
