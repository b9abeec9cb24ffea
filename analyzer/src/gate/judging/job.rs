//! The rows for a COMMAND: the work that it did, and the time that that took.

use std::collections::{BTreeMap, BTreeSet};

use super::pairs::Pairs;
use super::times::UNSEEN_NOISE;
use crate::gate::model::{
    BLOCK, Cause, Facet, Figure, FigureKey, Growth, Job, JobKind, Metric, Outcome, Row, WAITS,
};
use crate::gate::policy::Policy;
use crate::gate::statistics::{Confidence, Sides, compare_figures, mean};
use crate::tape::Name;

const MIB: f64 = (1 << 20) as f64;
/// A place is named if it has this share of a figure's rise. A code path needs only the second.
const LARGE_SHARE: (f64, f64) = (0.5, 0.15);

const KIND_UNKNOWN: &str = "the work changed while the run time did not, so the job may be of \
    fixed work or of fixed time; say which with --job fixed-work or --job fixed-time";
const SHARED_JOURNAL: &str = "a neighbour shares the journal, and its flushes were too quick to \
    show whose they were; record with --min-wait 1ns";

/// A smaller rise is nothing, whatever its share.
pub fn floor(metric: Metric) -> f64 {
    match metric {
        Metric::Bytes => MIB,
        Metric::Ios => 50.0,
        Metric::Flushes => 10.0,
        Metric::TimePerMib => 0.0,
        _ => 100e6,
    }
}

/// Settles each job's figures, so that all count alike, and adds the time that a MiB took.
pub fn prepare(mut jobs: Vec<&mut Job>) {
    let has_accounts = jobs.iter().all(|job| job.written_bytes.is_some() && !job.has_all_writes);
    for job in &mut jobs {
        if let Some(bytes) = job.written_bytes.filter(|_| has_accounts) {
            let written = job.figures.entry(FigureKey::bytes("write")).or_default();
            // What is still cached has no rows to show where it went.
            if written.value < bytes / 2 {
                *written = Figure::default();
            }
            written.value = bytes;
        }
        job.has_all_writes |= has_accounts;
        let ns = job.run_ns as f64 * MIB / job.total(Metric::Bytes).max(1) as f64;
        job.figures.insert(FigureKey::new(Metric::TimePerMib, &[]), Figure::of(ns as u64));
    }
}

/// The figures that every run can show. A run without some kind of sleep has none of it.
fn keys<'a>(jobs: &Sides<Vec<&'a Job>>) -> BTreeSet<&'a FigureKey> {
    let is_common = |key: &&FigureKey| {
        let whole = (key.metric == Metric::WaitTime).then(|| FigureKey::new(key.metric, &[]));
        jobs.iter().all(|job| job.figures.contains_key(whole.as_ref().unwrap_or(key)))
    };
    jobs.iter().flat_map(|job| job.figures.keys()).filter(is_common).collect()
}

/// How many rows could raise a false alarm. Counts hardly vary, so those are the times.
pub fn tests(pairs: &Pairs) -> usize {
    let keys = pairs.jobs.iter().flat_map(keys);
    keys.filter(|key| key.metric.is_duration() && key.subject.keys.is_empty()).count()
}

/// `kind` is `None` if it is not known.
pub fn judge(
    jobs: &Sides<Vec<&Job>>,
    kind: Option<JobKind>,
    policy: &Policy,
    confidence: Confidence,
) -> Vec<Row> {
    let is_shown =
        |key: &&FigureKey| key.metric != Metric::TimePerMib || kind != Some(JobKind::FixedWork);
    let keys = keys(jobs).into_iter().filter(is_shown);
    let mut rows = Vec::from_iter(keys.map(|key| compare(key, jobs, policy, confidence)));
    for row in &mut rows {
        let is_part = row.subject.get("reason").is_some();
        match (kind, row.metric) {
            // Time that moves from one call or reason to another is not lost.
            _ if is_part => row.ungate(),
            (Some(JobKind::FixedWork), _) | (Some(JobKind::FixedTime), Metric::TimePerMib) => {}
            (Some(JobKind::FixedTime), _) | (None, Metric::WaitTime) => row.ungate(),
            (None, _) if row.verdict == Outcome::Regression => {
                row.mark_inconclusive(KIND_UNKNOWN);
                row.cause = None;
            }
            (None, _) => {}
        }
    }
    rows
}

