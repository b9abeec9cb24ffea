//! The processes, cgroup or host that a perf event is opened for.

use std::collections::BTreeSet;
use std::fs::{self, File};

use anyhow::{Context, Result, bail};
use perf_event_open_sys::bindings::{PERF_COUNT_SW_DUMMY, PERF_TYPE_SOFTWARE};
use procfs::process::{MountInfo, Process};

use super::{Event, OpenError, attributes};
use crate::config::Config;
use crate::host::disks::Mounts;
use crate::host::proc::process_of;

pub enum Targets {
    /// These processes or threads, and all that they start from now on.
    Pids(Vec<u32>),
    /// The cgroup's open folder.
    Cgroup(File),
    /// Whatever the thread that opens the event goes on to run, from its exec.
    Command,
    Host,
}

impl Targets {
    pub fn from_config(config: &Config) -> Result<Self> {
        Ok(match (&config.cgroup, config.pids.is_empty()) {
            (Some(_), false) => bail!("perf events follow --pid or --cgroup: give only one"),
            (Some(path), true) => Self::cgroup(path)?,
            (None, false) => Self::Pids(config.pids.clone()),
            (None, true) if config.follows_command() => Self::Command,
            (None, true) => Self::Host,
        })
    }

    /// Tries a dummy event first, since a cgroup without the perf_event controller gives the same
    /// error as an event that the machine lacks.
    fn cgroup(path: &str) -> Result<Self> {
        let targets = Self::Cgroup(open_cgroup(path)?);
        let dummy = attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY.into());
        if let Err(OpenError::Unsupported(_)) = Event::counting(dummy, &targets) {
            bail!(
                "perf events cannot follow the cgroup {path:?}: enable any controller in the root's \
                 cgroup.subtree_control, or use --pid"
            );
        }
        Ok(targets)
    }
}

/// Expands each process ID to all of its threads. A thread ID stands only for that thread.
pub fn threads_of(pids: &[u32]) -> Result<BTreeSet<i32>> {
    let mut threads = BTreeSet::new();
    for pid in pids.iter().map(|pid| *pid as i32) {
        let missing = || format!("there is no process or thread {pid}");
        let process = Process::new(pid).ok().with_context(missing)?;
        if process_of(pid as u32).with_context(missing)? == pid as u32 {
            threads.extend(process.tasks()?.flatten().map(|thread| thread.tid));
        }
        threads.insert(pid);
    }
    Ok(threads)
}

pub fn online_cpus() -> Result<Vec<i32>> {
    const LIST: &str = "/sys/devices/system/cpu/online";
    let mut cpus = Vec::new();
    for range in fs::read_to_string(LIST).context(LIST)?.trim().split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        cpus.extend(first.parse::<i32>()?..=last.parse()?);
    }
    Ok(cpus)
}

/// The perf_event controller belongs to cgroup v2 unless a v1 hierarchy has it.
fn open_cgroup(path: &str) -> Result<File> {
    let mounts = Mounts::read();
    let is_v1 = |mount: &MountInfo| {
        mount.fs_type == "cgroup" && mount.super_options.contains_key("perf_event")
    };
    let has_v1 = mounts.all().iter().any(is_v1);
    let has_controller =
        |mount: &MountInfo| if has_v1 { is_v1(mount) } else { mount.fs_type == "cgroup2" };
    let hierarchy = if has_v1 { "v1's perf_event" } else { "cgroup v2" };
    let Some(folder) = mounts.cgroup_folder(path, has_controller) else {
        bail!("there is no cgroup {path:?} in {hierarchy}, which perf events follow: use --pid");
    };
    Ok(File::open(folder)?)
}
