//! Why an episode happened.

use serde::Serialize;

use crate::tape::Name;

/// In the order in which they are tried.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(into = "&str")]
pub enum Cause {
    Hung,
    Flush,
    HeavyWriter,
    SlowRegion,
    DevicePause,
    Queue,
    #[default]
    Unexplained,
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
            Cause::Unexplained => "unexplained",
        }
    }
}

pub struct Verdict {
    pub cause: Cause,
    pub culprit: Option<Name>,
    pub evidence: String,
    pub start_ns: i64,
}
