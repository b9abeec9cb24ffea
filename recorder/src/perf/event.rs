//! One perf event, opened once for each thread or CPU of its targets.

use std::ffi::CString;
use std::fs::File;
use std::io::Read;
use std::os::fd::{AsRawFd, FromRawFd};

use anyhow::{Context, Result, anyhow};
use nix::errno::Errno;
use perf_event_open_sys::bindings::{self, perf_event_attr};
use perf_event_open_sys::{ioctls, perf_event_open};

use super::targets::{online_cpus, threads_of};
use super::{OpenError, Targets};

pub const ANY: i32 = -1;
pub const THIS_THREAD: i32 = 0;

/// `kind` is a `PERF_TYPE_*`, and `config` one of its `PERF_COUNT_*`.
pub fn attributes(kind: u32, config: u64) -> perf_event_attr {
    let size = size_of::<perf_event_attr>() as u32;
    perf_event_attr { type_: kind, size, config, ..perf_event_attr::default() }
}

/// Totals since the event was opened.
#[derive(Clone, Copy, Default)]
pub struct Reading {
    pub value: u64,
    pub enabled_ns: u64,
    pub running_ns: u64,
}

pub struct Event {
    /// The event's descriptors, each with its CPU or `ANY`.
    pub(super) files: Vec<(i32, File)>,
    starts_at_exec: bool,
    /// Reading it gives the number of records that were lost.
    pub(super) counts_loss: bool,
}

impl Event {
    /// An event to [`read`](Self::read). For COMMAND, call this on the thread that will start it.
    pub fn counting(mut attributes: perf_event_attr, targets: &Targets) -> Result<Self, OpenError> {
        let times =
            bindings::PERF_FORMAT_TOTAL_TIME_ENABLED | bindings::PERF_FORMAT_TOTAL_TIME_RUNNING;
        attributes.read_format = times.into();
        Self::open(attributes, targets, matches!(targets, Targets::Cgroup(_) | Targets::Host))
    }

    /// An event for a [`Stream`](super::Stream). Its times are on the kernel's monotonic clock. For
    /// COMMAND, call this on the thread that will start it.
    pub fn sampling(mut attributes: perf_event_attr, targets: &Targets) -> Result<Self, OpenError> {
        attributes.set_use_clockid(1);
        attributes.clockid = libc::CLOCK_MONOTONIC;
        attributes.set_watermark(1);
        // PERF_FORMAT_LOST needs Linux 6.0.
        let counting =
            perf_event_attr { read_format: bindings::PERF_FORMAT_LOST.into(), ..attributes };
        match Self::open(counting, targets, true) {
            Err(OpenError::Unsupported(Errno::EINVAL)) => Self::open(attributes, targets, true),
            opened => Ok(Self { counts_loss: true, ..opened? }),
        }
    }

    fn open(
        mut attributes: perf_event_attr,
        targets: &Targets,
        per_cpu: bool,
    ) -> Result<Self, OpenError> {
        let starts_at_exec = matches!(targets, Targets::Command);
        attributes.set_disabled(1);
        attributes.set_enable_on_exec(starts_at_exec.into());
        attributes.set_inherit(
            matches!(targets, Targets::Command | Targets::Pids(_) | Targets::Service(_)).into(),
        );
        let (subjects, flags) = match targets {
            Targets::Pids(pids) => (threads_of(pids).map_err(OpenError::Other)?, 0),
            Targets::Service(pids) => {
                (pids.iter().flat_map(|pid| threads_of(&[*pid]).unwrap_or_default()).collect(), 0)
            }
            Targets::Cgroup(folder) => {
                ([folder.as_raw_fd()].into(), bindings::PERF_FLAG_PID_CGROUP)
            }
            Targets::Command => ([THIS_THREAD].into(), 0),
            Targets::Host => ([ANY].into(), 0),
        };
        let cpus = if per_cpu { online_cpus().map_err(OpenError::Other)? } else { vec![ANY] };
        let mut files = Vec::new();
        for subject in subjects {
            for &cpu in &cpus {
                match open_one(attributes, subject, cpu, flags) {
                    Ok(file) => files.push((cpu, file)),
                    // The target thread has just ended.
                    Err(Errno::ESRCH) => break,
                    Err(errno) => return Err(errno.into()),
                }
            }
        }
        if files.is_empty() {
            return Err(OpenError::Other(anyhow!("the processes to follow have all ended")));
        }
        Ok(Self { files, starts_at_exec, counts_loss: false })
    }

    /// `filter` is in the kernel's language for tracepoints.
    pub fn set_filter(&self, filter: &str) -> Result<()> {
        let filter = CString::new(filter)?;
        for (_, file) in &self.files {
            // SAFETY: the request only reads the string, and the descriptor is open.
            Errno::result(unsafe {
                ioctls::SET_FILTER(file.as_raw_fd(), filter.as_ptr().cast_mut())
            })?;
        }
        Ok(())
    }

    pub fn enable(&self) -> Result<()> {
        if self.starts_at_exec { Ok(()) } else { self.control(ioctls::ENABLE) }
    }

    pub fn disable(&self) -> Result<()> {
        self.control(ioctls::DISABLE)
    }

    fn control(&self, request: unsafe fn(i32, u32) -> i32) -> Result<()> {
        for (_, file) in &self.files {
            // SAFETY: both requests take an integer, and the descriptor is open.
            Errno::result(unsafe { request(file.as_raw_fd(), 0) })
                .context("cannot start or stop a perf event")?;
        }
        Ok(())
    }

    /// One reading for each thread or CPU, always in the same order. Each is multiplexed by itself.
    pub fn read(&self) -> Result<Vec<Reading>> {
        let read = |mut file: &File| {
            let mut words = [[0; 8]; 3];
            file.read_exact(words.as_flattened_mut()).context("cannot read a perf event")?;
            let [value, enabled_ns, running_ns] = words.map(u64::from_ne_bytes);
            Ok(Reading { value, enabled_ns, running_ns })
        };
        self.files.iter().map(|(_, file)| read(file)).collect()
    }
}

/// `task` and `cpu` are as perf_event_open(2) takes them.
pub fn open_for(attributes: perf_event_attr, task: i32, cpu: i32) -> nix::Result<File> {
    open_one(attributes, task, cpu, 0)
}

fn open_one(
    mut attributes: perf_event_attr,
    subject: i32,
    cpu: i32,
    flags: u32,
) -> nix::Result<File> {
    let flags = (flags | bindings::PERF_FLAG_FD_CLOEXEC).into();
    // SAFETY: the attributes are as large as they say, and a descriptor that comes back is new.
    unsafe {
        let opened = Errno::result(perf_event_open(&mut attributes, subject, cpu, ANY, flags))?;
        Ok(File::from_raw_fd(opened))
    }
}
