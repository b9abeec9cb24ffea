//! The kernel's own I/O counts for each disk, from /proc/diskstats.

use std::collections::HashMap;
use std::iter::Sum;

use anyhow::{Context, Result};

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Stats {
    /// Reads, writes, discards and device flushes that have ended.
    pub requests: u64,
    /// Sectors read and written.
    pub sectors: u64,
    pub in_flight: u64,
}

impl Sum for Stats {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |sum, one| Self {
            requests: sum.requests + one.requests,
            sectors: sum.sectors + one.sectors,
            in_flight: sum.in_flight + one.in_flight,
        })
    }
}

#[derive(Default)]
pub struct Snapshot(HashMap<String, Stats>);

impl Snapshot {
    pub fn take() -> Result<Self> {
        let disks = procfs::diskstats().context("cannot read /proc/diskstats")?;
        let entries = disks.into_iter().map(|disk| {
            let requests =
                disk.reads + disk.writes + disk.discards.unwrap_or(0) + disk.flushes.unwrap_or(0);
            let sectors = disk.sectors_read + disk.sectors_written;
            // The one name with a slash in it, cciss/c0d0, has a `!` in sysfs.
            (disk.name.replace('/', "!"), Stats { requests, sectors, in_flight: disk.in_progress })
        });
        Ok(Self(entries.collect()))
    }

    /// The sum over these disks. A disk that is absent from the snapshot counts as 0.
    pub fn of(&self, names: &[String]) -> Stats {
        names.iter().filter_map(|name| self.0.get(name).copied()).sum()
    }
}
