//! Perf events that write records, to one ring for each CPU.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::slice;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result, bail};
use memmap2::{MmapOptions, MmapRaw};
use nix::errno::Errno;
use perf_event_open_sys::bindings::{perf_event_attr, perf_event_mmap_page};
use perf_event_open_sys::ioctls;

use super::{Event, Fields, OpenError, Targets};

/// Without privilege, rings shrink as far as this to fit the limit on locked memory.
const MIN_SHRUNK: usize = 64 << 10;
const HEADER_BYTES: usize = 8;

pub struct Record<'a> {
    /// A `PERF_RECORD_*`.
    pub kind: u32,
    pub misc: u32,
    pub body: &'a [u8],
}

pub struct Stream {
    events: Vec<Event>,
    rings: Vec<Ring>,
}

impl Stream {
    pub fn open(
        attributes: perf_event_attr,
        targets: &Targets,
        ring_bytes: usize,
    ) -> Result<Self, OpenError> {
        Self::of(vec![Event::sampling(attributes, targets)?], ring_bytes).map_err(OpenError::Other)
    }

    /// The events share the rings.
    pub fn of(events: Vec<Event>, ring_bytes: usize) -> Result<Self> {
        Ok(Self { rings: attach_rings(&events, ring_bytes)?, events })
    }

    pub fn enable(&self) -> Result<()> {
        self.events.iter().try_for_each(Event::enable)
    }

    pub fn disable(&self) -> Result<()> {
        self.events.iter().try_for_each(Event::disable)
    }

    pub fn fds(&self) -> Vec<BorrowedFd<'_>> {
        self.rings.iter().map(|ring| ring.owner.as_fd()).collect()
    }

    pub fn drain(&mut self, mut take: impl FnMut(Record)) {
        self.rings.iter_mut().for_each(|ring| ring.drain(&mut take));
    }

    /// All the records lost so far, if the kernel counts them. A ring reports its loss only with
    /// the next record that fits.
    pub fn lost(&self) -> Result<Option<u64>> {
        let lost = |mut file: &File| {
            let mut words = [[0; 8]; 2];
            file.read_exact(words.as_flattened_mut()).context("cannot read a perf event")?;
            Ok(u64::from_ne_bytes(words[1]))
        };
        let files = self.events.iter().flat_map(|event| &event.files);
        self.events
            .iter()
            .all(|event| event.counts_loss)
            .then(|| files.map(|(_, file)| lost(file)).sum())
            .transpose()
    }

    /// Whether some ring had no room for a record of this size, and has had no record since.
    pub fn was_left_full(&self, record_bytes: usize) -> bool {
        self.rings.iter().any(|ring| ring.last_free <= record_bytes)
    }
}

fn attach_rings(events: &[Event], mut bytes: usize) -> Result<Vec<Ring>> {
    let mut owners = BTreeMap::new();
    let mut sharers = Vec::new();
    for (cpu, file) in events.iter().flat_map(|event| &event.files) {
        match owners.entry(cpu) {
            Entry::Vacant(entry) => _ = entry.insert(file),
            Entry::Occupied(owner) => sharers.push((file, *owner.get())),
        }
    }
    let rings = loop {
        let map = |owner: &&File| Ring::map(owner, bytes);
        match owners.values().map(map).collect::<io::Result<Vec<_>>>() {
            Err(error) if error.raw_os_error() == Some(libc::EPERM) && bytes > MIN_SHRUNK => {
                bytes /= 2
            }
            Err(error) if error.raw_os_error() == Some(libc::EPERM) => {
                bail!("perf's ring buffers exceed the limit on locked memory: raise `ulimit -l`")
            }
            rings => break rings.context("cannot map perf's ring buffers: lower --buffer")?,
        }
    };
    for (file, owner) in sharers {
        // SAFETY: the request takes a descriptor, and both are open.
        Errno::result(unsafe { ioctls::SET_OUTPUT(file.as_raw_fd(), owner.as_raw_fd()) })
            .context("cannot share a perf ring buffer")?;
    }
    Ok(rings)
}

struct Ring {
    /// The event's file that it was mapped from.
    owner: File,
    /// A page of control fields, and then `bytes` of records.
    map: MmapRaw,
    bytes: usize,
    /// The ring's free space at the last drain that found any record.
    last_free: usize,
}

impl Ring {
    fn map(file: &File, bytes: usize) -> io::Result<Self> {
        let page = procfs::page_size() as usize;
        let bytes = 1 << bytes.max(page).ilog2();
        let map = MmapOptions::new().len(page + bytes).map_raw(file)?;
        Ok(Self { owner: file.try_clone()?, map, bytes, last_free: bytes })
    }

    fn drain(&mut self, take: &mut impl FnMut(Record)) {
        let control = self.map.as_mut_ptr().cast::<perf_event_mmap_page>();
        // SAFETY: the map begins with this page, and the kernel accesses both fields atomically.
        let [head, tail] = unsafe {
            [&raw mut (*control).data_head, &raw mut (*control).data_tail]
                .map(|at| AtomicU64::from_ptr(at))
        };
        let (end, mut at) = (head.load(Ordering::Acquire), tail.load(Ordering::Relaxed));
        if at < end {
            self.last_free = self.bytes.saturating_sub((end - at) as usize);
        }
        let mut joined = Vec::new();
        while at < end {
            // Records are aligned, so a header never wraps.
            let mut header = Fields(self.unread(at, HEADER_BYTES));
            let (kind, rest) = (header.u32().unwrap_or(0), header.u32().unwrap_or(0));
            let size = (rest as usize >> 16).max(HEADER_BYTES);
            let mut record = self.unread(at, size);
            if record.len() < size {
                joined.clear();
                joined.extend(record);
                joined.extend(self.unread(0, size - record.len()));
                record = &joined;
            }
            take(Record { kind, misc: rest & 0xffff, body: &record[HEADER_BYTES..] });
            at += size as u64;
        }
        tail.store(end, Ordering::Release);
    }

    /// Up to `count` bytes between the tail and the head, as far as they go before they wrap.
    fn unread(&self, at: u64, count: usize) -> &[u8] {
        let start = at as usize % self.bytes;
        let offset = self.map.len() - self.bytes + start;
        // SAFETY: this lies within the map, and the kernel leaves it alone until the tail moves.
        unsafe {
            slice::from_raw_parts(self.map.as_ptr().add(offset), count.min(self.bytes - start))
        }
    }
}
