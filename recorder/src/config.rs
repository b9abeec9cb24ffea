//! What to record and how, with every default applied. Code outside `cli` sees only this, not the
//! arguments.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use iotape_format::tables::{CPU, EVENTS};

/// A field without a comment is the option of its name. `None` leaves the choice to the code that
/// uses it, where the default depends on the host.
pub struct Config {
    /// `None` is standard output.
    pub folder: Option<PathBuf>,
    pub force: bool,
    pub labels: Vec<(String, String)>,
    pub host: Option<String>,
    pub user: Option<String>,
    pub live: Option<LiveView>,

    /// Empty if there is no COMMAND.
    pub command: Vec<OsString>,
    pub sync: bool,
    pub own_cgroup: bool,
    pub target: Option<Target>,

    /// The names of the sources that were chosen, by default or by an option.
    pub sources: BTreeSet<&'static str>,
    /// Those of `sources` that a recording may go without, if the host cannot record them.
    pub optional_sources: BTreeSet<&'static str>,
    /// Those of `sources` whose rows have stacks.
    pub sources_with_stacks: Vec<&'static str>,
    pub has_user_stacks: bool,
    pub disks: Vec<String>,
    pub pids: Vec<u32>,
    pub cgroup: Option<String>,
    pub only_slower: Option<Duration>,
    pub files: bool,

    pub cpu: CpuConfig,
    pub min_wait: Duration,
    pub min_offcpu: Duration,
    pub counters: Vec<String>,
    /// One futex call in this many is kept.
    pub futex_sample: u32,
    pub funcs: FuncsConfig,
    pub system: SystemConfig,

    /// `None` is no limit.
    pub duration: Option<Duration>,
    pub keep: Option<Duration>,
    pub stop_on_latency: Option<Duration>,
    pub saves: SavesConfig,
    pub max_size: Option<u64>,
    pub min_free: Option<u64>,

    pub buffer: Option<u64>,
    pub backlog: u64,
    pub max_inflight: Option<u32>,
    pub segment: Duration,
    pub skip_completions: u32,
    pub backup_probes: bool,
    pub skip_switch_ins: bool,
    pub events: Vec<EventSpec>,
}

pub struct SavesConfig {
    pub on_latency: Option<Duration>,
    pub max_count: u32,
    pub max_bytes: Option<u64>,
    pub hook: Option<OsString>,
}

/// A view of the analyzer, and the source that it reads.
#[derive(Clone, Copy)]
pub struct LiveView {
    pub name: &'static str,
    pub source: &'static str,
}

/// A running service, which is treated as COMMAND would be.
#[derive(Clone, Debug, PartialEq)]
pub enum Target {
    /// With its descendants.
    Process(u32),
    /// With the cgroups beneath it.
    Cgroup(String),
}

#[derive(Clone, Copy)]
pub struct CpuConfig {
    pub frequency: u32,
    pub unwind: Unwind,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Unwind {
    Fp,
    Dwarf,
}

pub struct FuncsConfig {
    pub wanted: Vec<FunctionSpec>,
    pub uretprobes: bool,
    /// The share of their target's CPU time that the probes may take. `None` is no limit.
    pub budget: Option<f64>,
}

/// BINARY:SYMBOL, as typed.
#[derive(Clone, Debug, PartialEq)]
pub struct FunctionSpec {
    pub binary: String,
    pub symbol: String,
}

/// `GLOB`, or `GLOB if FILTER`.
#[derive(Clone)]
pub struct EventSpec {
    pub glob: String,
    pub filter: Option<String>,
}

pub struct SystemConfig {
    pub max_processes: u16,
    pub max_cgroups: u16,
    /// The folder that holds proc and sys.
    pub root: PathBuf,
}

impl Config {
    pub fn records(&self, source: &str) -> bool {
        self.sources.contains(source)
    }

    pub fn requires(&self, source: &str) -> bool {
        self.records(source) && !self.optional_sources.contains(source)
    }

    /// Whether it is a flight recorder, which outlasts a full disk, a restart and a step of the clock.
    pub fn goes_on(&self) -> bool {
        self.saves.on_latency.is_some()
    }

    /// The latency that stops the recording or saves it.
    pub fn trigger(&self) -> Option<Duration> {
        self.stop_on_latency.or(self.saves.on_latency)
    }

    pub fn target_pid(&self) -> Option<u32> {
        if let Some(Target::Process(pid)) = self.target { Some(pid) } else { None }
    }

    pub fn target_cgroup(&self) -> Option<&str> {
        if let Some(Target::Cgroup(path)) = &self.target { Some(path) } else { None }
    }

    /// Whether perf samples for some source, whose rows then need their threads' names and cgroups.
    pub fn has_samples(&self) -> bool {
        self.records(CPU.name) || self.records(EVENTS.name)
    }

    pub fn filters_tasks(&self) -> bool {
        !self.pids.is_empty() || self.cgroup.is_some()
    }

    /// Whether the sources that follow threads follow COMMAND's. They do unless --pid or --cgroup
    /// is given.
    pub fn follows_command(&self) -> bool {
        !self.command.is_empty() && !self.filters_tasks()
    }
}
