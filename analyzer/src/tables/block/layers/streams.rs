//! How much each task sent to each disk or partition.

use std::collections::BTreeSet;
use std::hash::Hash;
use std::sync::Arc;

use anyhow::Result;
use rustc_hash::FxHashMap;

use crate::merge::{Merge, merge_fields};
use crate::query::{Filter, Scan};
use crate::tables::block::io::Io;
use crate::tape::{Name, Rows};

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
    #[inline(always)]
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
merge_fields!(Amount: bytes, flushes);

pub struct Streams(pub FxHashMap<Stream, Amount>);

impl Streams {
    /// Scans once for each filter.
    pub fn read(scan: &Scan) -> Result<Arc<Self>> {
        let count = |streams: &mut FxHashMap<Stream, Amount>, rows: Rows| {
            rows.for_each(|io: &Io| {
                let amount =
                    Amount { bytes: io.bytes.unwrap_or(0).into(), flushes: io.flushes().into() };
                streams.entry(io.into()).or_default().merge(amount);
            });
        };
        let columns = [Stream::COLUMNS, &["bytes", "rwbs"]].concat();
        scan.filter.memo.get_or_find(|| scan.fold(columns, count).finish().map(Self))
    }

    /// All the streams in the time window of `scan`.
    pub fn read_unfiltered(scan: &Scan) -> Result<Arc<Self>> {
        let find = || Ok(Filter::during(scan.filter.window.clone()));
        let unfiltered = Filter::clone(&*scan.filter.memo.get_or_find(find)?);
        Self::read(&Scan::with_filter(scan.table, scan.tape, unfiltered)?)
    }

    pub fn disks(&self) -> BTreeSet<Name> {
        self.0.keys().map(|stream| stream.disk).collect()
    }
}
