//! Reads a process's facts and mappings from /proc. A read can hang while the process waits for a
//! disk.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::sync::Arc;

use iotape_format::tables::Task;
use nix::time::{ClockId, clock_gettime};
use procfs::ProcessCGroups;
use procfs::process::{Process, Stat, StatFlags};

use super::side_band::Region;
use crate::clock::{Clock, nanos};
use crate::host::proc::{living_thread, parsed, text_of};
use crate::symbols::code::Identity;

const MAX_GENERATIONS: usize = 64;

#[derive(Clone)]
pub struct Facts {
    /// The process's row in `tasks`, without its `comm`.
    pub task: Task,
    pub cgroup: Option<Arc<str>>,
}

impl Facts {
    pub(super) fn read(pid: u32, clock: Clock, has_command: bool) -> Option<Self> {
        let process = Process::new(pid as i32).ok()?;
        let thread = living_thread(pid);
        let cgroups = parsed::<ProcessCGroups>(format!("/proc/{thread}/cgroup"));
        let cgroups = cgroups.map(|all| all.0).unwrap_or_default();
        // Only one line is parsed, since parsing the whole file costs more than a short process
        // does.
        let status = text_of(format!("/proc/{pid}/status").as_ref()).ok()?;
        let numbers = status.lines().find_map(|line| line.strip_prefix("NSpid:"));
        let ns_pid: Option<i32> = numbers.and_then(|all| all.rsplit('\t').next()?.parse().ok());
        let pid_ns = fs::metadata(format!("/proc/{thread}/ns/pid")).map_or(0, |file| file.ino());
        // Skip a process that is exiting, since it shows the root as its v1 cgroup.
        let is_alive =
            |stat: &Stat| stat.flags & StatFlags::PF_EXITING.bits() == 0 || thread != pid;
        let stat = process.stat().ok().filter(is_alive)?;
        let booted_ns = clock.now() - nanos(clock_gettime(ClockId::CLOCK_BOOTTIME).ok()?.into());
        let task = Task {
            time_ns: booted_ns
                + (stat.starttime * (1_000_000_000 / procfs::ticks_per_second())) as i64,
            pid: pid.into(),
            ppid: stat.ppid.into(),
            ns_pid: ns_pid.unwrap_or(stat.pid).into(),
            pid_ns: pid_ns as i64,
            in_command: has_command && is_recorder_or_below(stat.ppid),
            kernel: stat.flags & StatFlags::PF_KTHREAD.bits() != 0,
            ..Task::default()
        };
        let v1 = cgroups
            .iter()
            .find(|it| it.controllers.iter().any(|name| name == "blkio") && it.pathname != "/");
        let shown = v1.or(cgroups.iter().find(|it| it.hierarchy == 0));
        Some(Self { task, cgroup: shown.map(|it| it.pathname.as_str().into()) })
    }

    /// Derives the facts of a child, which may end before /proc can be read. In another PID
    /// namespace, its `ns_pid` is unknown.
    pub(super) fn of_child(&self, pid: u32, time_ns: i64) -> Self {
        let parent = self.task;
        let task = Task {
            time_ns,
            pid: pid.into(),
            ppid: parent.pid,
            ns_pid: if parent.ns_pid == parent.pid { pid.into() } else { 0 },
            in_command: parent.in_command || parent.pid == i64::from(std::process::id()),
            ..parent
        };
        Self { task, cgroup: self.cgroup.clone() }
    }
}

fn is_recorder_or_below(pid: i32) -> bool {
    let parent = |pid: &i32| Some(Process::new(*pid).ok()?.stat().ok()?.ppid);
    std::iter::successors(Some(pid), parent)
        .take(MAX_GENERATIONS)
        .any(|pid| pid as u32 == std::process::id())
}

/// Up to so many words of a thread's stack, if it is blocked at `sp` after they have been read.
pub fn blocked_stack(tid: u32, sp: u64, words: usize) -> Option<Vec<u64>> {
    let mut bytes = vec![0; 8 * words];
    File::open(format!("/proc/{tid}/mem")).ok()?.read_at(&mut bytes, sp).ok()?;
    let call = text_of(format!("/proc/{tid}/syscall").as_ref()).ok()?;
    let is_there = call.split_whitespace().nth_back(1) == Some(&format!("{sp:#x}"));
    is_there.then(|| bytes.as_chunks().0.iter().copied().map(u64::from_ne_bytes).collect())
}

pub fn regions(pid: u32) -> Vec<Region> {
    let listing = fs::read(format!("/proc/{}/maps", living_thread(pid))).unwrap_or_default();
    listing.split(|byte| *byte == b'\n').filter_map(region).collect()
}

/// Parses one line of /proc/PID/maps. procfs would refuse the whole listing over one path that is
/// not UTF-8.
fn region(line: &[u8]) -> Option<Region> {
    let mut words = line.splitn(6, |byte| *byte == b' ');
    let mut word = || str::from_utf8(words.next()?).ok();
    let ((start, end), _) = (word()?.split_once('-')?, word().filter(|modes| modes.contains('x'))?);
    let (offset, (major, minor), number) =
        (word()?, word()?.split_once(':')?, word()?.parse().ok()?);
    let hex = |digits| u64::from_str_radix(digits, 16).ok();
    Some(Region {
        addresses: hex(start)?..hex(end)?,
        offset: hex(offset)?,
        path: OsStr::from_bytes(words.next().unwrap_or_default().trim_ascii_start()).into(),
        identity: Identity::Inode {
            device: libc::makedev(hex(major)? as u32, hex(minor)? as u32),
            number,
        },
    })
}

pub fn all_processes() -> Vec<u32> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}
