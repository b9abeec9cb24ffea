//! One I/O, as `iotape events` lists it.

use serde::Serialize;

use crate::load::{Io, Name, RowState};
use crate::units;

pub const COLUMNS: [&str; 18] = [
    "time_ns",
    "disk",
    "partition",
    "op",
    "rwbs",
    "sector",
    "bytes",
    "bios",
    "pid",
    "tid",
    "comm",
    "cgroup",
    "file",
    "state",
    "error",
    "queue_ns",
    "device_ns",
    "flush_ns",
];

#[derive(Default, Serialize)]
pub struct Event {
    /// Set only when there are several recordings.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<Name>,
    pub time_ns: i64,
    pub time: Option<String>,
    pub disk: Name,
    pub partition: Option<Name>,
    pub op: Name,
    pub rwbs: Option<Name>,
    pub sector: Option<u64>,
    pub bytes: Option<u64>,
    pub bios: Option<u64>,
    pub pid: Option<u64>,
    pub tid: Option<u64>,
    pub comm: Option<Name>,
    pub cgroup: Option<Name>,
    pub file: Option<Name>,
    pub state: RowState,
    pub error: Option<i64>,
    pub queue_ns: Option<u64>,
    pub device_ns: Option<u64>,
    pub flush_ns: Option<u64>,
    pub total_ns: Option<u64>,
    /// The sum of the parts that were observed.
    pub elapsed_ns: u64,
    /// The I/O took longer than `elapsed_ns`: its start or its end was not seen.
    pub lower_bound: bool,
}

impl From<&Io> for Event {
    fn from(io: &Io) -> Self {
        let Io { time_ns, disk, partition, op, rwbs, sector, bytes, bios, .. } = *io;
        let Io { pid, tid, comm, cgroup, file, error, queue_ns, device_ns, flush_ns, .. } = *io;
        Self {
            host: None,
            time_ns,
            time: units::rfc3339(time_ns),
            disk,
            partition,
            op,
            rwbs,
            sector,
            bytes,
            bios,
            pid,
            tid,
            comm,
            cgroup,
            file,
            state: io.progress,
            error: Some(error),
            queue_ns,
            device_ns,
            flush_ns,
            total_ns: io.total_ns(),
            elapsed_ns: io.elapsed_ns(),
            lower_bound: io.is_unfinished() || io.total_ns().is_none(),
        }
    }
}
