//! The command line.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use bytesize::ByteSize;
use clap::Parser;
use clap::builder::PossibleValuesParser;

use crate::source::SOURCES;
use crate::{counters, cpu, funcs, futex, manuals, offcpu, system};

const DEFAULT_DURATION: Duration = Duration::from_secs(60);
/// Keeps every sum of times far from overflow.
const LONGEST_DURATION: Duration = Duration::from_secs(10 * 365 * 24 * 3600);

/// Record every block I/O on this host, and on request what its programs ran and waited for, to be explained later by `iotape report`.
#[derive(Parser)]
#[command(name = "iotape-record", version, arg_required_else_help = true)]
#[cfg_attr(feature = "static", command(after_help = STATIC_NOTICE))]
pub struct Args {
    /// The folder to create, such as db1.tape, or - for a tar on standard output
    #[arg(short, long, value_name = "PATH", required_unless_present_any = ["check", "manuals"])]
    pub output: Option<PathBuf>,

    /// Replace a recording that is already at PATH
    #[arg(long)]
    pub force: bool,

    /// List what this host can record, and why not
    #[arg(long)]
    pub check: bool,

    #[command(flatten)]
    pub manuals: manuals::Options,

    /// Store a label in the manifest
    #[arg(long = "label", value_name = "KEY=VALUE", value_parser = label)]
    pub labels: Vec<(String, String)>,

    /// Store this name instead of the host's own
    #[arg(long, value_name = "NAME")]
    pub host: Option<String>,

    /// Give the recording to this user, and run COMMAND as them
    #[arg(long, value_name = "NAME")]
    pub user: Option<String>,

    /// Sync before COMMAND and after it, so that its buffered writes are recorded and no older ones
    #[arg(long, requires = "command")]
    pub sync: bool,

    /// Run COMMAND in a new cgroup, which tells its writeback from that of other jobs
    #[arg(long, requires = "command")]
    pub own_cgroup: bool,

    /// A disk, partition, device link or mount point, with the disks beneath it [default: every disk]
    #[arg(long = "disk", value_name = "NAME", help_heading = WHAT)]
    pub disks: Vec<String>,

    /// Keep only the I/O and other events of this process or thread
    #[arg(long = "pid", value_name = "N", value_delimiter = ',', help_heading = WHAT)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=i32::MAX.into()))]
    pub pids: Vec<u32>,

    /// Keep only the events of this cgroup and those beneath it
    #[arg(long, value_name = "PATH", help_heading = WHAT)]
    pub cgroup: Option<String>,

    /// Keep only I/O that takes at least this long, and count the rest
    #[arg(long, value_name = "TIME", value_parser = duration, help_heading = WHAT)]
    pub only_slower: Option<Duration>,

    /// Also record the file behind buffered I/O
    #[arg(long, help_heading = WHAT)]
    pub files: bool,

    /// Record these sources too, and fail if one is unavailable
    #[arg(long, value_name = "SOURCE,...", value_delimiter = ',', value_parser = sources(), help_heading = WHAT)]
    pub with: Vec<String>,

    /// Leave out these sources
    #[arg(long, value_name = "SOURCE,...", value_delimiter = ',', value_parser = sources(), help_heading = WHAT)]
    pub without: Vec<String>,

    #[command(flatten)]
    pub cpu: cpu::Options,

    #[command(flatten)]
    pub offcpu: offcpu::Options,

    #[command(flatten)]
    pub counters: counters::Options,

    #[command(flatten)]
    pub futex: futex::Options,

    #[command(flatten)]
    pub funcs: funcs::Options,

    #[command(flatten)]
    pub system: system::Options,

    /// Stop after this long [default: 60s, but no limit with COMMAND, --keep or --stop-on-latency]
    #[arg(short, long, value_name = "TIME", value_parser = duration, help_heading = WHEN)]
    duration: Option<Duration>,

    /// Run on, keeping only this much of the recent past
    #[arg(long, value_name = "TIME", value_parser = duration, help_heading = WHEN)]
    pub keep: Option<Duration>,

    /// Stop 3 s after any I/O, finished or not, has taken this long
    #[arg(long, value_name = "TIME", value_parser = duration, help_heading = WHEN)]
    pub stop_on_latency: Option<Duration>,

    /// Stop before the recording grows past this
    #[arg(long, value_name = "SIZE", value_parser = size, help_heading = WHEN)]
    pub max_size: Option<u64>,

    /// Stop before less than this is free where PATH is; 0 lifts it [default: 5%, at most 1GiB]
    #[arg(long, value_name = "SIZE", value_parser = size, help_heading = WHEN)]
    pub min_free: Option<u64>,

    /// Each source's ring buffers, all CPUs together [default: 8MiB a CPU for block, and at most 4MiB a CPU for others]
    #[arg(long, value_name = "SIZE", value_parser = size, help_heading = TUNING)]
    pub buffer: Option<u64>,

