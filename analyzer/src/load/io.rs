//! A row of the `block` table, as analyses see it.

use std::ops::Range;

use clap::ValueEnum;
use iotape_format::read::Batch;
use iotape_format::{Op, State};
use serde::Serialize;

use super::{Name, Origin, unsigned};

/// Only the fields whose columns a scan asked for are filled in.
///
/// A negative size or duration cannot be true, so it counts as not observed.
#[derive(Clone, Copy, Debug, Default)]
pub struct Io {
    pub time_ns: i64,
    pub disk: Name,
    pub partition: Option<Name>,
    pub leaf: bool,
    pub op: Name,
    /// `None` for an op that is newer than this release.
    pub known_op: Option<Op>,
    pub rwbs: Option<Name>,
    pub sector: Option<u64>,
    pub bytes: Option<u64>,
    pub queue_ns: Option<u64>,
    pub device_ns: Option<u64>,
    pub flush_ns: Option<u64>,
    pub q2g_ns: Option<u64>,
    pub g2i_ns: Option<u64>,
    pub postflush_ns: Option<u64>,
    pub bios: Option<u64>,
    pub pid: Option<u64>,
    pub tid: Option<u64>,
    pub comm: Option<Name>,
    pub cgroup: Option<Name>,
    pub file: Option<Name>,
    pub stack: Option<i64>,
    pub error: i64,
    pub progress: RowState,
    /// The request overlaps the chosen time window but finished after it.
    pub outlasts_window: bool,
    pub origin: Origin,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum RowState {
    Done,
    Partial,
    Unfinished,
    /// Still in flight when the last interval closed, in a recording that did not end cleanly.
    LastSeen,
    /// A state that is newer than this release, so nothing says what its times mean.
    #[default]
    Unknown,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Part {
    Queue,
    Device,
    Flush,
    #[default]
    Total,
}

impl Part {
    pub fn columns(self) -> &'static [&'static str] {
        match self {
            Self::Queue => &["state", "queue_ns"],
            Self::Device => &["state", "device_ns"],
            Self::Flush => &["state", "flush_ns"],
            Self::Total => &["state", "queue_ns", "device_ns", "flush_ns"],
        }
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Queue => "queue",
            Self::Device => "device",
            Self::Flush => "flush",
            Self::Total => "total",
        }
    }
}

impl Io {
    pub fn is_finished(&self) -> bool {
        matches!(self.progress, RowState::Done | RowState::Partial)
    }

    pub fn is_unfinished(&self) -> bool {
        matches!(self.progress, RowState::Unfinished | RowState::LastSeen)
    }

    /// A copy that starts after its queue time and has only device time.
    pub fn on_device_alone(&self) -> Self {
        let time_ns = self.time_ns.saturating_add_unsigned(self.queue_ns.unwrap_or(0));
        Self { time_ns, queue_ns: Some(0), flush_ns: Some(0), ..*self }
    }

    pub fn is_device_flush(&self) -> bool {
        self.known_op == Some(Op::DeviceFlush)
    }

    /// Whether the request makes the disk write out its cache, or write past it (FUA).
    pub fn flushes(&self) -> bool {
        self.known_op == Some(Op::Flush) || self.has_flag('F')
    }

    /// Whether `rwbs` has the letter `flag`.
    pub fn has_flag(&self, flag: char) -> bool {
        self.rwbs.is_some_and(|rwbs| rwbs.as_str().contains(flag))
    }

    /// The time that belongs in a distribution: one that was observed from start to finish.
    #[inline]
    pub fn measured(&self, part: Part) -> Option<u64> {
        if !self.is_finished() {
            return None;
        }
        match part {
            Part::Queue => self.queue_ns,
            Part::Device => self.device_ns,
            Part::Flush => self.flush_ns,
            Part::Total => self.total_ns(),
        }
    }

    pub fn total_ns(&self) -> Option<u64> {
        self.queue_ns?.checked_add(self.device_ns?)?.checked_add(self.flush_ns?)
    }

    /// The parts that were observed, so a lower bound on the total.
    pub fn elapsed_ns(&self) -> u64 {
        let [queue, device, flush] = [self.queue_ns, self.device_ns, self.flush_ns];
        queue.unwrap_or(0).saturating_add(device.unwrap_or(0)).saturating_add(flush.unwrap_or(0))
    }

    pub fn end_ns(&self) -> i64 {
        self.time_ns.saturating_add_unsigned(self.elapsed_ns())
    }

    /// The flush time that followed the data.
    pub fn after_data_ns(&self) -> Option<u64> {
        self.postflush_ns.or(self.flush_ns.filter(|ns| *ns == 0))
    }

