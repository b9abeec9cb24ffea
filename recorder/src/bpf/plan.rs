//! Sizes the rings and the maps that grow with the host's CPUs.

use anyhow::{Result, ensure};
use bytesize::ByteSize;
use nix::unistd::{SysconfVar, sysconf};

/// Beyond this many CPUs, neighbours share a ring. A ring for each would be too small for a CPU
/// that takes a whole disk's interrupts.
const MAX_RINGS: u32 = 64;
const MAX_TOTAL: ByteSize = ByteSize::gib(2);
/// Each CPU may hold this many free entries of an LRU map back from the others.
const LRU_PER_CPU: u32 = 128;

#[derive(Clone, Copy)]
pub struct RingPlan {
    pub cpus: u32,
    /// 2 to this power of CPUs share a ring.
    pub shift: u32,
    pub count: u32,
    /// The size of each ring: a power of two, and at least a page.
    pub bytes: u32,
}

impl RingPlan {
    pub fn for_block(total_bytes: Option<u64>) -> Result<Self> {
        Self::new(total_bytes, ByteSize::mib(8), ByteSize::mib(64))
    }

    pub fn for_waits(total_bytes: Option<u64>) -> Result<Self> {
        Self::new(total_bytes, ByteSize::mib(4), ByteSize::mib(16))
    }

    pub fn for_threads(total_bytes: Option<u64>) -> Result<Self> {
        Self::new(total_bytes, ByteSize::mib(4), ByteSize::mib(128))
    }

    pub fn for_stacks(total_bytes: Option<u64>) -> Result<Self> {
        Self::new(total_bytes, ByteSize::mib(2), ByteSize::mib(64))
    }

    /// The default total is `per_cpu` for each CPU, up to `max_default`.
    fn new(total_bytes: Option<u64>, per_cpu: ByteSize, max_default: ByteSize) -> Result<Self> {
        let cpus = sysconf(SysconfVar::_NPROCESSORS_ONLN)?.unwrap_or(1) as u32;
        let total = total_bytes.unwrap_or((per_cpu * cpus).min(max_default).as_u64());
        ensure!(ByteSize(total) <= MAX_TOTAL, "--buffer may be at most {MAX_TOTAL}");
        let shift = cpus.div_ceil(MAX_RINGS).next_power_of_two().ilog2();
        let count = cpus.div_ceil(1 << shift);
        let bytes = 1 << (total / u64::from(count)).max(procfs::page_size()).ilog2();
        Ok(Self { cpus, shift, count, bytes })
    }

    /// The size of an LRU map that keeps `wanted` notes, and at the worst half of them.
    pub fn room_for_notes(self, wanted: u32) -> u32 {
        wanted.max(wanted / 2 + LRU_PER_CPU * self.cpus)
    }

    pub fn total_bytes(self) -> u64 {
        u64::from(self.count) * u64::from(self.bytes)
    }
}
