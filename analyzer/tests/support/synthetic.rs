//! Writes synthetic recordings.

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use iotape_format::manifest::{Disk, Ending, Source};
use iotape_format::tables::{BLOCK, Block, INFLIGHT, LOSS, Loss, TASKS, Task};
use iotape_format::{
    Entry, FORMAT_VERSION, IntervalMeta, MANIFEST_FILE, Manifest, Row, SegmentWriter, Span, Table,
};
use serde_json::Value;
use tempfile::TempDir;

use super::{Outcome, iotape};

pub const MS: i64 = 1_000_000;
pub const SECOND: i64 = 1_000 * MS;

/// 2023-11-14 22:13:20 UTC.
pub const START_NS: i64 = 1_700_000_000 * SECOND;
pub const INTERVAL_NS: i64 = 5 * SECOND;

#[derive(Clone, Copy, Debug)]
pub struct Io {
    /// Since the start of the recording.
    pub at_ns: i64,
    pub disk: &'static str,
    pub partition: Option<&'static str>,
    pub leaf: bool,
    pub op: &'static str,
    pub rwbs: &'static str,
    pub sector: Option<i64>,
    pub bytes: i64,
    pub bios: Option<i64>,
    pub queue_ns: Option<i64>,
    pub device_ns: Option<i64>,
    pub flush_ns: Option<i64>,
    pub q2g_ns: Option<i64>,
    pub g2i_ns: Option<i64>,
    pub postflush_ns: Option<i64>,
    pub pid: i64,
    pub comm: Option<&'static str>,
    pub cgroup: Option<&'static str>,
    pub file: Option<&'static str>,
    pub error: i64,
    pub state: &'static str,
}

/// A 4 KiB read that spends 1 ms on the device.
pub const READ: Io = Io {
    at_ns: 0,
    disk: "sda",
    partition: None,
    leaf: true,
    op: "read",
    rwbs: "",
    sector: None,
    bytes: 4096,
    bios: Some(1),
    queue_ns: Some(0),
    device_ns: Some(MS),
    flush_ns: Some(0),
    q2g_ns: None,
    g2i_ns: None,
    postflush_ns: Some(0),
    pid: 100,
    comm: Some("app"),
    cgroup: Some("/"),
    file: None,
    error: 0,
    state: "done",
};

/// The rows of one segment of each table.
#[derive(Default)]
pub struct Interval {
    pub block: Vec<Io>,
    pub inflight: Vec<Io>,
    /// Each `pid` with its `ns_pid`.
    pub tasks: Vec<(i64, i64)>,
    pub lost: i64,
    /// Since the start of the recording.
    pub lost_during: Range<i64>,
}

impl<T: Into<Vec<Io>>> From<T> for Interval {
    fn from(block: T) -> Self {
        Self { block: block.into(), ..Self::default() }
    }
}

pub struct Synthetic {
    folder: TempDir,
    manifest: Manifest,
    /// In place of 5 s for each interval.
    span: Option<Span>,
}

impl Synthetic {
    pub fn of(block: impl Into<Vec<Io>>) -> Self {
        Self::new([block.into()])
    }

    /// One interval, which covers this time.
    pub fn spanning(start_ns: i64, end_ns: i64, block: &[Io]) -> Self {
        let tape = Self { span: Some(Span { start_ns, end_ns }), ..Self::of([]) };
        let tape = tape.table(&BLOCK, block, block_row).table(&INFLIGHT, [], block_row);
        let tape = tape.table(&TASKS, [], |_, task| task).table(&LOSS, [], |_, loss| loss);
        tape.with(|manifest| (manifest.start_ns, manifest.end_ns) = (start_ns, end_ns))
    }

    /// No interval, table or disk.
    pub fn empty() -> Self {
        let manifest = Manifest {
            format_version: FORMAT_VERSION,
            writer: "synthetic".into(),
            host: "synthetic".into(),
            start_ns: START_NS,
            end_ns: START_NS,
            ended: Some(Ending { cause: "duration".into(), clean: true, ..Ending::default() }),
            ..Manifest::default()
        };
        Self { folder: TempDir::new().unwrap(), manifest, span: None }
    }

    pub fn new(intervals: impl IntoIterator<Item: Into<Interval>>) -> Self {
        let mut tape = Self::empty().with(|manifest| {
            manifest.disks = vec![disk("sda", &[])];
            manifest.tables =
                [BLOCK.name, INFLIGHT.name, TASKS.name, LOSS.name].map(Into::into).into();
        });
        for interval in intervals {
            let Interval { block, inflight, tasks, lost, lost_during } = interval.into();
            tape = tape
                .next_interval()
                .table(&BLOCK, &block, block_row)
                .table(&INFLIGHT, &inflight, block_row)
                .table(&TASKS, tasks, |_, (pid, ns_pid)| Task { pid, ns_pid, ..Task::default() })
                .table(&LOSS, &(lost > 0).then_some((lost, lost_during)), loss_row);
        }
        tape
    }

