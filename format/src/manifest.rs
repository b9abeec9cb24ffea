//! `manifest.json`: where, when and how a recording was made.
//!
//! Keys are only ever added, so every key but the version has a default and unknown ones are ignored.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{EndCause, RecordingId};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Manifest {
    /// 0 where the file has none, which means that it is not an iotape manifest.
    pub format_version: u32,
    /// The recording's id, which each segment carries too. The earliest recordings have none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<RecordingId>,
    /// The program that wrote the recording, and its version.
    pub writer: String,
    pub host: String,
    /// The kernel's release.
    pub kernel: String,
    pub arch: String,
    pub cpus: u32,
    pub labels: BTreeMap<String, String>,
    /// Where the oldest segment that is kept begins.
    pub start_ns: i64,
    /// Where the newest segment ends.
    pub end_ns: i64,
    /// `start_ns` and `end_ns` in RFC 3339. Empty without a wall clock.
    pub start: String,
    pub end: String,
    /// How the recording ended. Null while the recorder runs, and stays null if it was killed.
    pub ended: Option<Ending>,
    pub options: Options,
    pub disks: Vec<Disk>,
    pub sources: BTreeMap<String, Source>,
    /// Each of these tables has one file for every number in `first_segment..next_segment`.
    pub tables: Vec<String>,
    pub first_segment: u64,
    pub next_segment: u64,
    /// How many rows each table has in those files. Recordings without an `id` do not say.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub rows: BTreeMap<String, u64>,
    pub recorder: Recorder,
    /// Only where another tool's capture was the source.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub import: Option<Import>,
    /// Only in a copy that `iotape redact` made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub redacted: Option<Redaction>,
}

