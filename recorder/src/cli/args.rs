//! Every option, with its help.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::Parser;
use clap::builder::{ArgPredicate, PossibleValuesParser};
use clap_complete::Shell;
use iotape_format::parse_size as size;

use super::parse::{self, duration};
use super::target;
use crate::config::{EventSpec, FunctionSpec, LiveView, Target, Unwind};
use crate::sources::{COUNTER_EVENTS, SOURCES};

/// Record every block I/O on this host and who waited for it, and on request what its programs ran, to be explained later by `iotape report`.
///
/// Sizes are written as 64k or 64KiB (both binary) or 1GB, and times as 500ms, 1.5s or 10m. The
/// exit status is 0, or 2 after an error. With COMMAND it is the command's, or 125 if the recorder
/// itself failed.
#[derive(Parser)]
#[command(name = "iotape-record", version, arg_required_else_help = true)]
#[cfg_attr(feature = "static", command(after_help = STATIC_NOTICE))]
pub struct Args {
    /// The folder to create, such as db1.tape, or - for a tar on standard output
    ///
    /// The recording is private to its owner, who is --user, or else the user who called sudo. No
    /// symbolic link is followed unless root, the recorder's user or the owner made it. Writing to
    /// a recorded disk gets a note, and reports mark the recorder's own I/O. A stream is never
    /// written to a terminal, and one that is cut off opens up to its last whole segment.
    #[arg(short, long, value_name = "PATH", required_unless_present_any = ["check", "list_events", "manuals"])]
    pub output: Option<PathBuf>,

    /// Replace a recording that is already at PATH
    ///
    /// Only files that the manifest lists, or whose Parquet metadata is iotape's, are deleted. A
    /// folder that holds anything else, or that is still being written, is refused.
    #[arg(long)]
    pub force: bool,

    /// Print this view of each second while recording, by running iotape
    ///
    /// This turns on the view's source, and runs `iotape VIEW --follow` as the recording's owner.
    /// To give the view options, run that yourself in another terminal. The view goes to standard
    /// output, or with COMMAND to standard error, and never holds up the recording.
    ///
    /// The recorder takes the iotape beside itself, or else the first on PATH. It fails before
    /// recording if there is none, or if another user could have changed that file.
    #[arg(long, value_name = "VIEW", value_parser = parse::live_view())]
    pub live: Option<LiveView>,

    /// List what this host can record, and why not
    #[arg(long)]
    pub check: bool,

    /// Print the script that completes this command in a shell
    #[arg(long, value_name = "SHELL", group = "manuals")]
    pub completions: Option<Shell>,

    /// Write the man page into this folder
    #[arg(long, value_name = "FOLDER", group = "manuals", hide = true)]
    pub man: Option<PathBuf>,

    /// Store a label in the manifest
    #[arg(long = "label", value_name = "KEY=VALUE", value_parser = parse::label)]
    pub labels: Vec<(String, String)>,

    /// Store this name instead of the host's own
    #[arg(long, value_name = "NAME")]
    pub host: Option<String>,

    /// Give the recording to this user, and run COMMAND as them
    ///
    /// The host's getent and id look the user up, so LDAP and SSSD work.
    #[arg(long, value_name = "NAME")]
    pub user: Option<String>,

    /// Sync before COMMAND and after it, so that its buffered writes are recorded and no older ones
    #[arg(long, requires = "command")]
    pub sync: bool,

    /// Run COMMAND in a new cgroup, which tells its writeback from that of other jobs
    ///
    /// This needs cgroup v2 with the io and memory controllers, and the host's cgroup namespace. If
    /// those are missing, or if the move would lift a limit on memory, CPU, I/O or cpusets, the
    /// command stays where it is, with a note. pids.max is copied.
    ///
    /// The new cgroup goes under the nearest one above the recorder that passes on both
    /// controllers. If there is none, they are turned on at the root until the last such recorder
    /// ends. Processes that outlive the recorder go back to its cgroup.
    #[arg(long, requires = "command")]
    pub own_cgroup: bool,

    /// Follow a running service and its descendants as if it were COMMAND, while block keeps the whole disk
    ///
    /// A PID stands for that process and its descendants, old and new. A unit, such as postgresql,
    /// stands for its cgroup, or for that of a template's only running instance. A cgroup's path
    /// includes those beneath it. In the analyzer, --in-command selects the target.
    #[arg(long, value_name = "PID|UNIT|CGROUP", value_parser = target::parse, help_heading = WHAT)]
    #[arg(conflicts_with_all = ["command", "pids", "cgroup"])]
    pub target: Option<Target>,