    pub fn next_interval(self) -> Self {
        self.with(|manifest| {
            manifest.next_segment += 1;
            manifest.end_ns += INTERVAL_NS;
        })
    }

    pub fn losing(self, source: &str, count: i64) -> Self {
        self.table(&LOSS, [()], |w, ()| {
            let [source, cause] = [source, "ring-full"].map(|text| w.text(text));
            Loss { time_ns: START_NS, end_ns: START_NS, source, disk: None, cause, count }
        })
    }

    pub fn source(self, name: &str, change: impl FnOnce(&mut Source)) -> Self {
        self.with(|it| change(it.sources.entry(name.into()).or_insert_with(Source::recorded)))
    }

    pub fn with(mut self, change: impl FnOnce(&mut Manifest)) -> Self {
        change(&mut self.manifest);
        // A follower must never see half of it.
        self.store(Entry { path: "next".into(), ..Entry::manifest(&self.manifest) });
        fs::rename(self.file("next"), self.file(MANIFEST_FILE)).unwrap();
        self
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// The path, to be given to an option.
    pub fn argument(&self) -> &str {
        self.path().to_str().unwrap()
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.path().join(name)
    }

    /// `arguments` are the view and its options.
    pub fn run(&self, arguments: &[&str]) -> Outcome {
        iotape(self.path(), arguments)
    }

    pub fn text(&self, arguments: &[&str]) -> String {
        self.run(arguments).success()
    }

    pub fn json(&self, arguments: &[&str]) -> Value {
        serde_json::from_str(&self.text(&[arguments, &["--format", "json"]].concat())).unwrap()
    }

    /// Writes or replaces the table's segment of the latest interval.
    pub fn table<R: Row, T>(
        self,
        table: &Table<R>,
        items: impl IntoIterator<Item = T>,
        row: impl FnMut(&mut SegmentWriter<R>, T) -> R,
    ) -> Self {
        self.segment(table, self.manifest.next_segment - 1, items, row);
        self.with(|manifest| {
            if !manifest.tables.iter().any(|name| name == table.name) {
                manifest.tables.push(table.name.into());
            }
        })
    }

    pub fn segment<R: Row, T>(
        &self,
        table: &Table<R>,
        number: u64,
        items: impl IntoIterator<Item = T>,
        mut row: impl FnMut(&mut SegmentWriter<R>, T) -> R,
    ) {
        let mut writer = SegmentWriter::new(table).unwrap();
        for item in items {
            let row = row(&mut writer, item);
            writer.push(&row).unwrap();
        }
        let start_ns = START_NS + number as i64 * INTERVAL_NS;
        let span = self.span.unwrap_or(Span { start_ns, end_ns: start_ns + INTERVAL_NS });
        self.store(
            writer.finish(IntervalMeta { recording: self.manifest.id, number, span }).unwrap(),
        );
    }

    fn store(&self, entry: Entry) {
        let path = self.file(&entry.path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, entry.bytes).unwrap();
    }
}

pub fn disk(name: &str, beneath: &[&str]) -> Disk {
    let beneath = beneath.iter().map(ToString::to_string).collect();
    Disk { name: name.into(), beneath, ..Disk::default() }
}

fn block_row(writer: &mut SegmentWriter<Block>, io: &Io) -> Block {
    Block {
        time_ns: START_NS.saturating_add(io.at_ns),
        disk: writer.text(io.disk),
        partition: io.partition.map(|name| writer.text(name)),
        leaf: io.leaf,
        op: writer.text(io.op),
        rwbs: writer.text(io.rwbs),
        sector: io.sector,
        bytes: Some(io.bytes),
        bios: io.bios,
        queue_ns: io.queue_ns,
        device_ns: io.device_ns,
        flush_ns: io.flush_ns,
        q2g_ns: io.q2g_ns,
        g2i_ns: io.g2i_ns,
        postflush_ns: io.postflush_ns,
        pid: Some(io.pid),
        tid: Some(io.pid),
        comm: io.comm.map(|comm| writer.text(comm)),
        cgroup: io.cgroup.map(|cgroup| writer.text(cgroup)),
        file: io.file.map(|file| writer.text(file)),
        error: io.error,
        state: writer.text(io.state),
        ..Block::default()
    }
}

fn loss_row(writer: &mut SegmentWriter<Loss>, (count, during): &(i64, Range<i64>)) -> Loss {
    let [source, disk, cause] = ["block", "sda", "ring-full"].map(|text| writer.text(text));
    let [time_ns, end_ns] = [during.start, during.end].map(|ns| START_NS + ns);
    Loss { time_ns, end_ns, source, disk: Some(disk), cause, count: *count }
}
