//! One row of the gate's result: its key, figures, outcome and cause.

use std::fmt;

use anyhow::Result;
use iotape_format::Op;
use serde::{Serialize, Serializer};

use super::growth::Growth;
use super::metric::Metric;
use super::sources::{ALL_LOCKS, BLOCK, COMMAND, FUTEX, descriptor, noun};
use crate::gate::statistics::Change;
use crate::query::Measure;
use crate::tape::Name;
use crate::units;

/// Identifies a series: its table, and the values of the keys that it is grouped by.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SeriesKey {
    pub table: &'static str,
    pub keys: Vec<(&'static str, Option<Name>)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    Queue,
    Device,
    Flush,
    Workload,
    Cpu,
    /// A job is slower, and nothing else that is judged says why.
    Time,
    /// A table's own cause, from its descriptor.
    Table(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Pass,
    Regression,
    /// The row had to be judged, and could not be.
    Inconclusive,
    /// Would be a regression, if the row were gated.
    Worse,
    Better,
    /// Over the threshold, but within noise.
    Noise,
    /// Slower only because the mix changed.
    Workload,
    TooFewSamples,
    Unobserved,
    /// Only one side has the series.
    Unmatched,
}

#[derive(Clone)]
pub struct Row {
    pub subject: SeriesKey,
    pub metric: Metric,
    pub part: Option<&'static str>,
    pub base: Option<f64>,
    pub new: Option<f64>,
    /// The events behind each value, over all of that side's runs.
    pub base_count: Option<u64>,
    pub new_count: Option<u64>,
    pub change: Option<Change>,
    /// The change with both sides weighted to one mix. Set where their mixes differ or the raw
    /// change is too uncertain.
    pub like_for_like: Option<Change>,
    pub is_budget: bool,
    pub limit: Option<f64>,
    /// Whether the row can fail the gate.
    pub is_gated: bool,
    /// A rise must exceed this share of the base, and the floor. A budget has its limit instead.
    pub threshold: Option<f64>,
    pub floor: Option<f64>,
    pub verdict: Outcome,
    pub cause: Option<Cause>,
    /// Why the row is inconclusive.
    pub reason: Option<String>,
    /// Where a command's figure rose.
    pub grew: Vec<Growth>,
}

impl SeriesKey {
    pub fn all_locks() -> Self {
        Self { table: FUTEX, keys: vec![("lock", Some(Name::new(ALL_LOCKS)))] }
    }

    /// The word for one event of the series: request, call or wait.
    pub fn noun(&self) -> &'static str {
        noun(self.table)
    }

    /// The source whose flaws spoil the series.
    pub fn source(&self) -> &'static str {
        if self.table == COMMAND { BLOCK } else { self.table }
    }

    pub fn get(&self, key: &str) -> Option<Name> {
        self.keys.iter().find(|(name, _)| *name == key)?.1
    }
}

/// For example, `sda read, comm postgres`.
impl fmt::Display for SeriesKey {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        if self.table == COMMAND {
            return formatter.write_str("the command");
        }
        let words = self.keys.iter().map(|(key, value)| match *key {
            "disk" | "op" => format!(" {}", value.unwrap_or_default()),
            "lock" if *value == Some(Name::new(ALL_LOCKS)) => " all locks".into(),
            _ => format!(", {key} {}", value.unwrap_or_default()),
        });
        match String::from_iter(words).trim_start_matches([' ', ',']) {
            "" => formatter.write_str("all I/O"),
            words => formatter.write_str(words),
        }
    }
}

impl Cause {
    pub fn of_table(table: &str) -> Self {
        Self::Table(descriptor(table).1.cause)
    }

    /// What a rise in one part of a series' latency is put down to. `None` for a total that has parts.
    pub fn of_part(subject: &SeriesKey, part: &Measure) -> Option<Self> {
        let is_flush = subject.get("op").is_some_and(|op| op.as_str() == Op::DeviceFlush.as_str());
        let parts = [Self::Queue, Self::Device, Self::Flush];
        match parts.into_iter().find(|cause| cause.as_str() == part.name) {
            Some(_) if is_flush => Some(Self::Flush),
            None if descriptor(subject.table).0.measures.len() == 1 => {
                Some(Self::of_table(subject.table))
            }
            cause => cause,
        }
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Queue => "queue",
            Self::Device => "device",
            Self::Flush => "flush",
            Self::Workload => "workload",
            Self::Cpu => "cpu",
            Self::Time => "time",
            Self::Table(cause) => cause,
        }
    }
}

