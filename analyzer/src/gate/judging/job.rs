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
use crate::units;

const MIB: f64 = (1 << 20) as f64;
/// A few small writes to large folios count as this many dirtied bytes.
const WHOLE_FOLIOS: f64 = 8.0 * MIB;
/// A comm, call or file is named if it has this share of a figure's rise.
const MAIN_SHARE: f64 = 0.5;
/// Several code paths may be named, so each needs less.
const PATH_SHARE: f64 = 0.15;
/// In place of `UNSEEN_NOISE`, for what a timed job got done. That is its whole result, over a set time.
const THROUGHPUT_NOISE: f64 = 1.2;

/// On a fast disk, the state of the CPUs alone moves a latency this far.
const SLIGHT_NS: f64 = 50e3;
/// A smaller share of a job's time is not felt.
const FELT: f64 = 0.1;

const KIND_UNKNOWN: &str = "the work changed while the run time did not, so the job may be of \
    fixed work or of fixed time; say which with --job fixed-work or --job fixed-time";
const COMMITS_UNCLEAR: &str = "the journal's commits were too quick to show who forced them; record \
    with --min-wait 1ns";
const WRITES_UNCLEAR: &str = "it dirtied over twice as much, perhaps through a mapping or io_uring; \
    record with --sync";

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
    let has_accounts = jobs.iter().all(|job| job.account.is_some() && !job.has_all_writes);
    for job in &mut jobs {
        if let Some((bytes, dirtied)) = job.account.filter(|_| has_accounts) {
            let written = job.figures.entry(FigureKey::bytes("write")).or_default();
            // What is still cached has no rows to show where it went.
            if written.value < bytes / 2 {
                *written = Figure::default();
            }
            (written.value, written.at_most) = (bytes, dirtied);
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
            (Some(JobKind::FixedTime), metric) => {
                row.ungate();
                row.verdict = match row.verdict {
                    Outcome::Worse if metric.is_work() => Outcome::Better,
                    Outcome::Better if metric.is_work() => Outcome::Worse,
                    other => other,
                };
            }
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
        estimate = estimate.widened(if *metric == Metric::TimePerMib {
            THROUGHPUT_NOISE
        } else {
            UNSEEN_NOISE
        });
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
    if verdict.is_slower() {
        return row;
    }
    let most = figures.map(|side| mean(&Vec::from_iter(side.iter().map(|it| it.at_most as f64))));
    let rise = most.new - most.base;
    match metric {
        Metric::Flushes if row.is_gated && rise > tolerance.allowance(most.base) => {
            row.mark_inconclusive(COMMITS_UNCLEAR)
        }
        Metric::Bytes if row.is_gated && rise > most.base.max(WHOLE_FOLIOS) => {
            row.mark_inconclusive(WRITES_UNCLEAR)
        }
        _ if *key == FigureKey::bytes("write") && jobs.iter().any(|job| !job.has_all_writes) => {
            row.verdict = Outcome::Unobserved
        }
        _ => {}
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
    let mut large = Vec::from_iter(
        shares.filter(|it| it.share >= if it.key == Facet::Path { PATH_SHARE } else { MAIN_SHARE }),
    );
    large.sort_by(|one, other| other.share.total_cmp(&one.share));
    large
}

/// The floor of a latency that `requests` had over all of `jobs`. It is lower if there were so many
/// that the jobs would feel less.
pub fn latency_floor(jobs: &[&Job], requests: u64) -> f64 {
    let run_ns: f64 = jobs.iter().map(|job| job.run_ns as f64).sum();
    SLIGHT_NS.min(FELT * run_ns / requests as f64)
}

/// A job that got faster, or spends less time on storage, puts another load on its disks. Their latency
/// and its threads' waits then show nothing by themselves.
pub fn excuse_latency(rows: &mut [Row], jobs: &Sides<Vec<&Job>>, policy: &Policy) {
    let is_faster = rows
        .iter()
        .any(|row| row.is_gated && (row.metric, row.verdict) == (Metric::RunTime, Outcome::Better));
    let storage_ns =
        jobs.map(|side| mean(&Vec::from_iter(side.iter().map(|job| job.storage_ns as f64))));
    let waits_less = storage_ns.new < (1.0 - FELT) * storage_ns.base - floor(Metric::WaitTime);
    let is_excused = |row: &&mut Row| match row.subject.table {
        BLOCK => row.compares_times() && (is_faster || waits_less),
        _ => row.metric == Metric::WaitTime && is_faster,
    };
    let is_named = |row: &Row| policy.tolerance(&row.subject, row.metric, row.part).is_named;
    rows.iter_mut().filter(is_excused).filter(|row| !is_named(row)).for_each(Row::ungate);
}

/// Says which of a job's times cannot be judged, if any.
pub fn unjudged(jobs: &Sides<Vec<&Job>>) -> Option<String> {
    let shown = keys(jobs);
    let times = [Metric::RunTime, Metric::CpuTime, Metric::WaitTime].into_iter();
    let lacking = Vec::from_iter(times.filter(|it| !shown.iter().any(|key| key.metric == *it)));
    let names = units::sentence_list(lacking.iter().map(Metric::to_string));
    (!lacking.is_empty()).then(|| {
        format!("Not judged, for a filter or for what a recording lacks: the command's {names}.")
    })
}

/// Whether the command uses the recorded disks itself. If not, it may be a server's client, or a timer.
pub fn has_own_io(pairs: &Pairs) -> bool {
    let mut jobs = pairs.jobs.iter().flat_map(Sides::iter);
    jobs.any(|job| job.total(Metric::Ios) as f64 >= floor(Metric::Ios))
}
