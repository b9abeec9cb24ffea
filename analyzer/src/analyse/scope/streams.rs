//! How much each task sent to each disk or partition.

use std::collections::BTreeSet;

use anyhow::Result;
use rustc_hash::FxHashMap;

use crate::load::{BlockScan, Fold, Io, Name};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Submitter {
    pub pid: Option<u64>,
    pub comm: Option<Name>,
}

/// One submitter's requests of one op to one disk or partition.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Stream {
    pub disk: Name,
    pub partition: Option<Name>,
    pub op: Name,
    pub submitter: Submitter,
}

impl Stream {
    pub const COLUMNS: &[&str] = &["disk", "partition", "op", "pid", "comm"];

    pub fn device(&self) -> Name {
        self.partition.unwrap_or(self.disk)
    }
}

impl From<&Io> for Stream {
    fn from(&Io { disk, partition, op, pid, comm, .. }: &Io) -> Self {
        Self { disk, partition, op, submitter: Submitter { pid, comm } }
    }
}

#[derive(Clone, Copy, Default)]
pub struct Amount {
    pub bytes: u128,
    /// Empty flushes, and writes that ask for one.
    pub flushes: u64,
}

#[derive(Default)]
pub struct Streams(pub FxHashMap<Stream, Amount>);

impl Streams {
    pub fn read(scan: &BlockScan) -> Result<Self> {
        scan.fold(&[Stream::COLUMNS, &["bytes", "rwbs"]].concat(), Self::default)
    }

    pub fn disks(&self) -> BTreeSet<Name> {
        self.0.keys().map(|stream| stream.disk).collect()
    }

    fn count(&mut self, stream: Stream, Amount { bytes, flushes }: Amount) {
        let sum = self.0.entry(stream).or_default();
        sum.bytes += bytes;
        sum.flushes += flushes;
    }
}

impl Fold for Streams {
    fn add(&mut self, ios: &[Io]) {
        for io in ios {
            let bytes = io.bytes.unwrap_or(0).into();
            self.count(io.into(), Amount { bytes, flushes: io.flushes().into() });
        }
    }

    fn merge(&mut self, other: Self) {
        other.0.into_iter().for_each(|(stream, amount)| self.count(stream, amount));
    }
}