    /// A disk, partition, device link or mount point, with the disks beneath it [default: every disk]
    ///
    /// Any other path with a / stands for the whole disks that hold its filesystem. A partition
    /// keeps only its own sectors and the disk's flushes, and at most 16 of a disk can be named.
    ///
    /// waits keeps the sleeps whose request or filesystem is on these disks. A sleep that shows
    /// neither, as in memory reclaim, goes by the disk that its thread last waited for.
    #[arg(long = "disk", value_name = "NAME", help_heading = WHAT)]
    pub disks: Vec<String>,

    /// Keep only the I/O and other events of this process or thread
    ///
    /// This keeps what it submits or dirties, and not what its children do, except that counters
    /// includes the children that it starts later. N is as the recorder's PID namespace numbers it,
    /// and at most 64 can be given. cpu, counters and events take descriptors for each thread, so
    /// prefer --cgroup for thousands of threads. They cannot take both options.
    #[arg(long = "pid", value_name = "N", value_delimiter = ',', help_heading = WHAT)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=i32::MAX.into()))]
    pub pids: Vec<u32>,

    /// Keep only the events of this cgroup and those beneath it
    ///
    /// PATH is under /sys/fs/cgroup, or as /proc/PID/cgroup shows it. The cgroup is one of v2, or
    /// of v1's blkio or, for cpu, v1's perf_event.
    #[arg(long, value_name = "PATH", help_heading = WHAT)]
    pub cgroup: Option<String>,

    /// Keep only I/O that takes at least this long, and count the rest
    ///
    /// Requests whose start was not seen are kept too, and so are all waits. Percentiles then cover
    /// only the kept requests.
    #[arg(long, value_name = "TIME", value_parser = duration, help_heading = WHAT)]
    pub only_slower: Option<Duration>,

    /// Record the files behind I/O and waits, which is the default
    #[arg(long, overrides_with = "no_files", help_heading = WHAT)]
    pub files: bool,

    /// Record no file's name
    #[arg(long, help_heading = WHAT)]
    pub no_files: bool,

    /// Record these sources too, and fail if one is unavailable; `all` adds those that this host has
    ///
    /// `all` leaves out funcs and events, which need --func and --event. If the host cannot run
    /// waits and this option does not name it, the rest is recorded with a warning.
    #[arg(long, value_name = "SOURCE,...", value_delimiter = ',', value_parser = sources(&[ALL]), help_heading = WHAT)]
    pub with: Vec<String>,

    /// Leave out these sources
    ///
    /// Leaving out block also leaves out waits, unless --with names it. Sleeps then have no
    /// requests, so that io.max reads as `disk`. waits, cpu, offcpu and klocks always have stacks.
    /// Leaving out stacks makes futex cheaper, but locks that park their waiters then look idle.
    #[arg(long, value_name = "SOURCE,...", value_delimiter = ',', value_parser = sources(&[]), help_heading = WHAT)]
    pub without: Vec<String>,

    /// waits: keep only sleeps of at least this long, and count the rest
    ///
    /// The manifest has the number and the sum of the shorter sleeps, on any disk or none, and the
    /// recording is still complete.
    #[arg(long, value_name = "TIME", value_parser = duration, default_value = "100us", help_heading = OF_SOURCES)]
    pub min_wait: Duration,

    /// With cpu, how many samples to take in each second that a CPU runs
    #[arg(long, value_name = "HZ", default_value_t = 99, help_heading = OF_SOURCES)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=100_000))]
    pub frequency: u32,

    /// With cpu, how to find callers: by unwind tables, or more cheaply by frame pointers alone
    #[arg(long, value_name = "HOW", default_value = "dwarf", value_parser = parse::unwind(), help_heading = OF_SOURCES)]
    pub unwind: Unwind,

    /// With offcpu, keep only sleeps of at least this long, and count the rest
    #[arg(long, value_name = "TIME", value_parser = duration, default_value = "10us", help_heading = OF_SOURCES)]
    pub min_offcpu: Duration,

    /// Record these counters [default with counters: those of perf stat, and cache misses]
    #[arg(long, value_name = "EVENT,...", value_delimiter = ',', help_heading = OF_SOURCES)]
    #[arg(value_parser = PossibleValuesParser::new(COUNTER_EVENTS.iter().map(|event| event.name)))]
    pub counters: Vec<String>,

    /// With futex, keep one call in N, at random, for very hot locks
    ///
    /// Counts and totals are then scaled by N and labelled as estimates, and the holders of locks
    /// are not known. Loss counts only the calls that were to be kept.
    #[arg(long, value_name = "N", default_value_t = 1, help_heading = OF_SOURCES)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    pub sample: u32,

