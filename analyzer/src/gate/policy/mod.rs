//! The gate's policy: the thresholds, rules and budgets that say how much worse is too much.

mod file;
mod selector;
mod values;

use std::path::Path;

use anyhow::{Context, Result};
pub use selector::Selector;
pub use values::{Limit, Threshold};

use crate::gate::model::{COMMAND, Metric, Outcome, Row, SeriesKey, descriptor};
use crate::gate::statistics::Estimate;
use crate::tables::block::Part;
use crate::tape::Name;

const DEFAULT_THRESHOLD: f64 = 0.1;
const DEFAULT_MAX_LOSS: f64 = 0.01;

#[derive(Clone)]
pub struct Policy {
    /// The part that gates unless a rule says otherwise.
    whole: Part,
    threshold: Threshold,
    min_delta_ns: Option<u64>,
    pub max_loss: f64,
    /// Later rules override earlier ones.
    pub rules: Vec<Rule>,
    pub budgets: Vec<Budget>,
}

/// A `[[row]]` entry of the policy file.
#[derive(Clone)]
pub struct Rule {
    pub selector: Selector,
    metric: Option<Metric>,
    part: Part,
    /// The rule names no part but the total, and so also covers the rows that have no part.
    is_for_whole: bool,
    threshold: Option<Threshold>,
    min_delta_ns: Option<u64>,
}

#[derive(Clone)]
pub struct Budget {
    pub selector: Selector,
    pub metric: Metric,
    /// Set only for a latency metric.
    pub part: Option<Part>,
    pub limit: Limit,
}

/// The limits that one row is checked against.
#[derive(Clone, Copy)]
pub struct Tolerance {
    /// Whether the row can fail the gate. Otherwise it is informational.
    pub gates: bool,
    /// Whether the policy names the row's metric.
    pub is_named: bool,
    share: f64,
    min_delta: Option<f64>,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            whole: Part::Total,
            threshold: Threshold::Share(DEFAULT_THRESHOLD),
            min_delta_ns: None,
            max_loss: DEFAULT_MAX_LOSS,
            rules: Vec::new(),
            budgets: Vec::new(),
        }
    }
}

impl Policy {
    pub fn read(path: &Path) -> Result<Self> {
        file::read(path).with_context(|| format!("policy {}", path.display()))
    }

    /// The command line overrides the file's top-level settings, but not its `[[row]]` entries.
    pub fn set_defaults(&mut self, threshold: Option<Threshold>, min_delta_ns: Option<u64>) {
        self.threshold = threshold.unwrap_or(self.threshold);
        self.min_delta_ns = min_delta_ns.or(self.min_delta_ns);
    }

    /// Gates `whole` in place of total time, and moves the rules for total time to it. Budgets keep
    /// their part.
    pub fn gating(mut self, whole: Part) -> Self {
        self.rules.iter_mut().filter(|rule| rule.is_for_whole).for_each(|rule| rule.part = whole);
        Self { whole, ..self }
    }

    /// Gives each rule's disk the name that its rows bear, where `row_name` knows one.
    pub fn naming_disks(mut self, row_name: impl Fn(&str) -> Option<Name>) -> Self {
        for disk in self.rules.iter_mut().flat_map(|rule| &mut rule.selector.disk) {
            *disk = row_name(disk).map_or_else(|| disk.clone(), |name| name.to_string());
        }
        self
    }

    pub fn has_budgets(&self) -> bool {
        !self.budgets.is_empty()
    }

    pub fn tolerance(&self, subject: &SeriesKey, metric: Metric, part: Option<&str>) -> Tolerance {
        let rules = || self.rules.iter().rev().filter(|rule| rule.covers(subject, metric, part));
        let general = match self.threshold {
            _ if subject.table != COMMAND && !descriptor(subject.table).1.is_default => {
                Threshold::Off
            }
            _ if metric.is_work() && self.budgets.iter().any(|it| it.covers(subject, metric)) => {
                Threshold::Off
            }
            Threshold::Off if metric == Metric::Errors => Threshold::Share(DEFAULT_THRESHOLD),
            threshold => threshold,
        };
        let threshold = rules().find_map(|rule| rule.threshold).unwrap_or(general);
        // A floor that is meant for latencies would be far too low for stalls.
        let mut floors = rules().filter(|rule| metric.is_latency() || rule.metric == Some(metric));
        let general_floor = self.min_delta_ns.filter(|_| metric.is_latency());
        let min_delta = floors.find_map(|rule| rule.min_delta_ns).or(general_floor);
        let is_whole = part.is_none_or(|part| part == self.whole.as_str());
        let (gates, share) = match threshold {
            Threshold::Off => (false, DEFAULT_THRESHOLD),
            Threshold::Share(share) => (is_whole || rules().next().is_some(), share),
        };
        let is_named = rules().any(Rule::is_required);
        Tolerance { gates, is_named, share, min_delta: min_delta.map(|ns| ns as f64) }
    }
}

impl Rule {
    /// A rule that names no metric covers the percentiles, stall time and wait time, but not
    /// errors, so that it cannot silence them by accident.
    pub fn covers(&self, subject: &SeriesKey, metric: Metric, part: Option<&str>) -> bool {
        self.metric.map_or(metric != Metric::Errors, |own| own == metric)
            && part.map_or(self.is_for_whole, |part| part == self.part.as_str())
            && self.selector.matches(subject)
    }

    /// Whether the rule's rows must be judged for the gate to pass.
    pub fn is_required(&self) -> bool {
        self.metric.is_some() && self.threshold != Some(Threshold::Off)
    }
}

impl Budget {
    /// Whether it limits all that a row about the command counts, and so takes that row's place.
    fn covers(&self, subject: &SeriesKey, metric: Metric) -> bool {
        let op = subject.get("op").map(|op| op.to_string());
        let is_on_all = |op| self.selector == Selector { op, ..Selector::default() };
        self.metric == metric && (is_on_all(None) || is_on_all(op))
    }
}

impl Tolerance {
    /// With this floor, unless the policy sets one.
    pub fn or_floor(self, floor: f64) -> Self {
        Self { min_delta: self.min_delta.or(Some(floor)), ..self }
    }

    /// `row`, with the limits that it is checked against.
    pub fn shown_in(self, row: Row) -> Row {
        Row { is_gated: self.gates, threshold: Some(self.share), floor: self.min_delta, ..row }
    }

    pub fn allowance(self, scale: f64) -> f64 {
        (self.share * scale).max(self.min_delta.unwrap_or(0.0))
    }

    /// The threshold is a share of `scale`.
    pub fn outcome(self, estimate: &Estimate, scale: f64) -> Outcome {
        let allowance = self.allowance(scale);
        if -estimate.rise() > allowance && estimate.high < estimate.base {
            Outcome::Better
        } else if estimate.rise() <= allowance {
            Outcome::Pass
        } else if estimate.low <= estimate.base {
            Outcome::Noise
        } else if self.gates {
            Outcome::Regression
        } else {
            Outcome::Worse
        }
    }
}
