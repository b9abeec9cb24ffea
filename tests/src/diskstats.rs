//! The kernel's own counts, which owe nothing to iotape.

use std::fs;
use std::ops::Sub;

/// One disk's line of /proc/diskstats. Subtract an earlier reading to get what happened since.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DiskStats {
    pub reads: u64,
    pub read_merges: u64,
    pub read_sectors: u64,
    /// Includes write-zeroes, and the empty flushes that callers send.
    pub writes: u64,
    pub write_merges: u64,
    pub write_sectors: u64,
    pub discards: u64,
    pub discard_merges: u64,
    pub discard_sectors: u64,
    /// The flush commands that the disk received.
    pub flushes: u64,
    /// A level and not a count: a difference keeps the later reading.
    pub in_flight: u64,
}

impl DiskStats {
    #[track_caller]
    pub(crate) fn read(disk: &str) -> Self {
        let table = fs::read_to_string("/proc/diskstats").expect("read /proc/diskstats");
        let Some(line) = table.lines().find(|line| line.split_whitespace().nth(2) == Some(disk))
        else {
            panic!("/proc/diskstats has no disk named {disk}");
        };
        let counter = |field: &str| field.parse().expect("a number in /proc/diskstats");
        let counters: Vec<u64> = line.split_whitespace().skip(3).map(counter).collect();
        Self {
            reads: counters[0],
            read_merges: counters[1],
            read_sectors: counters[2],
            writes: counters[4],
            write_merges: counters[5],
            write_sectors: counters[6],
            in_flight: counters[8],
            discards: counters[11],
            discard_merges: counters[12],
            discard_sectors: counters[13],
            flushes: counters[15],
        }
    }

    pub fn requests(&self) -> u64 {
        self.reads + self.writes + self.discards + self.flushes
    }

    pub fn merges(&self) -> u64 {
        self.read_merges + self.write_merges + self.discard_merges
    }

    pub fn sectors(&self) -> u64 {
        self.read_sectors + self.write_sectors + self.discard_sectors
    }
}

impl Sub for DiskStats {
    type Output = Self;

    fn sub(self, earlier: Self) -> Self {
        Self {
            reads: self.reads - earlier.reads,
            read_merges: self.read_merges - earlier.read_merges,
            read_sectors: self.read_sectors - earlier.read_sectors,
            writes: self.writes - earlier.writes,
            write_merges: self.write_merges - earlier.write_merges,
            write_sectors: self.write_sectors - earlier.write_sectors,
            discards: self.discards - earlier.discards,
            discard_merges: self.discard_merges - earlier.discard_merges,
            discard_sectors: self.discard_sectors - earlier.discard_sectors,
            flushes: self.flushes - earlier.flushes,
            in_flight: self.in_flight,
        }
    }
}
