//! The reading side of the ring buffers, one for each CPU.
//!
//! libbpf's reader tells the kernel of its progress after every record, which bounces a cache line
//! between the two, and starves later rings while an early one stays busy. This reader does
//! neither.

use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};
use std::thread;

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;
use libbpf_rs::libbpf_sys::{BPF_RINGBUF_BUSY_BIT, BPF_RINGBUF_DISCARD_BIT, BPF_RINGBUF_HDR_SZ};
use libbpf_rs::{MapCore, MapFlags, MapHandle, MapType, OpenObject};
use memmap2::{MmapOptions, MmapRaw};
use nix::sys::epoll::{Epoll, EpollCreateFlags, EpollEvent, EpollFlags};
use nix::unistd::{SysconfVar, sysconf};

use super::{bytes_of, create_map, explain_failure, replace_map};

/// Beyond this many CPUs, the rings together get no larger by default.
const MAX_CPUS: u64 = 32;
const MAX_TOTAL: ByteSize = ByteSize::gib(2);
/// How many bytes are read between updates of the consumer position, which free that space.
const REPORT_BYTES: usize = 64 * 1024;
const RINGS_AT_ONCE: usize = 64;
/// An LRU map evicts early unless it has well over this many entries for each CPU.
const LRU_PER_CPU: u32 = 256;

#[derive(Clone, Copy)]
pub struct RingPlan {
    pub count: u32,
    /// The size of each ring: a power of two, and at least a page.
    pub bytes: u32,
}

impl RingPlan {
    pub fn for_block(total_bytes: Option<u64>) -> Result<Self> {
        Self::new(total_bytes, ByteSize::mib(8))
    }

    pub fn for_threads(total_bytes: Option<u64>) -> Result<Self> {
        Self::new(total_bytes, ByteSize::mib(4))
    }

    pub fn for_stacks(total_bytes: Option<u64>) -> Result<Self> {
        Self::new(total_bytes, ByteSize::mib(2))
    }

    fn new(total_bytes: Option<u64>, default_per_cpu: ByteSize) -> Result<Self> {
        let count = sysconf(SysconfVar::_NPROCESSORS_ONLN)?.unwrap_or(1) as u64;
        let total = total_bytes.unwrap_or(default_per_cpu.as_u64() * count.min(MAX_CPUS));
        ensure!(ByteSize(total) <= MAX_TOTAL, "--buffer may be at most {MAX_TOTAL}");
        let bytes = 1 << (total / count).max(procfs::page_size()).ilog2();
        Ok(Self { count: count as u32, bytes })
    }

    pub fn room_for_notes(self, wanted: u32) -> u32 {
        wanted.max(LRU_PER_CPU * self.count)
    }

    pub fn total_bytes(self) -> u64 {
        u64::from(self.count) * u64::from(self.bytes)
    }
}

/// A host may have more CPUs than the recorder may open files, so no ring keeps a descriptor. A
/// ring's memory mappings keep it alive, and keep it registered in `waker`.
pub struct Rings {
    rings: Vec<Ring>,
    /// The map of rings, by CPU, that the programs use.
    by_cpu: MapHandle,
    waker: Epoll,
}

impl Rings {
    /// `name` is that of the programs' own map.
    pub fn create(name: &str, plan: RingPlan) -> Result<Self> {
        // Linux 5.10 wants each ring to be as large as the inner map's template, `model`.
        let model = Ring::new_map(plan.bytes)?;
        let by_cpu = create_map(MapType::ArrayOfMaps, name, [4; 2], plan.count, Some(&model))?;
        let waker = Epoll::new(EpollCreateFlags::EPOLL_CLOEXEC)?;
        let add = |cpu: &u32| -> Result<Ring> {
            let map = Ring::new_map(plan.bytes)?;
            let fd = map.as_fd().as_raw_fd() as u32;
            by_cpu.update(bytes_of(cpu), bytes_of(&fd), MapFlags::ANY).map_err(explain_failure)?;
            waker.add(&map, EpollEvent::new(EpollFlags::EPOLLIN | EpollFlags::EPOLLET, 0))?;
            Ring::map(&map, plan.bytes).context("cannot map a ring buffer: lower --buffer")
        };
        let mut rings = Vec::new();
        // Each update waits milliseconds for an RCU grace period, so the updates run in parallel
        // threads, which share one wait.
        for cpus in Vec::from_iter(0..plan.count).chunks(RINGS_AT_ONCE) {
            thread::scope(|scope| -> Result<()> {
                for adding in Vec::from_iter(cpus.iter().map(|cpu| scope.spawn(|| add(cpu)))) {
                    rings.push(adding.join().expect("adding a ring does not panic")?);
                }
                Ok(())
            })?;
        }
        Ok(Self { rings, by_cpu, waker })
    }

