//! Writes the load as the recorder would have.

use std::fs;
use std::path::Path;

use anyhow::Result;
use iotape_format::manifest::{Disk, Ending};
use iotape_format::tables::{BLOCK, Block, LOSS};
use iotape_format::{Entry, FORMAT_VERSION, IntervalMeta, Manifest, SegmentWriter, Span, Text};

use crate::load::{self, DISKS, JOBS, Request};

const START_NS: i64 = 1_700_000_000_000_000_000;
const SEGMENT_NS: u64 = 5_000_000_000;

/// The recorder takes each CPU's finished requests in turn, this often.
const BURST_NS: u64 = 100_000_000;

pub fn write(folder: &Path, count: u64) -> Result<()> {
    let mut requests = load::requests(count).peekable();
    let (mut out, mut now_ns) = (Vec::new(), 0);
    let mut manifest = manifest();
    while requests.peek().is_some() || !out.is_empty() {
        let mut segment = SegmentWriter::new(&BLOCK)?;
        let texts = Texts::new(&mut segment);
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
        store(folder, SegmentWriter::new(&LOSS)?.finish(interval)?)?;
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
        tables: [BLOCK.name, LOSS.name].map(Into::into).into(),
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
}

impl Texts {
    fn new(segment: &mut SegmentWriter<Block>) -> Self {
        Self {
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
