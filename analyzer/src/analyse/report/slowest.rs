//! The slowest requests, finished or not.

use std::cmp::Reverse;

use serde::Serialize;

use crate::analyse::scope::LayerFilter;
use crate::load::{Fold, Io, Name, RowState};
use crate::units;

const KEPT: usize = 10;

#[derive(Serialize)]
pub struct Request {
    pub time_ns: i64,
    pub time: Option<String>,
    pub disk: Name,
    pub op: Name,
    pub rwbs: Option<Name>,
    pub sector: Option<u64>,
    pub bytes: Option<u64>,
    pub pid: Option<u64>,
    pub comm: Option<Name>,
    pub recorder: bool,
    pub state: RowState,
    pub error: i64,
    pub queue_ns: Option<u64>,
    pub device_ns: Option<u64>,
    pub flush_ns: Option<u64>,
    pub total_ns: Option<u64>,
    /// The sum of the parts that were observed, by which requests are ranked.
    pub elapsed_ns: u64,
    /// The request took longer than `elapsed_ns`: its start or its end was not seen.
    pub lower_bound: bool,
}

pub struct Slowest<'a> {
    scope: &'a LayerFilter,
    kept: Vec<Io>,
    /// No request faster than this can be among the slowest.
    floor_ns: u64,
}

impl<'a> Slowest<'a> {
    pub fn new(scope: &'a LayerFilter) -> Self {
        Self { scope, kept: Vec::new(), floor_ns: 0 }
    }

    pub fn requests(&self, recorder: Option<u64>) -> Vec<Request> {
        let request = |io: &Io| Request {
            time_ns: io.time_ns,
            time: units::rfc3339(io.time_ns),
            disk: io.disk,
            op: io.op,
            rwbs: io.rwbs,
            sector: io.sector,
            bytes: io.bytes,
            pid: io.pid,
            comm: io.comm,
            recorder: io.pid.is_some() && io.pid == recorder,
            state: io.progress,
            error: io.error,
            queue_ns: io.queue_ns,
            device_ns: io.device_ns,
            flush_ns: io.flush_ns,
            total_ns: io.total_ns(),
            elapsed_ns: io.elapsed_ns(),
            lower_bound: io.is_unfinished() || io.total_ns().is_none(),
        };
        let is_timed = |io: &&Io| io.elapsed_ns() > 0 || io.total_ns().is_some();
        self.kept.iter().filter(is_timed).map(request).collect()
    }

    /// Ties are broken by the rows' own values, so that every run keeps the same rows.
    fn trim(&mut self) {
        self.kept
            .sort_by_key(|io| (Reverse(io.elapsed_ns()), io.time_ns, io.disk, io.sector, io.op));
        self.kept.truncate(KEPT);
        self.floor_ns = self.kept.get(KEPT - 1).map_or(0, Io::elapsed_ns);
    }
}

impl Fold for Slowest<'_> {
    fn add(&mut self, ios: &[Io]) {
        self.kept.extend(ios.iter().filter(|io| {
            io.elapsed_ns() >= self.floor_ns
                && io.progress != RowState::Unknown
                && self.scope.admits(io)
        }));
        self.trim();
    }

    fn merge(&mut self, other: Self) {
        self.add(&other.kept);
    }
}
