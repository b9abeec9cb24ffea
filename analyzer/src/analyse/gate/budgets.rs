//! The rows for a policy's budgets.

use super::policy::{Budget, Limit, Metric, Policy};
use super::row::{Cause, Change, Outcome, Row};
use super::run::Run;
use super::sides::Sides;
use super::sources::FUTEX;
use super::statistics::{mean, relative_change, typical};
use crate::units::{self, counted};

pub const START_DELETED: &str = "--keep deleted the start of the recording";

/// What one run measured for one budget, or why it could not.
pub type Reading = Result<Measured, String>;

#[derive(Clone, Copy)]
pub struct Measured {
    pub value: f64,
    /// How much more it may have been.
    pub unsure: f64,
    pub count: u64,
    /// What to blame if it is too much.
    pub cause: Option<Cause>,
}

/// A percentile needs samples beyond it, and no more unfinished events than lie there.
pub fn enough_samples(
    metric: Metric,
    timed: u64,
    unfinished: u64,
    noun: &str,
) -> Result<(), String> {
    if timed < metric.fewest_samples() {
        let (has, needs) = (counted(timed, noun), units::count(metric.fewest_samples()));
        return Err(format!("there are too few samples: {has}, where it needs {needs}"));
    }
    let beyond = metric.share().map(|share| (1.0 - share) * (timed + unfinished) as f64);
    if beyond.is_some_and(|beyond| unfinished as f64 > beyond) {
        return Err(format!("{} never finished, which is too many", counted(unfinished, noun)));
    }
    Ok(())
}

pub fn judge(runs: &Sides<Vec<Run>>, policy: &Policy) -> Vec<Row> {
    let judge = |(index, budget): (usize, &Budget)| {
        let mut row = Row::new(&budget.selector.subject(), budget.metric);
        (row.part, row.is_budget, row.is_gated) =
            (budget.part.map(|part| part.as_str()), true, true);
        if let Err(reason) = evaluate(&mut row, budget, runs.map(|side| readings(side, index))) {
            row.give_up(reason);
        }
        row
    };
    policy.budgets.iter().enumerate().map(judge).collect()
}

fn readings(runs: &[Run], budget: usize) -> Result<Vec<Measured>, String> {
    let reading =
        |run: &Run| run.readings[budget].clone().map_err(|why| format!("in {}, {why}", run.name));
    runs.iter().map(reading).collect()
}

fn evaluate(
    row: &mut Row,
    budget: &Budget,
    runs: Sides<Result<Vec<Measured>, String>>,
) -> Result<(), String> {
    let over = |runs: &[Measured], with_unsure: bool| {
        let value = |run: &Measured| run.value + if with_unsure { run.unsure } else { 0.0 };
        let values = Vec::from_iter(runs.iter().map(value));
        match budget.limit {
            Limit::Rise(_) => mean(&values),
            // A percentile of 0 in one run would pull the geometric mean under any limit.
            _ if budget.metric.share().is_some() && !values.contains(&0.0) => typical(&values),
            _ => values.into_iter().fold(0.0, f64::max),
        }
    };
    let count =
        |runs: &[Measured]| Some(runs.iter().map(|run| run.count).fold(0, u64::saturating_add));
    if let Limit::AtMost(limit) = budget.limit {
        row.limit = Some(limit as f64);
    }
    let new = runs.new?;
    let value = over(&new, false);
    (row.new, row.new_count) = (Some(value), count(&new));
    let [limit, limit_with_unsure] = match budget.limit {
        Limit::AtMost(limit) => [limit as f64; 2],
        Limit::Rise(share) => {
            let base = runs.base?;
            if base.is_empty() {
                return Err("a budget for a rise needs a baseline, and so iotape compare".into());
            }
            let before = over(&base, false);
            (row.base, row.base_count) = (Some(before), count(&base));
            let change = relative_change(before, value);
            row.change =
                (before > 0.0).then_some(Change { change, change_low: None, change_high: None });
            [before, over(&base, true)].map(|before| before + before * share)
        }
    };
    row.limit = Some(limit);
    if value > limit {
        let worst = new.iter().max_by(|one, other| one.value.total_cmp(&other.value));
        (row.verdict, row.cause) = (Outcome::Regression, worst.and_then(|run| run.cause));
    } else if over(&new, true) > limit_with_unsure {
        let why = match budget.selector.table() {
            FUTEX => "it is exceeded if the waits that never ended count; record until they end",
            _ => {
                "it is exceeded if the journal's flushes were the command's; where the job has \
                 the disk to itself, leave out --in-command"
            }
        };
        return Err(why.into());
    }
    Ok(())
}
