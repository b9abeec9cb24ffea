//! The processes, cgroup or host that a perf event is opened for.

use std::collections::BTreeSet;
use std::fs::{self, File};

use anyhow::{Context, Result};
use procfs::process::Process;

use crate::host::proc::process_of;

pub enum Targets {
    /// These processes or threads, and all that they start from now on.
    Pids(Vec<u32>),
    /// The same for a target's processes, some of which may have ended by the time they are opened.
    Service(Vec<u32>),
    /// The cgroup's open folder.
    Cgroup(File),
    /// Whatever the thread that opens the event goes on to run, from its exec.
    Command,
    Host,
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
