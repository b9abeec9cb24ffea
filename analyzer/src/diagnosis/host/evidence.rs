//! A signal that the `system` source saw, and that can explain slowness.

use serde::Serialize;

use crate::tape::Name;

#[derive(Clone, Serialize)]
pub struct HostEvidence {
    pub kind: HostSignal,
    pub cgroup: Option<Name>,
    pub disk: Option<Name>,
    /// The start of the step in which the signal was worst. `end_ns` is that step's end.
    pub start_ns: i64,
    pub start: Option<String>,
    pub end_ns: i64,
    pub end: Option<String>,
    /// The total length of the steps in the range that show the signal.
    pub seen_ns: u64,
    /// The evidence as a sentence.
    pub text: String,
    /// The cgroup's limit that it is about, such as `20 IOPS`.
    #[serde(skip)]
    pub limit: Option<String>,
}

/// The kinds of signal, ordered so that causes come before symptoms.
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
    CpuPressure,
    IoPressure,
}

impl HostEvidence {
    pub fn is_like(&self, other: &Self) -> bool {
        (self.kind, self.cgroup, self.disk) == (other.kind, other.cgroup, other.disk)
    }
}