    /// Puts the rings in the place of the object's map of the same name.
    pub fn give_to(&self, open: &mut OpenObject) -> Result<()> {
        replace_map(open, &self.by_cpu)
    }

    /// Signals each time that a ring asks to be drained.
    pub fn waker(&self) -> BorrowedFd<'_> {
        self.waker.0.as_fd()
    }

    /// Passes every record that has been committed so far to `take`.
    pub fn drain(&mut self, mut take: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        self.rings.iter_mut().try_for_each(|ring| ring.drain(&mut take))
    }
}

struct Ring {
    /// One page, which begins with how far the recorder has read.
    consumer: MmapRaw,
    /// One page, which begins with how far the kernel has written. Then the data twice over, so
    /// that a record which wraps round is still in one piece.
    producer: MmapRaw,
    page_bytes: usize,
    bytes: usize,
}

impl Ring {
    fn new_map(bytes: u32) -> Result<MapHandle> {
        create_map(MapType::RingBuf, "iotape_ring", [0; 2], bytes, None)
    }

    fn map(map: &MapHandle, bytes: u32) -> Result<Self> {
        let (page_bytes, bytes) = (procfs::page_size() as usize, bytes as usize);
        let consumer = MmapOptions::new().len(page_bytes).map_raw(&map.as_fd())?;
        let producer = MmapOptions::new()
            .offset(page_bytes as u64)
            .len(page_bytes + 2 * bytes)
            .map_raw_read_only(&map.as_fd())?;
        Ok(Self { consumer, producer, page_bytes, bytes })
    }

    fn drain(&mut self, take: &mut impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        // SAFETY: each mapping is page-aligned, begins with a word that the kernel treats as atomic,
        // and outlives these references.
        let (read, written) = unsafe {
            (
                &*self.consumer.as_ptr().cast::<AtomicUsize>(),
                &*self.producer.as_ptr().cast::<AtomicUsize>(),
            )
        };
        let end = written.load(Ordering::Acquire);
        let mut position = read.load(Ordering::Relaxed);
        let mut reported = position;
        while position != end {
            // SAFETY: the offset lies in the first copy of the data, on a record's aligned header.
            let (header, record) = unsafe {
                let header =
                    self.producer.as_ptr().add(self.page_bytes + (position & (self.bytes - 1)));
                (
                    (*header.cast::<AtomicU32>()).load(Ordering::Acquire),
                    header.add(BPF_RINGBUF_HDR_SZ as usize),
                )
            };
            if header & BPF_RINGBUF_BUSY_BIT != 0 {
                break;
            }
            let length = (header & !BPF_RINGBUF_DISCARD_BIT) as usize;
            if header & BPF_RINGBUF_DISCARD_BIT == 0 {
                // SAFETY: the record is whole, ends within the second copy at the latest, and the
                // kernel leaves it alone until `read` has passed it.
                take(unsafe { std::slice::from_raw_parts(record, length) })?;
            }
            position =
                position.wrapping_add((BPF_RINGBUF_HDR_SZ as usize + length).next_multiple_of(8));
            if position.wrapping_sub(reported) >= REPORT_BYTES {
                read.store(position, Ordering::Release);
                reported = position;
            }
        }
        read.store(position, Ordering::Release);
        Ok(())
    }
}
