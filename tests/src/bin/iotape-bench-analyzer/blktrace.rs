//! Writes the load as blktrace would have, and runs blkparse and btt on it.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::load::{self, DISKS, JOBS, Request};
use crate::meter::measure;

const MAGIC_V1: u32 = 0x6561_7407;
const NVME_MAJOR: u32 = 259;

/// An action is an event's number, with bits for its categories in the upper half.
const READ: u32 = 1 << 16;
const SYNC_WRITE: u32 = 1 << 17 | 1 << 19;
const QUEUEING: u32 = 1 << 20;
const REQUEST: u32 = 1 << 24;
const QUEUE: u32 = 1 | QUEUEING;
const GET_REQUEST: u32 = 4 | QUEUEING;
const INSERT: u32 = 12 | QUEUEING | REQUEST;
const ISSUE: u32 = 7 | 1 << 22 | REQUEST;
const COMPLETE: u32 = 8 | 1 << 23 | REQUEST;
const PROCESS_NAME: u32 = 1 << 26;

#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
struct Event {
    time_ns: u64,
    disk: usize,
    sector: u64,
    bytes: u32,
    action: u32,
    pid: u32,
}

/// One disk's file. A single CPU spares blkparse the merging of several.
struct Trace {
    file: BufWriter<File>,
    sequence: u32,
}

/// The seconds that blkparse and btt take together on what [`write`] wrote.
pub fn seconds(folder: &Path, count: u64) -> Result<f64> {
    let mut blkparse = Command::new("blkparse");
    // -O leaves out the text, which btt does not need.
    blkparse.current_dir(folder).args(["-q", "-O", "-d", "merged"]).args(DISKS);
    let parsing = measure(&mut blkparse).context("blkparse")?;
    let btt = measure(Command::new("btt").current_dir(folder).args(["-i", "merged", "-o", "btt"]));
    let seconds = parsing.seconds + btt.context("btt")?.seconds;

    let averages = fs::read_to_string(folder.join("btt.avg"))?;
    let q2c = averages.lines().find(|line| line.starts_with("Q2C "));
    let seen: u64 = q2c.and_then(|line| line.split(' ').next_back()?.parse().ok()).unwrap_or(0);
    // btt drops a request whose sector another one is using.
    ensure!(seen >= count - count / 1000, "btt saw only {seen} of {count} requests");
    Ok(seconds)
}

pub fn write(folder: &Path, count: u64) -> Result<()> {
    let mut traces = Vec::new();
    for (disk, name) in DISKS.iter().enumerate() {
        let file = BufWriter::new(File::create(folder.join(format!("{name}.blktrace.0")))?);
        let mut trace = Trace { file, sequence: 0 };
        for (job, details) in JOBS.iter().enumerate() {
            let event =
                Event { disk, action: PROCESS_NAME, pid: load::pid(job), ..Event::default() };
            trace.write(&event, format!("{:\0<16}", details.comm).as_bytes())?;
        }
        traces.push(trace);
    }
    let mut pending = BinaryHeap::<Reverse<Event>>::new();
    for request in load::requests(count, load::IOPS).map(Some).chain([None]) {
        let now_ns = request.map_or(u64::MAX, |request| request.queued);
        while pending.peek().is_some_and(|Reverse(event)| event.time_ns < now_ns)
            && let Some(Reverse(event)) = pending.pop()
        {
            traces[event.disk].sequence += 1;
            traces[event.disk].write(&event, &[])?;
        }
        pending.extend(request.into_iter().flat_map(events).map(Reverse));
    }
    traces.iter_mut().try_for_each(|trace| Ok(trace.file.flush()?))
}

fn events(request: Request) -> impl Iterator<Item = Event> {
    let Request { disk, sector, bytes, .. } = request;
    let direction = if JOBS[request.job].is_write { SYNC_WRITE } else { READ };
    [
        (Some(request.queued), QUEUE),
        (Some(request.allocated), GET_REQUEST),
        (request.inserted, INSERT),
        (Some(request.issued), ISSUE),
        (Some(request.completed), COMPLETE),
    ]
    .into_iter()
    .filter_map(move |(time_ns, action)| {
        let (action, pid) = (action | direction, request.pid());
        Some(Event { time_ns: time_ns?, disk, sector, bytes, action, pid })
    })
}

impl Trace {
    fn write(&mut self, event: &Event, payload: &[u8]) -> Result<()> {
        let (device, cpu, error) = (NVME_MAJOR << 20 | event.disk as u32, 0, 0);
        let fields: [&[u8]; 5] = [
            &[MAGIC_V1, self.sequence].map(u32::to_ne_bytes).concat(),
            &[event.time_ns, event.sector].map(u64::to_ne_bytes).concat(),
            &[event.bytes, event.action, event.pid, device, cpu].map(u32::to_ne_bytes).concat(),
            &[error, payload.len() as u16].map(u16::to_ne_bytes).concat(),
            payload,
        ];
        fields.iter().try_for_each(|field| Ok(self.file.write_all(field)?))
    }
}
