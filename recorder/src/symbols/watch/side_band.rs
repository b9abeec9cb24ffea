//! Reads perf's side-band records, which report forks, name changes and new executable mappings.

use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use perf_event_open_sys::bindings::*;

use crate::bpf::text_of;
use crate::clock::Clock;
use crate::perf::{self, Fields, OpenError, Record, Stream, Targets};
use crate::symbols::code::Identity;

const RING_BYTES: usize = 512 << 10;

#[derive(Clone, Copy)]
pub struct Thread {
    pub pid: u32,
    pub tid: u32,
}

/// A mapping of executable memory.
pub struct Region {
    pub addresses: Range<u64>,
    pub offset: u64,
    pub path: PathBuf,
    pub identity: Identity,
}

pub enum Change {
    Forked { child: Thread, parent: Thread },
    Comm { thread: Thread, comm: String, by_exec: bool },
    Mapped { pid: u32, region: Region },
    Lost { count: u64 },
}

pub struct SideBand {
    pub stream: Stream,
    clock: Clock,
    held: Vec<(i64, Change)>,
}

impl SideBand {
    pub fn open(targets: &Targets, clock: Clock) -> Result<Self, OpenError> {
        let mut attributes = perf::attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY.into());
        attributes.sample_type = PERF_SAMPLE_TIME.into();
        attributes.set_sample_id_all(1);
        attributes.set_exclude_kernel(1);
        attributes.set_mmap(1);
        attributes.set_mmap2(1);
        attributes.set_comm(1);
        attributes.set_comm_exec(1);
        attributes.set_task(1);
        // Wake at every record, since a binary must be opened while its process lives.
        attributes.__bindgen_anon_2.wakeup_watermark = 1;
        // Build IDs in mmap records need Linux 5.12.
        let mut with_ids = attributes;
        with_ids.set_build_id(1);
        let stream = match Stream::open(with_ids, targets, RING_BYTES) {
            Err(OpenError::Unsupported(_)) => Stream::open(attributes, targets, RING_BYTES)?,
            opened => opened?,
        };
        stream.enable().map_err(OpenError::Other)?;
        Ok(Self { stream, clock, held: Vec::new() })
    }

    /// All the changes until now, in order. A change that arrives while the rings are being read is
    /// held back, since an earlier change that it depends on may be in a ring that has already been
    /// read.
    pub fn take(&mut self) -> Vec<(i64, Change)> {
        let now_ns = self.clock.now();
        self.stream.drain(|record| {
            self.held
                .extend(parse(&record).map(|(time, change)| (self.clock.epoch_time(time), change)));
        });
        self.held.sort_by_key(|(time_ns, _)| *time_ns);
        let due = self.held.partition_point(|(time_ns, _)| *time_ns <= now_ns);
        self.held.drain(..due).collect()
    }
}

fn parse(record: &Record) -> Option<(u64, Change)> {
    let (body, time) = record.body.split_last_chunk()?;
    let mut fields = Fields(body);
    let change = match record.kind {
        PERF_RECORD_FORK => {
            let [pid, ppid, tid, ptid] =
                [fields.u32()?, fields.u32()?, fields.u32()?, fields.u32()?];
            Change::Forked { child: Thread { pid, tid }, parent: Thread { pid: ppid, tid: ptid } }
        }
        PERF_RECORD_COMM => Change::Comm {
            thread: Thread { pid: fields.u32()?, tid: fields.u32()? },
            comm: text_of(fields.text()).into_owned(),
            by_exec: record.misc & PERF_RECORD_MISC_COMM_EXEC != 0,
        },
        PERF_RECORD_MMAP2 => {
            let (pid, _tid) = (fields.u32()?, fields.u32()?);
            let (start, bytes, offset) = (fields.u64()?, fields.u64()?, fields.u64()?);
            let identity = identity(fields.bytes(24)?, record.misc)?;
            let _protection_and_flags = fields.u64()?;
            let (addresses, path) =
                (start..start.checked_add(bytes)?, OsStr::from_bytes(fields.text()).into());
            Change::Mapped { pid, region: Region { addresses, offset, path, identity } }
        }
        PERF_RECORD_LOST => Change::Lost { count: fields.words(2)?.last()? },
        _ => return None,
    };
    Some((u64::from_ne_bytes(*time), change))
}

fn identity(bytes: &[u8], misc: u32) -> Option<Identity> {
    if misc & PERF_RECORD_MISC_MMAP_BUILD_ID != 0
        && let Some(id @ [_, ..]) = bytes[4..].get(..bytes[0].into())
    {
        return Some(Identity::build_id(id));
    }
    let mut fields = Fields(bytes);
    Some(Identity::Inode {
        device: libc::makedev(fields.u32()?, fields.u32()?),
        number: fields.u64()?,
    })
}
