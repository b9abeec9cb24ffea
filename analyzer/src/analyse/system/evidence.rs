//! Something that `system` saw, and that can explain slowness.

use serde::Serialize;

use crate::load::Name;

#[derive(Clone, Serialize)]
pub struct HostEvidence {
    pub kind: HostSignal,
    pub cgroup: Option<Name>,
    pub disk: Option<Name>,
    /// The readings between which it was worst.
    pub start_ns: i64,
    pub start: Option<String>,
    pub end_ns: i64,
    pub end: Option<String>,
    /// The time of all the steps in the range that show it.
    pub seen_ns: u64,
    /// A sentence.
    pub text: String,
}

/// Causes come before symptoms.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum HostSignal {
    IoThrottling,
    CpuThrottling,
    MemoryThrottling,
    DirtyThrottling,
    DirtyBurst,
    Writeback,
    Steal,
    MemoryPressure,
    IoPressure,
}

impl HostEvidence {
    pub fn is_like(&self, other: &Self) -> bool {
        (self.kind, self.cgroup, self.disk) == (other.kind, other.cgroup, other.disk)
    }
}