    /// Time each call of this function; SYMBOL may be mangled, demangled or a glob
    ///
    /// BINARY is a path, or a name such as db, libc or libssl.so.3. A name is looked for among the
    /// files that the --pid process has mapped, even deleted ones; then as COMMAND itself, on PATH,
    /// in LD_LIBRARY_PATH and in the usual folders. With --pid, an absolute path is as that process
    /// sees it, so paths inside a container work.
    ///
    /// A SYMBOL without parameters matches every overload, a Rust name with or without its hash,
    /// and the compiler's copies such as parse.isra.0. A glob passes over what cannot be probed,
    /// and says so. At most 64 functions are probed at a time.
    #[arg(long = "func", value_name = "BINARY:SYMBOL", value_parser = parse::function, help_heading = OF_SOURCES)]
    pub funcs: Vec<FunctionSpec>,

    /// With --func, catch returns by replacing return addresses. This CRASHES a program that throws,
    /// panics or switches stacks within a call
    ///
    /// Uretprobes cost less, and time every tail call. But calls then nest at most 64 deep, and
    /// those begun before the start have no row. On x86-64 Linux 6.11 to 6.12.13, and 6.13 to
    /// 6.13.2, they crash a process with a seccomp filter, so there they are refused unless each
    /// --pid has none.
    #[arg(long, requires = "funcs", help_heading = OF_SOURCES)]
    pub uretprobes: bool,

    /// With --func, take out probes that cost more than this share of their target's CPU time, or
    /// `off` [default: 10%, but off for a COMMAND]
    ///
    /// The costliest function goes first. The cost is the number of hits times the cost of one,
    /// which is measured at the start. The target is the threads that hit a probe, and counts as
    /// using at least a fifth of a CPU. Probes may overspend by 100 ms, so a short burst of calls
    /// is kept.
    #[arg(long, value_name = "SHARE", value_parser = parse::budget, requires = "funcs", help_heading = OF_SOURCES)]
    pub func_budget: Option<parse::Budget>,

    /// system: how many processes to follow at once
    ///
    /// Those of --pid come first; then COMMAND with its descendants, and the members of --cgroup;
    /// then those that have done I/O in the last 10 s or so. A warning says when the bound was hit.
    #[arg(long, value_name = "N", default_value_t = 32, help_heading = OF_SOURCES)]
    pub max_processes: u16,

    /// system: how many cgroups to follow at once, besides the ancestors that limit them
    #[arg(long, value_name = "N", default_value_t = 8, help_heading = OF_SOURCES)]
    pub max_cgroups: u16,

    /// For tests: the folder that holds the proc and sys to read
    #[arg(long, value_name = "PATH", default_value = "/", hide = true)]
    pub system_root: PathBuf,

    /// Stop after this long [default: 60s, but no limit with COMMAND, --keep or --stop-on-latency]
    #[arg(short, long, value_name = "TIME", value_parser = duration, help_heading = WHEN)]
    pub duration: Option<Duration>,

    /// Run on, keeping only this much of the recent past
    #[arg(long, value_name = "TIME", value_parser = duration, help_heading = WHEN)]
    pub keep: Option<Duration>,

    /// Stop 3 s after any I/O or wait for storage, finished or not, has taken this long
    #[arg(long, value_name = "TIME", value_parser = duration, help_heading = WHEN)]
    pub stop_on_latency: Option<Duration>,

    /// With --keep, save the recent past beside PATH whenever an I/O or a wait takes this long, and go on. So does SIGUSR1
    ///
    /// A request triggers a save whether or not it has finished, and so does one sleep in waits,
    /// unless it is a kernel thread's or the recorder's. A sleep that goes on is noticed when
    /// segments close, once it has lasted 1 s.
    ///
    /// The save is made when nothing has been slow for 5 s, when nothing new has joined a hang for
    /// 30 s, or at the stop. An incident that goes on is saved every 10 minutes. Until its save,
    /// --keep deletes nothing.
    #[arg(long, value_name = "TIME", value_parser = duration, requires = "keep", help_heading = SAVES)]
    #[arg(conflicts_with_all = ["stop_on_latency", "command", "live"])]
    pub save_on_latency: Option<Duration>,

    /// Delete the oldest saves beyond this many
    #[arg(long, value_name = "N", default_value_t = 20, help_heading = SAVES)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    pub max_saves: u32,

    /// Delete the oldest saves beyond this size in all [default: 10% of the filesystem, at most 4GiB]
    #[arg(long, value_name = "SIZE", value_parser = size, help_heading = SAVES)]
    pub max_saves_size: Option<u64>,

