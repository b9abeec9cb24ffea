//! The reading side of the ring buffers.
//!
//! libbpf's reader tells the kernel of its progress after every record, which bounces a cache line
//! between the two, and starves later rings while an early one stays busy. This reader does
//! neither.

use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};
use std::thread;

use anyhow::{Context, Result};
use libbpf_rs::libbpf_sys::{BPF_RINGBUF_BUSY_BIT, BPF_RINGBUF_DISCARD_BIT, BPF_RINGBUF_HDR_SZ};
use libbpf_rs::{MapCore, MapFlags, MapHandle, MapType, OpenObject};
use memmap2::{MmapOptions, MmapRaw};
use nix::sys::epoll::{Epoll, EpollCreateFlags, EpollEvent, EpollFlags};

use super::{RingPlan, bytes_of, create_map, explain_failure, replace_map};

/// How many bytes are read between updates of the consumer position, which free that space.
const REPORT_BYTES: usize = 64 * 1024;
/// Another CPU wrote the records, and each one's header must be read to find the next.
const PREFETCH_BYTES: usize = 1024;

/// The recorder may open few files, so no ring keeps a descriptor. A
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
        // Each update waits milliseconds for an RCU grace period, so the updates run in parallel
        // threads, which share one wait.
        let rings = thread::scope(|scope| {
            let adding =
                Vec::from_iter((0..plan.count).map(|index| scope.spawn(move || add(&index))));
            let added =
                adding.into_iter().map(|it| it.join().expect("adding a ring does not panic"));
            added.collect::<Result<_>>()
        })?;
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

    /// The same with a thread for each of `takers`, the first being this one. Each ring goes to
    /// whichever is free.
    pub fn drain_into<T: Send>(
        &mut self,
        takers: &mut [T],
        take: impl Fn(&mut T, &[u8]) -> Result<()> + Sync,
    ) -> Result<()> {
        let rings = Mutex::new(self.rings.iter_mut());
        let next = || rings.lock().expect("taking a ring does not panic").next();
        let work = &|taker: &mut T| {
            std::iter::from_fn(next)
                .try_for_each(|ring| ring.drain(&mut |record| take(taker, record)))
        };
        let Some((own, others)) = takers.split_first_mut() else { return Ok(()) };
        thread::scope(|scope| {
            let others = Vec::from_iter(others.iter_mut().map(|it| scope.spawn(|| work(it))));
            work(own)?;
            others.into_iter().try_for_each(|it| it.join().expect("draining does not panic"))
        })
    }

    /// How much each ring holds that has yet to be drained.
    pub fn waiting_bytes(&self) -> impl Iterator<Item = usize> {
        self.rings.iter().map(Ring::positions).map(|(read, written)| {
            written.load(Ordering::Relaxed).wrapping_sub(read.load(Ordering::Relaxed))
        })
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

    /// How far the recorder has read, and the kernel has written.
    fn positions(&self) -> (&AtomicUsize, &AtomicUsize) {
        // SAFETY: each mapping is page-aligned, begins with a word that the kernel treats as atomic,
        // and outlives these references.
        unsafe { (&*self.consumer.as_ptr().cast(), &*self.producer.as_ptr().cast()) }
    }

    fn drain(&mut self, take: &mut impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let (read, written) = self.positions();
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
            prefetch(record.wrapping_add(PREFETCH_BYTES));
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

#[inline(always)]
fn prefetch(_address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: it is only a hint, and never faults.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch(_address.cast(), _MM_HINT_T0);
    }
}
