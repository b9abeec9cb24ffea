//! What a row or a budget measures.

use std::fmt;

use serde::Deserialize;

use super::sources::{BLOCK, COMMAND, FUNCS, FUTEX, WAITS};
use crate::query::{Distribution, Statistic};

/// A percentile needs this many samples beyond it.
const TAIL_SAMPLES: f64 = 10.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Metric {
    P50,
    P99,
    #[serde(alias = "p99.9")]
    P999,
    Errors,
    StallTime,
    Bytes,
    Ios,
    Flushes,
    TimePerMib,
    RunTime,
    CpuTime,
    WaitTime,
    // Only budgets have the metrics from here on.
    #[serde(skip)]
    P90,
    #[serde(skip)]
    P95,
    #[serde(skip)]
    Max,
    #[serde(skip)]
    Calls,
    #[serde(skip)]
    Waits,
}

impl Metric {
    /// The metric's name in JSON and in the policy.
    pub fn key(self) -> &'static str {
        match self {
            Self::P50 => "p50",
            Self::P90 => "p90",
            Self::P95 => "p95",
            Self::P99 => "p99",
            Self::P999 => "p999",
            Self::Max => "max",
            Self::Errors => "errors",
            Self::StallTime => "stall_time",
            Self::Ios => "ios",
            Self::Bytes => "bytes",
            Self::Flushes => "flushes",
            Self::WaitTime => "wait_time",
            Self::TimePerMib => "time_per_mib",
            Self::RunTime => "run_time",
            Self::CpuTime => "cpu_time",
            Self::Calls => "calls",
            Self::Waits => "waits",
        }
    }

    fn statistic(self) -> Option<Statistic> {
        Statistic::ALL.into_iter().find(|statistic| statistic.key() == self.key())
    }

    pub fn share(self) -> Option<f64> {
        Some(self.statistic()?.per_mille()? as f64 / 1000.0)
    }

    pub fn of(self, distribution: &Distribution) -> Option<u64> {
        distribution.get(self.statistic()?)
    }

    pub fn min_samples(self) -> u64 {
        self.share().map_or(1, |share| (TAIL_SAMPLES / (1.0 - share)).round() as u64)
    }

    /// The tables that have this metric. `None` for a latency, which every recorded table has.
    pub fn tables(self) -> Option<&'static [&'static str]> {
        match self {
            Self::Errors | Self::StallTime => Some(&[BLOCK]),
            Self::Ios | Self::Bytes | Self::Flushes => Some(&[BLOCK, COMMAND]),
            Self::TimePerMib | Self::RunTime | Self::CpuTime => Some(&[COMMAND]),
            Self::Calls => Some(&[FUNCS]),
            Self::WaitTime => Some(&[FUTEX, WAITS, COMMAND]),
            Self::Waits => Some(&[FUTEX, WAITS]),
            Self::P50 | Self::P90 | Self::P95 | Self::P99 | Self::P999 | Self::Max => None,
        }
    }

    pub fn is_latency(self) -> bool {
        self.share().is_some() || self == Self::Max
    }

    pub fn is_duration(self) -> bool {
        !self.is_work() && !matches!(self, Self::Errors | Self::Calls | Self::Waits)
    }

    pub fn is_work(self) -> bool {
        matches!(self, Self::Bytes | Self::Ios | Self::Flushes)
    }
}

impl fmt::Display for Metric {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::P999 => "p99.9",
            Self::StallTime => "stall time",
            Self::WaitTime => "wait time",
            Self::TimePerMib => "time per MiB",
            Self::RunTime => "run time",
            Self::CpuTime => "CPU time",
            Self::Ios => "I/Os",
            other => other.key(),
        })
    }
}
