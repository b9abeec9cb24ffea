//! The rows for locks: how long waits took, and how much time went into them.

use super::incidents::least_rise_ns;
use super::pairs::{Pair, Pairs};
use super::times;
use super::times::UNSEEN_NOISE;
use crate::gate::model::{Cause, Contention, Metric, Outcome, Row, SeriesKey};
use crate::gate::policy::Policy;
use crate::gate::statistics::{Confidence, Sides, TotalWithVariance, compare_totals, mean_amount};

/// Wait time has fallen if it is under this share of the base's. A hot lock's median leaps when
/// its many brief waits go away, which is no harm.
const UNCHANGED_SHARE: f64 = 0.9;

/// The number of wait-time tests. A lock with no waits in any run does not count.
pub fn tests(pairs: &Pairs) -> usize {
    let has_waits = |pair: &&Pair<Contention>| waits(pair).base > 0 || waits(pair).new > 0;
    pairs.contention.iter().filter(has_waits).count()
}

/// The rows for every lock, with the sum of all locks first.
pub fn judge(pairs: &Pairs, policy: &Policy, confidence: Confidence) -> Vec<Row> {
    let all_locks = SeriesKey::all_locks();
    let Some(all) = pairs.contention.iter().find(|pair| *pair.subject == all_locks) else {
        return Vec::new();
    };
    let sum = wait_time(all, all, policy, confidence);
    let mut rows = vec![sum.row.clone()];
    for pair in pairs.contention.iter().filter(|pair| *pair.subject != all_locks) {
        let WaitTime { mut row, rise_ns, matters } = wait_time(pair, all, policy, confidence);
        // A lock that was renamed, or moved to the heap, looks new but adds little to the sum.
        if row.verdict.is_slower() && !pair.is_matched() && sum.rise_ns < rise_ns / 2.0 {
            (row.verdict, row.cause) = (Outcome::Unmatched, None);
        }
        let series = pairs.series.iter().filter(|series| series.subject == pair.subject);
        for mut percentile in
            series.flat_map(|series| times::judge(series, policy, None, confidence))
        {
            let is_named =
                policy.tolerance(pair.subject, percentile.metric, percentile.part).is_named;
            if !(matters || is_named && percentile.verdict.is_judged()) {
                percentile.ungate();
            }
            rows.push(percentile);
        }
        rows.push(row);
    }
    rows
}

struct WaitTime {
    row: Row,
    rise_ns: f64,
    /// Whether the new side loses enough time to the lock, and no less than the base did. Otherwise
    /// longer waits cost nothing.
    matters: bool,
}

fn wait_time(
    pair: &Pair<Contention>,
    all: &Pair<Contention>,
    policy: &Policy,
    confidence: Confidence,
) -> WaitTime {
    // A run that lacks the lock counts as no wait time over its whole length.
    let runs: Sides<Vec<TotalWithVariance>> = pair.runs.zip(&all.present()).map(|(own, all)| {
        let time = |(own, all): (&Option<&Contention>, &&Contention)| {
            own.map_or(all.time.without_any(), |own| own.time)
        };
        own.iter().zip(*all).map(time).collect()
    });
    let tolerance =
        policy.tolerance(pair.subject, Metric::WaitTime, None).or_floor(least_rise_ns(&runs.new));
    let mut estimate = compare_totals(&runs, confidence);
    if runs.both(|side| side.len() == 1) && !tolerance.is_named {
        estimate = estimate.widened(UNSEEN_NOISE);
    }
    let verdict = tolerance.outcome(&estimate, estimate.base);
    let amounts = runs.map(|side| mean_amount(side));
    let row = Row {
        base: Some(amounts.base),
        new: Some(amounts.new),
        base_count: Some(waits(pair).base),
        new_count: Some(waits(pair).new),
        change: estimate.change(),
        verdict,
        cause: (verdict == Outcome::Regression).then_some(Cause::of_table(pair.subject.table)),
        ..Row::new(pair.subject, Metric::WaitTime)
    };
    let matters =
        estimate.new > tolerance.allowance(0.0) && estimate.new >= estimate.base * UNCHANGED_SHARE;
    WaitTime { row: tolerance.shown_in(row), rise_ns: estimate.rise(), matters }
}

fn waits(pair: &Pair<Contention>) -> Sides<u64> {
    pair.present().map(|side| side.iter().map(|run| run.waits).fold(0, u64::saturating_add))
}
