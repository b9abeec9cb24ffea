//! What rows can be grouped by.

use std::sync::LazyLock;

use clap::ValueEnum;
use serde::Serialize;

use crate::load::{Io, Name};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Key {
    Host,
    Disk,
    Partition,
    Op,
    Rwbs,
    Comm,
    Pid,
    Cgroup,
    File,
    Size,
    /// The comm, without what tells one kernel worker or journal thread from another.
    #[value(skip)]
    Role,
    /// The number of the interval in which it began. The first and the last are open-ended.
    #[value(skip)]
    Interval {
        start_ns: i64,
        width_ns: u64,
        last: u64,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(untagged)]
pub enum KeyValue {
    Number(u64),
    Text(Name),
    Null,
}

impl Key {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Host => "host",
            Self::Disk => "disk",
            Self::Partition => "partition",
            Self::Op => "op",
            Self::Rwbs => "rwbs",
            Self::Comm | Self::Role => "comm",
            Self::Pid => "pid",
            Self::Cgroup => "cgroup",
            Self::File => "file",
            Self::Size => "size",
            Self::Interval { .. } => "interval",
        }
    }

    pub fn column(self) -> &'static str {
        match self {
            // The host needs no column, so this names one that every grouping reads anyway.
            Self::Host => "op",
            Self::Size => "bytes",
            Self::Interval { .. } => "time_ns",
            _ => self.as_str(),
        }
    }

    /// Whether the key's values mean nothing beyond their own host.
    pub fn is_local(self) -> bool {
        matches!(self, Self::Disk | Self::Partition | Self::Pid)
    }

    pub fn names_a_submitter(self) -> bool {
        matches!(self, Self::Comm | Self::Role | Self::Pid | Self::Cgroup | Self::File)
    }

    #[inline(always)]
    pub fn value(self, io: &Io) -> KeyValue {
        let text = |name: Option<Name>| name.map_or(KeyValue::Null, KeyValue::Text);
        let number = |number: Option<u64>| number.map_or(KeyValue::Null, KeyValue::Number);
        match self {
            Self::Host => KeyValue::Number(io.origin.host.into()),
            Self::Disk => KeyValue::Text(io.disk),
            Self::Partition => text(io.partition),
            Self::Op => KeyValue::Text(io.op),
            Self::Rwbs => text(io.rwbs),
            Self::Comm => text(io.comm),
            Self::Role => text(io.comm.map(role)),
            Self::Pid => number(io.pid),
            Self::Cgroup => text(io.cgroup),
            Self::File => text(io.file),
            Self::Size => number(size_class(io)),
            Self::Interval { start_ns, width_ns, last } => {
                KeyValue::Number((io.time_ns.max(start_ns).abs_diff(start_ns) / width_ns).min(last))
            }
        }
    }
}

impl KeyValue {
    /// Tells one key's values apart. Recorded numbers have 63 bits, so none is the code for null.
    #[inline]
    pub fn code(self) -> u64 {
        match self {
            Self::Number(number) => number,
            Self::Text(name) => name.id(),
            Self::Null => u64::MAX,
        }
    }
}

/// `keys` without repeats, in order of first mention.
pub fn distinct(keys: &[Key]) -> Vec<Key> {
    let first_mentions = keys.iter().enumerate().filter(|(at, key)| !keys[..*at].contains(key));
    first_mentions.map(|(_, key)| *key).collect()
}

/// `kworker` for `kworker/u8:2`, whose number differs from run to run.
pub fn role(comm: Name) -> Name {
    static POOLS: LazyLock<[Name; 2]> = LazyLock::new(|| ["kworker", "jbd2"].map(Name::new));
    let Some((pool, _)) = comm.as_str().split_once('/') else { return comm };
    POOLS.iter().copied().find(|known| known.as_str() == pool).unwrap_or(comm)
}

/// The size, rounded up to a power of two.
pub fn size_class(io: &Io) -> Option<u64> {
    io.bytes.map(|bytes| if bytes == 0 { 0 } else { bytes.next_power_of_two() })
}
