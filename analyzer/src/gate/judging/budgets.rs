//! The rows for a policy's budgets.

use anyhow::Result;

use crate::gate::model::{FUTEX, Measured, Outcome, Row, Run};
use crate::gate::policy::{Budget, Limit, Policy};
use crate::gate::statistics::{Change, Sides, geometric_mean, mean, relative_change};

pub fn judge(runs: &Sides<Vec<Run>>, policy: &Policy) -> Vec<Row> {
    let judge = |(index, budget): (usize, &Budget)| {
        let mut row = Row::new(&budget.selector.subject(), budget.metric);
        (row.part, row.is_budget, row.is_gated) =
            (budget.part.map(|part| part.as_str()), true, true);
        if let Err(reason) = evaluate(&mut row, budget, runs.map(|side| readings(side, index))) {
            row.mark_inconclusive(reason);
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
            _ if budget.metric.share().is_some() && !values.contains(&0.0) => {
                geometric_mean(&values)
            }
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
