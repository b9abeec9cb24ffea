//! The Rust side of bpf/block/wire.h.

use crate::bpf::wire::{plain, skeleton};

skeleton!("block");

pub use generated::types::{
    block_event as Event, bss as Variables, disk_choice as DiskChoice, disk_name as DiskName,
    event_flag as Flag, kernel_facts as KernelFacts, origin_note as Origin,
    plain_event as PlainEvent, sector_range as SectorRange, slot as Slot, tracepoint as Tracepoint,
};
pub use generated::{BlockSkel, BlockSkelBuilder, OpenBlockSkel};

plain!(Event, DiskChoice, DiskName, Origin, PlainEvent);

/// Flags in an event's `opf`.
pub const FUA: u32 = 1 << 17;
pub const PREFLUSH: u32 = 1 << 18;

impl From<PlainEvent> for Event {
    #[inline(always)]
    fn from(plain: PlainEvent) -> Self {
        let PlainEvent { queued, sector, comm, disk, cgroup, pid, tid, bytes, opf, .. } = plain;
        let time = |since: u32| if since == 0 { 0 } else { queued + u64::from(since) - 1 };
        Self {
            queued,
            sector,
            comm,
            disk,
            cgroup,
            pid,
            tid,
            bytes,
            opf,
            allocated: time(plain.allocated),
            inserted: time(plain.inserted),
            issued: time(plain.issued),
            done: time(plain.done),
            bios: 1,
            ..Self::default()
        }
    }
}

impl Event {
    pub fn has(&self, flag: Flag) -> bool {
        u32::from(self.flags) & flag.0 != 0
    }

    pub fn has_request(&self) -> bool {
        self.allocated | self.inserted | self.issued != 0
    }

    /// The time of the first stage that was seen, or `None` if only the completion was.
    pub fn began(&self) -> Option<u64> {
        [self.queued, self.issued, self.data_done].into_iter().find(|&time| time != 0)
    }
}
