//! Parses the lines of perf-tools' iosnoop.

use super::line::{Line, Words, elapsed, flags_of, sector_of};
use crate::flags::Flags;
use crate::lines::{first_word, is_comm};

/// The header without `-s` or `-t`.
pub const COLUMNS: [&str; 7] = ["COMM", "PID", "TYPE", "DEV", "BLOCK", "BYTES", "LATms"];

/// What the tool prints as it stops.
pub const TRAILER: [&str; 2] = ["Ending", "tracing..."];

/// ftrace's name for a task that it no longer knows.
pub const UNKNOWN_COMM: &str = "<...>";

/// Whether a row has `+` for its sector. iosnoop counts fields from the right, and newer kernels
/// print one more. It then takes all requests for one, so its latencies are wrong too.
pub fn is_garbled(row: &str) -> bool {
    row.split_whitespace().nth_back(2) == Some("+")
}

/// Whether a task is one of the block layer's own workers, such as `kworker/1:0H`. iosnoop names the
/// task that issued a request, and those issue other tasks'.
fn is_dispatcher(comm: &str) -> bool {
    comm.starts_with("kworker/") && comm.ends_with('H')
}

/// The times that begin each line.
#[derive(Clone, Copy, PartialEq)]
pub enum Times {
    Start,
    End,
    Both,
}

impl Times {
    pub fn from_header(words: &[&str]) -> Option<Self> {
        match words.strip_suffix(&COLUMNS)? {
            ["STARTs"] => Some(Self::Start),
            ["ENDs"] => Some(Self::End),
            ["STARTs", "ENDs"] => Some(Self::Both),
            _ => None,
        }
    }

    pub fn read(self, line: &str) -> Option<Line<'_>> {
        let (first, rest) = first_word(line);
        let (first_ns, mut words) = (elapsed(first)?, Words(rest));
        let latency_ns = words.milliseconds()?;
        let (time_ns, device_ns) = match self {
            Self::Start => (first_ns.checked_add(latency_ns)?, latency_ns),
            Self::End => (first_ns, latency_ns),
            // The times have microseconds, and the latency only tens of them.
            Self::Both => {
                let end;
                (end, words.0) = first_word(words.0);
                elapsed(end).map(|end_ns| (end_ns, end_ns - first_ns))?
            }
        };
        let bytes = words.pop().parse().ok()?;
        let sector = sector_of(words.pop())?;
        let (major, minor) = words.pop().split_once(',')?;
        let disk = format!("{}:{}", major.parse::<u32>().ok()?, minor.parse::<u32>().ok()?);
        let flags = match flags_of(words.pop())? {
            // It pairs a flush command's issue with the end of the empty write that asked for it.
            flags if bytes == 0 && flags.contains(Flags::WRITE) => Flags::FLUSH,
            flags => flags,
        };
        let task = (words.pop().parse().ok()?, words.0.trim());
        (device_ns >= 0 && is_comm(task.1)).then_some(Line {
            time_ns,
            task: Some(task).filter(|(_, comm)| !is_dispatcher(comm)),
            disk: Some(disk.into()),
            flags,
            sector,
            bytes: Some(bytes),
            queue_ns: None,
            device_ns,
        })
    }
}