fn compare(
    key: &FigureKey,
    jobs: &Sides<Vec<&Job>>,
    policy: &Policy,
    confidence: Confidence,
) -> Row {
    let (none, FigureKey { metric, subject }) = (Figure::default(), key);
    let figures = jobs
        .map(|side| Vec::from_iter(side.iter().map(|job| job.figures.get(key).unwrap_or(&none))));
    let tolerance = policy.tolerance(subject, *metric, None).or_floor(floor(*metric));
    let values =
        figures.map(|side| side.iter().map(|it| [it.value as f64, it.unsure as f64]).collect());
    let mut estimate = compare_figures(&values, floor(*metric), confidence);
    if metric.is_duration() && jobs.both(|side| side.len() == 1) && !tolerance.is_named {
        estimate = estimate.widened(UNSEEN_NOISE);
    }
    let verdict = tolerance.outcome(&estimate, estimate.base);
    let cause = match metric {
        Metric::CpuTime => Cause::Cpu,
        Metric::WaitTime => Cause::of_table(WAITS),
        _ if metric.is_work() => Cause::Workload,
        _ => Cause::Time,
    };
    let mut row = tolerance.shown_in(Row {
        base: Some(estimate.base),
        new: Some(estimate.new),
        change: estimate.change(),
        verdict,
        cause: (verdict == Outcome::Regression).then_some(cause),
        grew: if verdict.is_slower() { growth(&figures) } else { Vec::new() },
        ..Row::new(subject, *metric)
    });
    let most =
        values.map(|side| mean(&Vec::from_iter(side.iter().map(|[sure, unsure]| sure + unsure))));
    if *metric == Metric::Flushes
        && row.is_gated
        && !verdict.is_slower()
        && most.new - most.base > tolerance.allowance(most.base)
    {
        row.mark_inconclusive(SHARED_JOURNAL);
    } else if *key == FigureKey::bytes("write")
        && !verdict.is_slower()
        && jobs.iter().any(|job| !job.has_all_writes)
    {
        row.verdict = Outcome::Unobserved;
    }
    row
}

/// The places that account for most of the rise, the largest first.
fn growth(figures: &Sides<Vec<&Figure>>) -> Vec<Growth> {
    let (mut rises, mut whole) = (BTreeMap::<(Facet, Name), f64>::new(), 0.0);
    for (side, sign) in [(&figures.base, -1.0), (&figures.new, 1.0)] {
        for figure in side {
            let (places, amount) =
                (figure.places.ranked(), sign * figure.value as f64 / side.len() as f64);
            let mut totals = BTreeMap::<Facet, f64>::new();
            places.iter().for_each(|((facet, _), weight)| {
                *totals.entry(*facet).or_default() += *weight as f64
            });
            for (place, weight) in places {
                *rises.entry(place).or_default() +=
                    amount * weight as f64 / totals[&place.0].max(1.0);
            }
            whole += amount;
        }
    }
    let named = rises.into_iter().filter(|((_, name), _)| *name != Name::default());
    let shares = named.map(|((key, value), rise)| Growth {
        key,
        value,
        share: ((rise / whole).min(1.0) * 100.0).round() / 100.0,
    });
    let mut large = Vec::from_iter(shares.filter(|it| {
        it.share >= if it.key == Facet::Path { LARGE_SHARE.1 } else { LARGE_SHARE.0 }
    }));
    large.sort_by(|one, other| other.share.total_cmp(&one.share));
    large
}

/// A job that does other work, or takes other time to compute, puts another load on its disks. Their
/// latency then shows nothing by itself, unless the job also got slower for no other reason.
pub fn excuse_latency(rows: &mut [Row], policy: &Policy) {
    let has = |is_wanted: fn(Metric) -> bool, verdicts: &[Outcome]| {
        let mut own = rows.iter().filter(|row| row.is_gated && row.subject.table != BLOCK);
        own.any(|row| is_wanted(row.metric) && verdicts.contains(&row.verdict))
    };
    let is_load = |metric: Metric| metric.is_work() || metric == Metric::CpuTime;
    let is_slower = has(|it| it == Metric::RunTime, &[Outcome::Regression, Outcome::Noise]);
    if has(is_load, &[Outcome::Regression]) || (has(is_load, &[Outcome::Better]) && !is_slower) {
        let latencies =
            rows.iter_mut().filter(|row| row.subject.table == BLOCK && row.compares_times());
        let is_named = |row: &Row| policy.tolerance(&row.subject, row.metric, row.part).is_named;
        latencies.filter(|row| !is_named(row)).for_each(Row::ungate);
    }
}
