//! Holds a report against the truth.

use serde_json::Value;

use super::play::slow_ns;
use super::{Kind, Truth};
use crate::{MS, iotape_json};

pub struct Answer {
    pub summary: String,
    /// The first finding's cause or, unless the verdict is `degraded`, the verdict.
    pub cause: String,
    pub outcome: Outcome,
    /// The stated ceiling over the cap, where a cap was used up.
    pub ceiling: Option<f64>,
    /// The greater error of the episode's start and end.
    pub off_by_ms: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    Right,
    /// It says that it cannot tell the cause, or leaves out a culprit.
    Undecided,
    Wrong,
    /// By the victim's own log, the incident did it no harm.
    Harmless,
}

impl Truth {
    fn did_harm(&self) -> bool {
        // An incident that began before the recording has no calm before it.
        let has_calm = !matches!(self.plan.kind, Kind::CapThroughout | Kind::SlowThroughout);
        self.worst_ns >= 100 * MS || self.mean_ns >= slow_ns(self.normal_ns.filter(|_| has_calm))
    }
}

impl Answer {
    pub fn of(tape: &str, truth: &Truth) -> Self {
        let (report, plan) = (iotape_json(&["report", tape]), &truth.plan);
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let (first, is_degraded) = (&report["findings"][0], report["verdict"] == "degraded");
        let cause = text(if is_degraded { &first["cause"] } else { &report["verdict"] });
        let judge = |finding: &Value| {
            let (cause, culprit) = (text(&finding["cause"]), finding["culprit"].as_str());
            let is_true =
                plan.causes().contains(&&*cause) && finding["victims"][0]["comm"] == *plan.victim;
            match culprit {
                _ if is_true && culprit == plan.true_culprit() => Outcome::Right,
                None if is_true || cause == "unexplained" => Outcome::Undecided,
                _ => Outcome::Wrong,
            }
        };
        let second = &report["findings"][1];
        let outcome = match &*cause {
            "unknown" => Outcome::Undecided,
            "healthy" if plan.is_healthy() => Outcome::Right,
            _ if plan.is_healthy() => Outcome::Wrong,
            _ if !truth.did_harm() => Outcome::Harmless,
            "healthy" => Outcome::Wrong,
            _ if plan.kind != Kind::FreezeThenCap => judge(first),
            _ if first["cause"] == second["cause"] => Outcome::Wrong,
            _ => judge(first).max(judge(second)),
        };
        let is_scored = outcome == Outcome::Right && !plan.is_healthy();
        let ceiling = [("iops", plan.iops), ("bytes_per_s", plan.bytes_per_second)];
        let ceiling = ceiling
            .iter()
            .find_map(|(key, cap)| Some(first["ceiling"][key].as_f64()? / *cap as f64));
        let [start_ns, end_ns] = ["start_ns", "end_ns"].map(|key| first[key].as_u64().unwrap_or(0));
        // The harm can outlast the injection, as when a write that began under it is still throttled.
        let errors = truth.spans.iter().zip(&truth.recovered_ns).map(|(span, recovered_ns)| {
            start_ns
                .abs_diff(span.start)
                .max(end_ns.abs_diff(end_ns.clamp(span.end, *recovered_ns)))
                / MS
        });
        Self {
            summary: text(&report["summary"]),
            ceiling: ceiling.filter(|_| is_scored),
            off_by_ms: errors.min().filter(|_| is_scored),
            cause,
            outcome,
        }
    }
}