    /// Run this shell command after each save, with the save's path in $IOTAPE_SAVE
    ///
    /// It runs after the report whose first sentence the recorder prints. Both run as the
    /// recording's owner and, unless that is root, without capabilities. They take one save at a
    /// time, and at most 5 minutes each.
    #[arg(long, value_name = "COMMAND", conflicts_with = "command", help_heading = SAVES)]
    pub on_save: Option<OsString>,

    /// Stop before the recording grows past this; with --save-on-latency, keep less instead
    ///
    /// SIZE must be at least 256 KiB.
    #[arg(long, value_name = "SIZE", value_parser = size, help_heading = WHEN)]
    pub max_size: Option<u64>,

    /// Stop before less than this is free where PATH is, or with --save-on-latency stop growing; 0 lifts it [default: 5%, at most 1GiB]
    ///
    /// With --save-on-latency, old segments and saves are deleted as new ones are made, but 16 MiB
    /// of each may always be kept.
    #[arg(long, value_name = "SIZE", value_parser = size, help_heading = WHEN)]
    pub min_free: Option<u64>,

    /// Each source's ring buffers, all CPUs together [default: 8MiB a CPU up to 64MiB for block, and at most 4MiB a CPU for others]
    ///
    /// 8 MiB hold about 100,000 requests. stacks has 2 MiB a CPU, up to 64. cpu has a second's
    /// samples, from 1 to 8 MiB a CPU, and less beyond 32 CPUs or a low `ulimit -l`. The others
    /// have 4 MiB a CPU up to 128, or up to 16 for waits without offcpu or sched.
    #[arg(long, value_name = "SIZE", value_parser = size, help_heading = TUNING)]
    pub buffer: Option<u64>,

    /// How much output may wait in memory for a slow disk or reader
    #[arg(long, value_name = "SIZE", value_parser = size, default_value = "48MiB", help_heading = TUNING)]
    pub backlog: u64,

    /// How many bios, or threads, can be followed at once [default: 65536 bios or more, 32768 threads]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(2..=1 << 22), help_heading = TUNING)]
    pub max_inflight: Option<u32>,

    /// Close the open segments at least this often; with --live, the default is 1s
    #[arg(long, value_name = "TIME", value_parser = duration, default_value = "5s", help_heading = TUNING)]
    #[arg(default_value_if("live", ArgPredicate::IsPresent, "1s"))]
    pub segment: Duration,

    /// Fault injection for tests: ignore the first N completions, as the kernel may
    #[arg(long, value_name = "N", hide = true, default_value_t = 0)]
    pub skip_completions: u32,

    /// For tests and benchmarks: attach the backup completion probes from the start
    #[arg(long, hide = true)]
    pub backup_probes: bool,

    /// Fault injection for tests: ignore each switch from an idle CPU, as the kernel may
    #[arg(long, hide = true)]
    pub skip_switch_ins: bool,

    /// Record each hit of this tracepoint, or of all that a glob matches. 'GROUP:NAME if FILTER' keeps
    /// those whose fields pass, as in 'syscalls:sys_exit_read if ret < 0'
    ///
    /// GROUP may be left out. A filter runs in the kernel, uses the kernel's names for fields, and
    /// takes each argument of a system call as unsigned. It compares numbers with == != < > & and
    /// text with == != ~, joined by && and ||.
    #[arg(long = "event", short = 'e', value_name = "GROUP:NAME", value_parser = parse::event, help_heading = OF_SOURCES)]
    pub events: Vec<EventSpec>,

    /// List this host's tracepoints, with their fields
    #[arg(long, value_name = "GLOB", num_args = 0..=1, default_missing_value = "*", help_heading = OF_SOURCES)]
    pub list_events: Option<String>,

    /// Run this, and record until it ends
    ///
    /// Recording is armed before the command starts, and covers the chosen disks whoever submits or
    /// waits. The command's output passes through, to standard error with `-o -`. A signal sent to
    /// the recorder is passed on. A limit stops the recording, and then waits for the command.
    #[arg(last = true)]
    pub command: Vec<OsString>,
}

#[cfg(feature = "static")]
const STATIC_NOTICE: &str = "This file holds the GNU C Library and libelf, which are under the GNU \
    LGPL. NOTICES, which comes with it, has their licences and says how to relink it.";

const WHAT: &str = "What to record";
const OF_SOURCES: &str = "Options of the sources";
const WHEN: &str = "When to stop";
const SAVES: &str = "Saving incidents";
const TUNING: &str = "Tuning";

/// Stands for every source that needs no argument.
pub const ALL: &str = "all";

fn sources(or: &[&'static str]) -> PossibleValuesParser {
    PossibleValuesParser::new(SOURCES.iter().map(|source| source.name).chain(or.iter().copied()))
}
