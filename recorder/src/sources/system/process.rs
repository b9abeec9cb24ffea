//! Reads one process's files in /proc.

use std::path::Path;

use iotape_format::tables::Process;
use nix::time::{ClockId, clock_gettime};
use procfs::process::Stat;

use super::reading::{ProcessReading, names_in};
use crate::clock::{Clock, nanos};
use crate::host::proc::parsed;

/// Where descriptors can be counted only by listing them, at most this many are listed for each
/// reading, on average.
const LISTED_EACH_READING: usize = 64;

pub fn stat(folder: &Path) -> Option<Stat> {
    parsed(folder.join("stat"))
}

/// Puts a process's figures into the recording's units.
pub struct Units {
    boot_ns: i64,
    tick_ns: i64,
    page_bytes: i64,
}

impl Units {
    pub fn new(clock: Clock) -> nix::Result<Self> {
        Ok(Self {
            boot_ns: clock.now() - nanos(clock_gettime(ClockId::CLOCK_BOOTTIME)?.into()),
            tick_ns: 1_000_000_000 / procfs::ticks_per_second() as i64,
            page_bytes: procfs::page_size() as i64,
        })
    }

    pub fn reading(&self, stat: Stat) -> ProcessReading {
        let ns = |ticks: u64| (ticks as i64).saturating_mul(self.tick_ns);
        let row = Process {
            pid: stat.pid.into(),
            started_ns: self.boot_ns.saturating_add(ns(stat.starttime)),
            user_ns: ns(stat.utime),
            system_ns: ns(stat.stime),
            major_faults: stat.majflt as i64,
            threads: stat.num_threads,
            resident_bytes: (stat.rss as i64).saturating_mul(self.page_bytes),
            ..Process::default()
        };
        ProcessReading { row, comm: stat.comm, state: stat.state.into(), cgroup: None }
    }
}

#[derive(Default)]
pub struct Descriptors {
    /// How many readings to skip, to spread the cost of the last listing.
    resting: usize,
}

impl Descriptors {
    /// Counts a process's open descriptors. From Linux 6.2 the folder's size is the count.
    pub fn count(&mut self, process: &Path) -> Option<i64> {
        let folder = process.join("fd");
        if let size @ 1.. = folder.metadata().ok()?.len() {
            return Some(size as i64);
        }
        if self.resting > 0 {
            self.resting -= 1;
            return None;
        }
        // A folder that cannot be read gives `None`, not 0.
        folder.read_dir().ok()?;
        let count = names_in(&folder).count();
        self.resting = count / LISTED_EACH_READING;
        Some(count as i64)
    }
}
