//! The rows for errors and stall time, which percentiles can hide.

use super::pairs::{Pair, Pairs};
use crate::gate::model::{BLOCK, Cause, Metric, Outcome, Row, Series, Stalled};
use crate::gate::policy::Policy;
use crate::gate::statistics::{
    Confidence, Sides, TotalWithVariance, compare_totals, mean_amount, mean_exposure,
};

/// Any busy machine stalls a little, and waits a little for locks. So by default a rise must
/// exceed both of these.
pub const MIN_STALL_NS: f64 = 250e6;
const MIN_STALL_SHARE: f64 = 0.02;

/// The number of error and stall-time tests. A figure that is 0 in every run does not count.
pub fn tests(pairs: &Pairs) -> usize {
    let errors = pairs.in_table(BLOCK).map(|pair| totals(pair, |series| series.errors));
    let stalls = pairs.stalls.iter().map(|pair| totals(pair, |stalled| stalled.time));
    let observed = errors.chain(stalls).filter_map(Sides::transpose);
    observed.filter(|runs| !runs.both(|side| mean_amount(side) == 0.0)).count()
}

pub fn errors(pair: &Pair<Series>, policy: &Policy, confidence: Confidence) -> Row {
    let tolerance = policy.tolerance(pair.subject, Metric::Errors, None);
    let (runs, events) = (totals(pair, |series| series.errors), pair.events());
    let row = Row {
        base: runs.base.as_deref().map(mean_amount),
        new: runs.new.as_deref().map(mean_amount),
        base_count: Some(events.base),
        new_count: Some(events.new),
        ..tolerance.shown_in(Row::new(pair.subject, Metric::Errors))
    };
    let Some(runs) = runs.transpose() else { return Row { verdict: Outcome::Unobserved, ..row } };
    let mut estimate = compare_totals(&runs, confidence);
    if mean_amount(&runs.base) == 0.0 {
        // If the base had no errors, even one error in a single run is significant.
        estimate.low = estimate.new;
    }
    let verdict = tolerance.outcome(&estimate, estimate.base);
    let cause = (verdict == Outcome::Regression).then_some(Cause::Device);
    Row { change: estimate.change(), verdict, cause, ..row }
}

pub fn stall_time(pair: &Pair<Stalled>, policy: &Policy, confidence: Confidence) -> Row {
    let tolerance = policy.tolerance(pair.subject, Metric::StallTime, None);
    let row = tolerance.shown_in(Row::new(pair.subject, Metric::StallTime));
    let times = |side: &Vec<&Stalled>| side.iter().map(|stalled| stalled.time).collect();
    let Some(runs): Option<Sides<Vec<_>>> = pair.present().map(times).transpose() else {
        return Row { verdict: Outcome::Unobserved, ..row };
    };
    let Sides { base, new } = runs.map(|side| (!side.is_empty()).then(|| mean_amount(side)));
    let row = Row { base, new, ..row };
    if !pair.is_matched() {
        return Row { verdict: Outcome::Unmatched, ..row };
    }
    let tolerance = tolerance.or_floor(least_rise_ns(&runs.new));
    let estimate = compare_totals(&runs, confidence);
    let verdict = tolerance.outcome(&estimate, estimate.base);
    let length = |stalled: &&Stalled| stalled.time.map(|time| time.amount as u64);
    let worst = pair.present().new.into_iter().max_by_key(length);
    let cause = worst.and_then(|stalled| stalled.cause).filter(|_| verdict == Outcome::Regression);
    tolerance.shown_in(Row { change: estimate.change(), verdict, cause, ..row })
}

pub fn least_rise_ns(runs: &[TotalWithVariance]) -> f64 {
    MIN_STALL_NS.max(mean_exposure(runs) * MIN_STALL_SHARE)
}

/// Each run's total, which is 0 if the run lacks the series. A side is `None` if one of its runs
/// could not observe the total.
fn totals<T>(
    pair: &Pair<T>,
    of: impl Fn(&T) -> Option<TotalWithVariance>,
) -> Sides<Option<Vec<TotalWithVariance>>> {
    pair.runs.map(|side| {
        side.iter().map(|run| run.map_or(Some(TotalWithVariance::default()), &of)).collect()
    })
}
