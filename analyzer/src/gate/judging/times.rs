//! The rows for the percentiles of one series.

use super::cause;
use super::comparison::{Comparer, Comparison};
use super::mix::MixAdjustment;
use super::pairs::Pair;
use crate::gate::model::{FUTEX, Metric, Outcome, Row, Series};
use crate::gate::policy::{Policy, Tolerance};
use crate::gate::statistics::{Confidence, Sides, geometric_mean};

const COMPARED: [Metric; 3] = [Metric::P50, Metric::P99, Metric::P999];

/// Tails, waits for locks and a job's times vary with whatever else the machine is doing, which one run a side
/// cannot show. So their intervals are widened by this factor, unless the policy names them.
pub const UNSEEN_NOISE: f64 = 1.5;

/// How many of the pair's rows could raise a false alarm.
pub fn tests(pair: &Pair<Series>, policy: &Policy) -> usize {
    let parts = any_series(pair).parts.iter().enumerate();
    let rows = parts.flat_map(|(index, part)| COMPARED.map(|metric| (index, part.name, metric)));
    rows.filter(|&(index, part, metric)| {
        policy.tolerance(pair.subject, metric, Some(part)).gates && has_enough(pair, index, metric)
    })
    .count()
}

/// The pair's rows, ordered by part and then by percentile. `floor_ns` is for those that the policy
/// gives none, and does not name.
pub fn judge(
    pair: &Pair<Series>,
    policy: &Policy,
    floor_ns: Option<f64>,
    confidence: Confidence,
) -> Vec<Row> {
    let (parts, runs) = (&any_series(pair).parts, pair.present());
    let fullest = parts.iter().position(|part| part.distribution.count > 0).unwrap_or(0);
    let comparer =
        Comparer { adjustment: MixAdjustment::from_runs(&runs, fullest), runs, confidence };
    let by_metric = COMPARED.map(|metric| {
        let tolerance = |part: usize| {
            let own = policy.tolerance(pair.subject, metric, Some(parts[part].name));
            floor_ns.filter(|_| !own.is_named).map_or(own, |ns| own.or_floor(ns))
        };
        judge_metric(pair, metric, fullest, &comparer, tolerance)
    });
    (0..parts.len()).flat_map(|part| by_metric.iter().map(move |rows| rows[part].clone())).collect()
}

/// One row for each part. `fullest` is the first observed part: the total, if there is one.
fn judge_metric(
    pair: &Pair<Series>,
    metric: Metric,
    fullest: usize,
    comparer: &Comparer,
    tolerance: impl Fn(usize) -> Tolerance,
) -> Vec<Row> {
    let parts = &any_series(pair).parts;
    let is_fickle = metric != Metric::P50 || pair.subject.table == FUTEX;
    let hides_noise = is_fickle && comparer.runs.both(|side| side.len() == 1);
    let mut compared = Vec::from_iter((0..parts.len()).map(|part| {
        if !has_enough(pair, part, metric) {
            return Comparison::default();
        }
        let comparison = comparer.compare(part, metric, &values(pair, part, metric));
        let widens = hides_noise && !tolerance(part).is_named;
        if widens { comparison.widened(UNSEEN_NOISE) } else { comparison }
    }));
    if !comparer.mix_differs() && compared[fullest].is_clear(tolerance(fullest)) {
        compared.iter_mut().for_each(|comparison| comparison.alike = None);
    }
    let estimates = parts
        .iter()
        .zip(&compared)
        .filter_map(|(part, comparison)| Some((part.cause?, comparison.alike.or(comparison.raw)?)));
    let to_blame = cause::among_parts(&Vec::from_iter(estimates));

    let row = |(part, own): (usize, &Comparison)| {
        let tolerance = tolerance(part);
        let mut row = tolerance.shown_in(describe(pair, part, metric));
        // A part that is not gated is judged by what it adds to the total.
        let scale = if tolerance.gates { *own } else { compared[0] };
        own.decide(&mut row, scale, tolerance, comparer.mix_differs());
        if row.verdict == Outcome::Regression {
            row.cause = parts[part].cause.or(to_blame);
        }

        row
    };
    compared.iter().enumerate().map(row).collect()
}

/// The row's figures, with the verdict that it keeps if there is too little to compare.
fn describe(pair: &Pair<Series>, part: usize, metric: Metric) -> Row {
    let counts = pair
        .present()
        .map(|side| side.iter().map(|series| series.parts[part].distribution.count).sum::<u64>());
    let values =
        values(pair, part, metric).map(|side| (!side.is_empty()).then(|| geometric_mean(side)));
    let is_observed = counts.zip(&pair.events()).both(|(timed, all)| **timed > 0 || **all == 0);
    Row {
        part: Some(any_series(pair).parts[part].name),
        base: values.base,
        new: values.new,
        base_count: Some(counts.base),
        new_count: Some(counts.new),
        verdict: match (pair.is_matched(), is_observed) {
            (false, _) => Outcome::Unmatched,
            (true, false) => Outcome::Unobserved,
            (true, true) => Outcome::TooFewSamples,
        },
        ..Row::new(pair.subject, metric)
    }
}

fn values(pair: &Pair<Series>, part: usize, metric: Metric) -> Sides<Vec<f64>> {
    let value = |series: &&Series| Some(metric.of(&series.parts[part].distribution)? as f64);
    pair.present().map(|side| side.iter().filter_map(value).collect())
}

fn has_enough(pair: &Pair<Series>, part: usize, metric: Metric) -> bool {
    let is_enough = |series: &Series| series.parts[part].distribution.count >= metric.min_samples();
    pair.runs.both(|side| side.iter().all(|run| run.is_some_and(is_enough)))
}

fn any_series<'a>(pair: &Pair<'a, Series>) -> &'a Series {
    pair.runs.iter().flatten().next().expect("some run has the subject")
}
