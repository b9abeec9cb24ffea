//! Why a perf event could not be opened.

use std::{error, fmt, fs};

use nix::errno::Errno;
use nix::unistd::geteuid;

#[derive(Debug)]
pub enum OpenError {
    /// This machine lacks the event.
    Unsupported(Errno),
    /// The caller may not open the event. A narrower one may be allowed, such as one that excludes
    /// the kernel.
    Refused,
    Other(anyhow::Error),
}

impl From<Errno> for OpenError {
    fn from(errno: Errno) -> Self {
        use Errno::*;
        match errno {
            ENOENT | ENODEV | ENXIO | EOPNOTSUPP | EINVAL => Self::Unsupported(errno),
            EACCES | EPERM => Self::Refused,
            EMFILE => Self::Other(anyhow::anyhow!(
                "too many open files, since each CPU or followed thread needs one: raise `ulimit -Hn`"
            )),
            ENFILE => Self::Other(anyhow::anyhow!(
                "the host has too many open files: raise the sysctl fs.file-max"
            )),
            EBUSY => Self::Other(anyhow::anyhow!(
                "another profiler has the processor's counters to itself: stop it first"
            )),
            ENOSYS => Self::Other(anyhow::anyhow!("this kernel was built without perf events")),
            _ => Self::Other(anyhow::Error::new(errno).context("cannot open a perf event")),
        }
    }
}

impl fmt::Display for OpenError {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Unsupported(errno) => write!(out, "this machine lacks the event ({errno})"),
            // kernel.perf_event_paranoid does not bind root.
            Self::Refused if geteuid().is_root() => write!(
                out,
                "the kernel refuses perf events even to root: a container needs --privileged, and \
                 a security module or `confidentiality` lockdown may forbid them"
            ),
            Self::Refused => {
                let level = fs::read_to_string("/proc/sys/kernel/perf_event_paranoid");
                write!(
                    out,
                    "the kernel refuses perf events, and kernel.perf_event_paranoid is {}: run as \
                     root or with CAP_PERFMON, or lower it with sysctl (2 allows your own \
                     processes' user code, 1 their kernel code too, 0 a cgroup or the whole host)",
                    level.as_deref().map_or("unknown", str::trim)
                )
            }
            Self::Other(error) => write!(out, "{error:#}"),
        }
    }
}

impl error::Error for OpenError {}
