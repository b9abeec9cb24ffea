//! Parses the lines of perf-tools' iosnoop.

use super::line::{Line, Words, elapsed, flags_of, sector_of};
use crate::lines::{first_word, is_comm};

/// The header without `-s` or `-t`.
pub const COLUMNS: [&str; 7] = ["COMM", "PID", "TYPE", "DEV", "BLOCK", "BYTES", "LATms"];

/// What the tool prints as it stops.
pub const TRAILER: [&str; 2] = ["Ending", "tracing..."];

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
        let flags = flags_of(words.pop())?;
        let task = (words.pop().parse().ok()?, words.0.trim());
        (device_ns >= 0 && is_comm(task.1)).then_some(Line {
            time_ns,
            task: Some(task),
            disk: Some(disk.into()),
            flags,
            sector,
            bytes: Some(bytes),
            queue_ns: None,
            device_ns,
        })
    }
}