impl Outcome {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Pass => "pass",
            Self::Regression => "regression",
            Self::Inconclusive => "inconclusive",
            Self::Worse => "worse",
            Self::Better => "better",
            Self::Noise => "noise",
            Self::Workload => "workload",
            Self::TooFewSamples => "too-few-samples",
            Self::Unobserved => "unobserved",
            Self::Unmatched => "unmatched",
        }
    }

    pub fn is_slower(self) -> bool {
        matches!(self, Self::Regression | Self::Worse)
    }

    pub fn is_judged(self) -> bool {
        !matches!(
            self,
            Self::Inconclusive | Self::TooFewSamples | Self::Unobserved | Self::Unmatched
        )
    }
}

impl Row {
    pub fn new(subject: &SeriesKey, metric: Metric) -> Self {
        Self {
            subject: subject.clone(),
            metric,
            part: None,
            base: None,
            new: None,
            base_count: None,
            new_count: None,
            change: None,
            like_for_like: None,
            is_budget: false,
            limit: None,
            is_gated: false,
            threshold: None,
            floor: None,
            verdict: Outcome::Pass,
            cause: None,
            reason: None,
            grew: Vec::new(),
        }
    }

    /// What the row measures, such as `total p99` or `errors`.
    pub fn measure(&self) -> String {
        let of_command = |key| self.subject.get(key).filter(|_| self.subject.table == COMMAND);
        match (self.part.or(of_command("op").map(Name::as_str)), of_command("reason")) {
            (Some(part), _) => format!("{part} {}", self.metric),
            (None, Some(reason)) => {
                let call = of_command("call").map(|call| format!(" in {call}"));
                format!("{}{} for {reason}", self.metric, call.unwrap_or_default())
            }
            (None, None) => self.metric.to_string(),
        }
    }

    pub fn shown(&self, value: f64) -> String {
        match self.metric {
            Metric::Bytes => units::bytes(value.round() as u64),
            metric if metric.is_duration() => units::duration(value.round() as u64),
            _ if value.fract() == 0.0 => units::count(value as u64),
            _ => units::rate(value),
        }
    }

    /// Whether the row sets a time against the base's, so that a busy runner can move it.
    pub fn compares_times(&self) -> bool {
        self.is_gated && !self.is_budget && self.metric.is_duration()
    }

    pub fn mark_inconclusive(&mut self, reason: impl ToString) {
        (self.verdict, self.reason) = (Outcome::Inconclusive, Some(reason.to_string()));
    }

    /// Makes the row informational, so that it can no longer fail the gate.
    pub fn ungate(&mut self) {
        self.verdict = match self.verdict {
            Outcome::Regression => Outcome::Worse,
            Outcome::Inconclusive if self.change.is_some() => Outcome::Noise,
            Outcome::Inconclusive => Outcome::TooFewSamples,
            other => other,
        };
        (self.is_gated, self.cause, self.reason) = (false, None, None);
    }

    /// Withdraws the verdict of a row whose recordings cannot be trusted. Lost events can only
    /// lower a count, so a count that is over a fixed budget stays a regression.
    pub fn invalidate(&mut self) {
        let is_certain = self.verdict == Outcome::Regression
            && self.is_budget
            && self.base.is_none()
            && !self.metric.is_duration();
        if self.is_gated && self.verdict.is_judged() && !is_certain {
            (self.verdict, self.cause) = (Outcome::Inconclusive, None);
        }
    }

    pub fn inconclusive_reason(&self) -> Option<String> {
        Some(format!("{}, {}: {}", self.subject, self.measure(), self.reason.as_ref()?))
    }
}

impl Serialize for Cause {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(self.as_str())
    }
}