impl Manifest {
    /// Whether what was in progress at the end has `unfinished` rows. If not, only the tables that
    /// announce long events show it.
    pub fn has_unfinished_rows(&self) -> bool {
        self.ended.as_ref().is_some_and(|it| it.clean && it.cause != EndCause::Saved.as_str())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Redaction {
    /// The original was an archive that ended early.
    pub cut_off: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Import {
    /// `blktrace`, `blkparse` or `biosnoop`.
    pub tool: String,
    /// The names of the imported files, without their folders.
    pub files: Vec<String>,
    /// What the capture did not hold. Each is a [`MissingField`](crate::MissingField).
    pub lacks: Vec<String>,
    /// The first line's local time, where the capture gave one without a date.
    pub time_of_day: Option<String>,
    /// Why rows may be missing beyond those in `loss`, in words.
    pub flaws: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Ending {
    /// An [`EndCause`].
    pub cause: String,
    /// Everything that the recorder held was written.
    pub clean: bool,
    /// The cause in words, such as "the command exited with status 3".
    pub detail: String,
    /// With the cause `command`, the command's exit status as a shell gives it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<u8>,
    /// With the cause `command`. The earliest recordings have none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
}

impl Ending {
    pub fn clean(cause: EndCause, detail: String) -> Self {
        Self { cause: cause.into(), clean: true, detail, ..Self::default() }
    }
}

/// The kernel's account of COMMAND and its descendants, when COMMAND ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    /// From its start to its end.
    pub run_ns: u64,
    /// User and system time.
    pub cpu_ns: u64,
    /// What its write calls put into files on any disk, whether or not that has left the page cache.
    pub written_bytes: u64,
    /// What it made dirty in any way. The kernel counts whole folios, so this can be many times too high.
    pub dirtied_bytes: u64,
}

/// What the recorder was asked for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Options {
    /// The --disk arguments, as typed. Empty means every disk.
    pub disks: Vec<String>,
    /// Only these partitions of their disks were kept.
    pub partitions: Vec<String>,
    /// Only these processes' rows were kept.
    pub pids: Vec<u32>,
    /// Only this cgroup subtree's rows were kept.
    pub cgroup: Option<String>,
    /// Only rows with at least this total time were kept.
    pub only_slower_ns: Option<i64>,
    /// Segments older than this were deleted.
    pub keep_ns: Option<i64>,
    pub duration_ns: Option<i64>,
    pub buffer_bytes: u64,
    /// The files behind buffered I/O were recorded.
    pub files: bool,
    /// The [name](program_name) of COMMAND's program, or empty without a COMMAND.
    pub command: Vec<String>,
    /// Filesystems were synced before the command and after it.
    pub sync: bool,
    /// The cgroup v2 path in which the command began, where that is known.
    pub command_cgroup: Option<String>,
    /// That cgroup was made for the command, so all that is charged to it is the command's.
    pub own_cgroup: bool,
    /// The running service that stood in for a COMMAND, as a process or as a cgroup.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target_pid: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target_cgroup: Option<String>,
}

impl Options {
    pub fn has_target(&self) -> bool {
        self.target_pid.is_some() || self.target_cgroup.is_some()
    }

    /// Whether `in_command` marks any process.
    pub fn has_command_or_target(&self) -> bool {
        !self.command.is_empty() || self.has_target()
    }

    /// Whether the sources that follow threads followed COMMAND's, and so saw each thread from its
    /// start.
    pub fn follows_command(&self) -> bool {
        !self.command.is_empty() && self.pids.is_empty() && self.cgroup.is_none()
    }
}

/// The program's base name, which is all that is kept of a command line. The arguments may hold
/// secrets, and so may the rest of the first word, if the whole line was quoted or begins with
/// `KEY=VALUE`.
pub fn program_name(first_word: &str) -> &str {
    let path = first_word.split(|c: char| c == '=' || c.is_whitespace()).next().unwrap_or_default();
    path.rsplit('/').next().unwrap_or(path)
}

/// A recorded disk.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Disk {
    /// The kernel's name, as in the `disk` column.
    pub name: String,
    /// The name that people know it by, such as `vg-lv` for `dm-0`.
    pub alias: Option<String>,
    /// `major:minor`.
    pub device: Option<String>,
    pub bytes: Option<u64>,
    pub model: Option<String>,
    pub firmware: Option<String>,
    /// The disk has no requests, so its rows are bios.
    pub bio_based: bool,
    /// The import has device times for other disks, but none for this one.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub untimed: bool,
    /// The whole disks directly beneath this one.
    pub beneath: Vec<String>,
    /// The hidden disks through which an NVMe namespace is reached. Their rows carry the
    /// namespace's name.
    pub paths: Vec<String>,
    pub partitions: Vec<Partition>,
    /// Settings from the disk's `queue` folder in sysfs. `scheduler` is the one in use.
    pub queue: BTreeMap<String, String>,
    /// Requests or bios that were already in flight when recording began.
    pub in_flight_at_start: u64,
    /// Requests or bios that hung at `end_ns` and have no row: they were in flight at the start, or
    /// could not be tracked.
    pub in_flight_unseen: u64,
    /// Set at the stop, where the kernel's statistics could be read at both ends.
    pub reconciliation: Option<Reconciliation>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Partition {
    pub name: String,
    pub start_sector: u64,
    pub sectors: u64,
}

/// The recorder's count checked against /proc/diskstats, over the whole run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reconciliation {
    /// `requests`, or on a bio-based device `sectors` read and written.
    pub unit: String,
    pub diskstats: u64,
    /// The count in finished rows.
    pub recorded: u64,
    pub lost: u64,
    pub filtered: u64,
    /// The largest difference that I/O in flight at either end, and passthrough commands, can
    /// explain.
    pub tolerance: u64,
}

impl Reconciliation {
    /// What diskstats has beyond the recorder's count; negative if it has less.
    pub fn difference(&self) -> i128 {
        let counted = [self.recorded, self.lost, self.filtered].map(i128::from);
        i128::from(self.diskstats) - counted.iter().sum::<i128>()
    }

    pub fn agrees(&self) -> bool {
        self.difference().abs() <= self.tolerance.into()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Source {
    /// `recorded`, or `unavailable` with the reason in `note`.
    pub state: String,
    pub note: Option<String>,
    /// Rows that recording filters dropped from recorded disks.
    pub filtered: u64,
    /// When probes were first removed. After that, rows are missing and not counted as lost. A
    /// warning says why.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cut_short_ns: Option<i64>,
    /// Counts of events that cost no row, or whose rows are already counted in `loss`.
    pub diagnostics: BTreeMap<String, u64>,
    /// How the source was recorded, such as the `frequency` of samples.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub settings: BTreeMap<String, String>,
    /// Limitations of the source's rows, each with its remedy. Views of the source repeat them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

impl Source {
    pub fn recorded() -> Self {
        Self { state: "recorded".into(), ..Self::default() }
    }

    pub fn unavailable(why: &str) -> Self {
        Self { state: "unavailable".into(), note: Some(why.into()), ..Self::default() }
    }
}

/// The recorder itself, and what it cost.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Recorder {
    /// Rows with this `pid` are the recorder's own I/O.
    pub pid: Option<i64>,
    /// The recorded disks that the recording was written to.
    pub output_disks: Vec<String>,
    /// User and system time, without the BPF programs'.
    pub cpu_ns: i64,
    /// The BPF programs' run time. Null unless the kernel's BPF statistics were on.
    pub bpf_ns: Option<i64>,
    /// Peak resident memory.
    pub memory_bytes: u64,
}