    /// How much output may wait in memory for a slow disk or reader
    #[arg(long, value_name = "SIZE", value_parser = size, default_value = "48MiB", help_heading = TUNING)]
    pub backlog: u64,

    /// How many bios, or threads, can be followed at once [default: 65536 bios or more, 32768 threads]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(2..=1 << 22), help_heading = TUNING)]
    pub max_inflight: Option<u32>,

    /// Close the open segments at least this often
    #[arg(long, value_name = "TIME", value_parser = duration, default_value = "5s", help_heading = TUNING)]
    pub segment: Duration,

    /// Fault injection for tests: ignore the first N completions, as the kernel may
    #[arg(long, value_name = "N", hide = true, default_value_t = 0)]
    pub skip_completions: u32,

    /// Run this, and record until it ends
    #[arg(last = true)]
    pub command: Vec<OsString>,
}

#[cfg(feature = "static")]
const STATIC_NOTICE: &str = "This file holds the GNU C Library and libelf, which are under the GNU \
    LGPL. NOTICES, which comes with it, has their licences and says how to relink it.";

const WHAT: &str = "What to record";
pub const SOURCES_HEADING: &str = "Options of the sources";
const WHEN: &str = "When to stop";
const TUNING: &str = "Tuning";

impl Args {
    /// The folder to write, or `None` for standard output.
    pub fn folder(&self) -> Option<&Path> {
        self.output.as_deref().filter(|path| *path != Path::new("-"))
    }

    pub fn duration(&self) -> Option<Duration> {
        let ends_otherwise =
            !self.command.is_empty() || self.keep.is_some() || self.stop_on_latency.is_some();
        self.duration.or((!ends_otherwise).then_some(DEFAULT_DURATION))
    }

    pub fn filters_tasks(&self) -> bool {
        !self.pids.is_empty() || self.cgroup.is_some()
    }

    /// The sources that follow threads take COMMAND's, unless told which.
    pub fn follows_command(&self) -> bool {
        !self.command.is_empty() && !self.filters_tasks()
    }

    pub fn records(&self, source: &str) -> bool {
        let is_in = |list: &[String]| list.iter().any(|name| name == source);
        let is_implied = SOURCES.iter().any(|kind| kind.name == source && (kind.is_implied)(self));
        (is_implied || is_in(&self.with)) && !is_in(&self.without)
    }
}

fn sources() -> PossibleValuesParser {
    PossibleValuesParser::new(SOURCES.iter().map(|source| source.name))
}

fn label(text: &str) -> Result<(String, String), String> {
    match text.split_once('=') {
        Some((key, value)) if !key.is_empty() => Ok((key.into(), value.into())),
        _ => Err("write it as KEY=VALUE".into()),
    }
}

pub fn duration(text: &str) -> Result<Duration, String> {
    match humantime::parse_duration(text) {
        Ok(duration) if duration.is_zero() => Err("it must be longer than 0".into()),
        Ok(duration) if duration > LONGEST_DURATION => Err("it must be under 10 years".into()),
        Ok(duration) => Ok(duration),
        Err(error) => Err(format!("{error}; write it like 500ms, 60s or 10m")),
    }
}

/// A bare `k`, `M` or `G` is binary, as it is for dd and fio.
pub fn size(text: &str) -> Result<u64, String> {
    let is_bare = text.ends_with(['k', 'K', 'm', 'M', 'g', 'G', 't', 'T']);
    let size = if is_bare { format!("{text}iB").parse() } else { text.parse() };
    size.map(|size: ByteSize| size.as_u64()).map_err(|_| "write it like 64k, 16MiB or 1GB".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn duration_of(args: &str) -> Option<Duration> {
        Args::parse_from(format!("iotape-record -o x {args}").split_whitespace()).duration()
    }

    #[test]
    fn the_default_duration_applies_only_when_nothing_else_ends_the_recording() {
        assert_eq!(duration_of(""), Some(Duration::from_secs(60)));
        assert_eq!(duration_of("-- true"), None);
        assert_eq!(duration_of("--keep 10m"), None);
        assert_eq!(duration_of("--stop-on-latency 1s"), None);
        assert_eq!(duration_of("--duration 1.5s -- true"), Some(Duration::from_millis(1500)));
    }

    #[test]
    fn sizes_read_as_people_type_them() {
        assert_eq!(size("64k"), Ok(65_536));
        assert_eq!(size("64KiB"), Ok(65_536));
        assert_eq!(size("1.5M"), Ok(1_572_864));
        assert_eq!(size("1 GB"), Ok(1_000_000_000));
        assert_eq!(size("4096"), Ok(4096));
        assert!(size("lots").is_err());
    }
}
