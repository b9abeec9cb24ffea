//! Writes the load as the recorder would have.

use std::fs;
use std::path::Path;

use anyhow::Result;
use iotape_format::manifest::{Disk, Ending};
use iotape_format::tables::{BLOCK, Block, CGROUPS, INFLIGHT, LOSS, PROCESSES, SYSTEM, TASKS};
use iotape_format::{Entry, FORMAT_VERSION, IntervalMeta, Manifest, SegmentWriter, Span, Text};

use crate::load::{self, DISKS, JOBS, Request};

const START_NS: i64 = 1_700_000_000_000_000_000;
const SEGMENT_NS: u64 = 5_000_000_000;

/// The recorder takes each CPU's finished requests in turn, this often.
const BURST_NS: u64 = 100_000_000;

pub const MANY_COMMS: u64 = 10_000;
const DAY_SECONDS: f64 = 86_400.0;

#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    Busy,
    /// As busy, with the requests shared among [`MANY_COMMS`].
    ManyComms,
    /// The requests are spread over 24 hours.
    Day,
}

impl Shape {
    pub const ALL: [Self; 3] = [Self::Busy, Self::ManyComms, Self::Day];

    pub fn as_str(self) -> &'static str {
        ["busy", "many-comms", "day"][self as usize]
    }
}

pub fn write(folder: &Path, count: u64, shape: Shape) -> Result<()> {
    let iops = if shape == Shape::Day { count as f64 / DAY_SECONDS } else { load::IOPS };
    let mut requests = load::requests(count, iops).peekable();
    let (mut out, mut now_ns) = (Vec::new(), 0);
    let mut manifest = manifest();
    while requests.peek().is_some() || !out.is_empty() {
        let mut segment = SegmentWriter::new(&BLOCK)?;
        let texts = Texts::new(&mut segment, shape);
        for _ in 0..SEGMENT_NS / BURST_NS {
            now_ns += BURST_NS;
            out.extend(std::iter::from_fn(|| requests.next_if(|next| next.queued < now_ns)));
            let mut burst = Vec::from_iter(out.extract_if(.., |it| it.completed < now_ns));
            burst.sort_unstable_by_key(|request| (request.cpu, request.completed));
            burst.iter().try_for_each(|request| segment.push(&texts.row(request)))?;
        }
        let span = Span { start_ns: manifest.end_ns, end_ns: START_NS + now_ns as i64 };
        let interval = IntervalMeta { recording: manifest.id, number: manifest.next_segment, span };
        store(folder, segment.finish(interval)?)?;
        // The other default tables are empty, but each segment has a footer to be read.
        for empty in [
            SegmentWriter::new(&LOSS)?.finish(interval)?,
            SegmentWriter::new(&INFLIGHT)?.finish(interval)?,
            SegmentWriter::new(&TASKS)?.finish(interval)?,
            SegmentWriter::new(&CGROUPS)?.finish(interval)?,
            SegmentWriter::new(&SYSTEM)?.finish(interval)?,
            SegmentWriter::new(&PROCESSES)?.finish(interval)?,
        ] {
            store(folder, empty)?;
        }
        (manifest.end_ns, manifest.next_segment) = (span.end_ns, manifest.next_segment + 1);
    }
    store(folder, Entry::manifest(&manifest))
}

fn manifest() -> Manifest {
    Manifest {
        format_version: FORMAT_VERSION,
        writer: "iotape-bench-analyzer".into(),
        host: "synthetic".into(),
        labels: [("synthetic".into(), "true".into())].into(),
        start_ns: START_NS,
        end_ns: START_NS,
        ended: Some(Ending { cause: "duration".into(), clean: true, ..Ending::default() }),
        disks: DISKS.map(|name| Disk { name: name.into(), ..Disk::default() }).into(),
        tables: [
            BLOCK.name,
            LOSS.name,
            INFLIGHT.name,
            TASKS.name,
            CGROUPS.name,
            SYSTEM.name,
            PROCESSES.name,
        ]
        .map(Into::into)
        .into(),
        ..Manifest::default()
    }
}

fn store(folder: &Path, entry: Entry) -> Result<()> {
    fs::create_dir_all(folder.join(entry.table().unwrap_or_default()))?;
    Ok(fs::write(folder.join(&entry.path), entry.bytes)?)
}

struct Texts {
    done: Text,
    disks: [Text; DISKS.len()],
    /// Each job's comm, cgroup, op and flags.
    jobs: [[Text; 4]; JOBS.len()],
    /// If there are any, they replace the jobs' own.
    comms: Vec<Text>,
}

impl Texts {
    fn new(segment: &mut SegmentWriter<Block>, shape: Shape) -> Self {
        let comms = 0..if shape == Shape::ManyComms { MANY_COMMS } else { 0 };
        Self {
            comms: comms.map(|number| segment.text(&format!("worker-{number}"))).collect(),
            done: segment.text("done"),
            disks: DISKS.map(|disk| segment.text(disk)),
            jobs: JOBS.map(|job| {
                let (op, rwbs) = if job.is_write { ("write", "WS") } else { ("read", "R") };
                [job.comm, job.cgroup, op, rwbs].map(|text| segment.text(text))
            }),
        }
    }

    fn row(&self, request: &Request) -> Block {
        let [comm, cgroup, op, rwbs] = self.jobs[request.job];
        let worker = (request.queued as usize).checked_rem(self.comms.len());
        let comm = worker.map_or(comm, |worker| self.comms[worker]);
        let between = |start: u64, end: u64| Some((end - start) as i64);
        Block {
            time_ns: START_NS + request.queued as i64,
            disk: self.disks[request.disk],
            leaf: true,
            op,
            rwbs,
            sector: Some(request.sector as i64),
            bytes: Some(request.bytes.into()),
            queue_ns: between(request.queued, request.issued),
            device_ns: between(request.issued, request.completed),
            flush_ns: Some(0),
            bios: Some(1),
            pid: Some(request.pid().into()),
            tid: Some(request.pid().into()),
            comm: Some(comm),
            cgroup: Some(cgroup),
            state: self.done,
            q2g_ns: between(request.queued, request.allocated),
            g2i_ns: request.inserted.and_then(|inserted| between(request.allocated, inserted)),
            postflush_ns: Some(0),
            ..Block::default()
        }
    }
}