    /// Whether the request went to the device. An empty flush never does itself, nor did a request
    /// that was refused or is still waiting.
    pub fn was_issued(&self) -> bool {
        self.known_op != Some(Op::Flush)
            && self.device_ns.is_some_and(|ns| ns > 0 || (self.is_finished() && self.error == 0))
    }

    /// The time from the last issue (D) to the data's completion (C).
    pub fn on_device(&self) -> Option<Range<i64>> {
        let device_ns = self.device_ns.filter(|_| self.was_issued())?;
        let wait_ns =
            (self.elapsed_ns() - device_ns).checked_sub(self.after_data_ns().unwrap_or(0))?;
        let issued_ns = self.time_ns.saturating_add_unsigned(wait_ns);
        Some(issued_ns..issued_ns.saturating_add_unsigned(device_ns))
    }

    pub fn sectors(&self) -> Option<Range<u64>> {
        let (start, bytes) = (self.sector?, self.bytes.filter(|bytes| *bytes > 0)?);
        Some(start..start + bytes / 512)
    }

    /// Data that crossed to or from the disk. The size of a discard is only a range.
    pub fn moved_bytes(&self) -> Option<u64> {
        matches!(self.known_op, Some(Op::Read | Op::Write | Op::Passthrough)).then_some(self.bytes?)
    }
}

/// Overwrites the fields of `ios` that `columns` names. Each name must be one of those below.
pub fn decode(batch: &Batch, columns: &[&str], ios: &mut Vec<Io>) {
    ios.resize(batch.rows(), Io::default());
    let unknown = Name::default();
    let op = |word: &str| (Name::new(word), Op::parse(word));
    for &name in columns {
        match name {
            "time_ns" => batch.integers(name, ios, |io, time| io.time_ns = time.unwrap_or(0)),
            "error" => batch.integers(name, ios, |io, error| io.error = error.unwrap_or(0)),
            "stack" => batch.integers(name, ios, |io, stack| io.stack = stack),
            "sector" => batch.integers(name, ios, |io, sector| io.sector = unsigned(sector)),
            "bytes" => batch.integers(name, ios, |io, bytes| io.bytes = unsigned(bytes)),
            "queue_ns" => batch.integers(name, ios, |io, ns| io.queue_ns = unsigned(ns)),
            "device_ns" => batch.integers(name, ios, |io, ns| io.device_ns = unsigned(ns)),
            "flush_ns" => batch.integers(name, ios, |io, ns| io.flush_ns = unsigned(ns)),
            "pid" => batch.integers(name, ios, |io, pid| io.pid = unsigned(pid)),
            "tid" => batch.integers(name, ios, |io, tid| io.tid = unsigned(tid)),
            "bios" => batch.integers(name, ios, |io, bios| io.bios = unsigned(bios)),
            "q2g_ns" => batch.integers(name, ios, |io, ns| io.q2g_ns = unsigned(ns)),
            "g2i_ns" => batch.integers(name, ios, |io, ns| io.g2i_ns = unsigned(ns)),
            "postflush_ns" => batch.integers(name, ios, |io, ns| io.postflush_ns = unsigned(ns)),
            "leaf" => batch.booleans(name, ios, |io, leaf| io.leaf = leaf.unwrap_or(true)),
            "disk" => batch.texts(name, ios, Name::new, |io, disk| {
                io.disk = disk.unwrap_or(unknown);
            }),
            "op" => batch.texts(name, ios, op, |io, op| {
                (io.op, io.known_op) = op.unwrap_or((unknown, None));
            }),
            "state" => batch.texts(name, ios, progress, |io, progress| {
                io.progress = progress.unwrap_or_default();
            }),
            "partition" => batch.texts(name, ios, Name::new, |io, name| io.partition = name),
            "rwbs" => batch.texts(name, ios, Name::new, |io, rwbs| io.rwbs = rwbs),
            "comm" => batch.texts(name, ios, Name::new, |io, comm| io.comm = comm),
            "cgroup" => batch.texts(name, ios, Name::new, |io, cgroup| io.cgroup = cgroup),
            "file" => batch.texts(name, ios, Name::new, |io, file| io.file = file),
            _ => unreachable!("no field holds the column {name}"),
        }
    }
}

pub fn progress(word: &str) -> RowState {
    match State::parse(word) {
        Some(State::Done) => RowState::Done,
        Some(State::Partial) => RowState::Partial,
        Some(State::Unfinished) => RowState::Unfinished,
        _ => RowState::Unknown,
    }
}
