//! Why an episode happened.

use serde::Serialize;

use super::culprit::Culprit;
use crate::tape::Name;
use crate::units;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(into = "&str")]
pub enum Cause {
    Hung,
    Flush,
    HeavyWriter,
    SlowRegion,
    DevicePause,
    Queue,
    Saturated,
    SlowDevice,
    Journal,
    DirtyThrottling,
    CgroupLimit,
    Frozen,
    FileLock,
    Memory,
    Remote,
    Cpu,
    Contention,
    Deadlock,
    Function,
    #[default]
    Unexplained,
}

impl Cause {
    /// The disk had more to do than it could, and was not itself at fault.
    pub fn is_load(self) -> bool {
        matches!(self, Self::Saturated | Self::HeavyWriter | Self::Queue | Self::Journal)
    }
}

impl From<Cause> for &str {
    fn from(cause: Cause) -> Self {
        match cause {
            Cause::Hung => "hung",
            Cause::Flush => "flush",
            Cause::HeavyWriter => "heavy-writer",
            Cause::SlowRegion => "slow-region",
            Cause::DevicePause => "device-pause",
            Cause::Queue => "queue",
            Cause::Saturated => "saturated",
            Cause::SlowDevice => "slow-device",
            Cause::Journal => "journal",
            Cause::DirtyThrottling => "dirty-throttling",
            Cause::CgroupLimit => "cgroup-limit",
            Cause::Frozen => "frozen",
            Cause::FileLock => "file-lock",
            Cause::Memory => "memory",
            Cause::Remote => "remote",
            Cause::Cpu => "cpu",
            Cause::Contention => "contention",
            Cause::Deadlock => "deadlock",
            Cause::Function => "function",
            Cause::Unexplained => "unexplained",
        }
    }
}

/// The most that a disk completed, however much it was given.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Ceiling {
    Iops(u64),
    BytesPerS(u64),
}

impl Ceiling {
    /// With two significant digits, which is all that it is known to.
    fn rough(self) -> Self {
        let rough = |value: u64| {
            let step = 10u64.pow(value.max(1).ilog10().saturating_sub(1));
            value.saturating_add(step / 2) / step * step
        };
        match self {
            Self::Iops(iops) => Self::Iops(rough(iops)),
            Self::BytesPerS(bytes) => {
                let unit = 1 << (bytes.max(1).ilog2() / 10 * 10);
                let whole = rough(bytes.saturating_add(unit / 2) / unit).saturating_mul(unit);
                Self::BytesPerS(if bytes / unit < 10 { bytes } else { whole })
            }
        }
    }

    pub fn doubled(self) -> Self {
        match self.rough() {
            Self::Iops(iops) => Self::Iops(iops.saturating_mul(2)),
            Self::BytesPerS(bytes) => Self::BytesPerS(bytes.saturating_mul(2)),
        }
    }
}

impl std::fmt::Display for Ceiling {
    fn fmt(&self, to: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self.rough() {
            Self::Iops(iops) => write!(to, "{} IOPS", units::count(iops)),
            Self::BytesPerS(bytes) => write!(to, "{}/s", units::bytes(bytes)),
        }
    }
}

#[derive(Clone, Default)]
pub struct Verdict {
    pub cause: Cause,
    pub culprit: Culprit,
    pub ceiling: Option<Ceiling>,
    pub shared_with: Option<Name>,
    /// The first and the last sector of a slow region.
    pub sectors: Option<[u64; 2]>,
    /// The disk had done far more just before, so even a load that has it to itself is a victim.
    pub has_fallen: bool,
    pub evidence: String,
    pub start_ns: i64,
}
