//! Parses the lines of bpftrace's biosnoop.bt, which has only whole milliseconds, and no operation,
//! sector or size.

use super::line::{Line, Words};
use crate::flags::Flags;
use crate::lines::{first_word, is_comm};

const MILLISECOND_NS: i64 = 1_000_000;

/// The second line of the header that numbers disks.
pub const SUBHEADER: [&str; 2] = ["MAJOR", "MINOR"];

const PID_WIDTH: usize = 6;
const LATENCY_WIDTH: usize = 7;

/// Whether a row reaches the right edge of its latency's column, as one that was cut does not.
pub fn fills_its_columns(row: &str) -> bool {
    let mut words = Words(row);
    words.pop();
    let pid = words.pop();
    let from_pid = row.trim_end().len() - words.0.len();
    from_pid == 1 + pid.len().max(PID_WIDTH) + 1 + LATENCY_WIDTH
}

/// How a version identifies the disk.
#[derive(Clone, Copy, PartialEq)]
pub enum DiskColumns {
    Absent,
    Name,
    Numbers,
}

impl DiskColumns {
    pub fn from_header(words: &[&str]) -> Option<Self> {
        match words.strip_prefix(&["TIME(ms)"])?.strip_suffix(&["COMM", "PID", "LAT(ms)"])? {
            [] => Some(Self::Absent),
            ["DISK"] => Some(Self::Name),
            ["DISK", "ID"] | ["MAJOR", "MINOR"] => Some(Self::Numbers),
            _ => None,
        }
    }

    pub fn read(self, line: &str) -> Option<Line<'_>> {
        let milliseconds = |word: &str| Some(i64::from(word.parse::<u32>().ok()?) * MILLISECOND_NS);
        let (time, rest) = first_word(line);
        let (disk, rest) = match (self, first_word(rest)) {
            (Self::Absent, _) => (None, rest),
            (Self::Name, (name, rest)) => (Some(name.into()), rest),
            (Self::Numbers, (major, rest)) => {
                let (minor, rest) = first_word(rest);
                let [major, minor] = [major, minor].map(|number| number.parse::<u32>().ok());
                (Some(format!("{}:{}", major?, minor?).into()), rest)
            }
        };
        let mut words = Words(rest);
        let device_ns = milliseconds(words.pop())?;
        let pid = words.pop().parse().ok()?;
        let comm = Some(words.0.trim()).filter(|comm| !comm.is_empty() && is_comm(comm))?;
        Some(Line {
            time_ns: milliseconds(time)?,
            task: Some((pid, comm)),
            disk,
            flags: Flags::OTHER,
            sector: None,
            bytes: None,
            queue_ns: None,
            device_ns,
        })
    }
}
