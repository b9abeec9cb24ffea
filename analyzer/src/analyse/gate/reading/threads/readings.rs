//! Measures a recording for the budgets on functions and locks.

use std::collections::BTreeSet;

use anyhow::Result;

use super::folds::Tally;
use super::{Gated, Reader};
use crate::analyse::gate::model::{
    ALL_LOCKS, Cause, FUNCS, FUTEX, Measured, Metric, OWN_CGROUP, Reading, noun, own_cgroup,
};
use crate::analyse::gate::policy::{Budget, Limit};
use crate::analyse::gate::reading::samples::{START_DELETED, enough_samples};
use crate::analyse::{Distribution, group_stats};
use crate::load::calls::Call;
use crate::load::futex::Futex;
use crate::load::{Filters, Name, Tape, ThreadRow};

/// All of `budgets` must have the same selector.
pub fn readings(
    tape: &Tape,
    filters: &Filters,
    budgets: &[Budget],
    notes: &mut Vec<String>,
) -> Result<Vec<Reading>> {
    match budgets[0].selector.table() {
        FUNCS => read::<Call>(tape, filters, budgets, notes),
        _ => read::<Futex>(tape, filters, budgets, notes),
    }
}

fn read<D: Gated>(
    tape: &Tape,
    filters: &Filters,
    budgets: &[Budget],
    notes: &mut Vec<String>,
) -> Result<Vec<Reading>> {
    let selector = &budgets[0].selector;
    if selector.cgroup.as_deref() == Some(OWN_CGROUP) && own_cgroup(tape).is_none() {
        let why = "the command had no cgroup of its own; record with --own-cgroup";
        return Ok(vec![Err(why.into()); budgets.len()]);
    }
    let reader = Reader::<D>::new(tape, &selector.narrow(filters, tape), notes)?;
    let name = |row: &ThreadRow<D>| row.detail.name(&reader.locks);
    let (mut names, mut tally) = (BTreeSet::new(), Tally::default());
    for (name, own) in reader.tally(name)?.iter().filter(|(name, _)| selector.names(**name)) {
        names.insert(*name);
        tally.merge(own);
    }
    let together = |row: &ThreadRow<D>| names.contains(&name(row)?).then_some(());
    let stats = group_stats::by::<_, _, ()>(&reader.rows, together)?.pop();
    let distribution = stats.map(|stats| stats.distribution).unwrap_or_default();
    notes.extend(tally.sampling_note());
    if names.is_empty() && selector.lock.as_ref().is_some_and(|lock| lock != ALL_LOCKS) {
        let subject = selector.subject();
        notes.push(format!(
            "No wait matches the budget for {subject}: it was never contended, or is misnamed. \
             `iotape futex` lists the locks."
        ));
    }

    let mut probed = tape.setting(FUNCS, "functions").unwrap_or_default().split_terminator("; ");
    let was_probed = probed.any(|function| selector.names(Name::new(function)));
    let of =
        |value: f64, cause| Measured { value, unsure: 0.0, count: tally.all, cause: Some(cause) };
    let measure = |budget: &Budget| match budget.metric {
        metric if D::TABLE == FUNCS && names.is_empty() && (metric.is_latency() || !was_probed) => {
            Err("no call matches it; `iotape funcs` lists the functions".into())
        }
        metric if metric.is_latency() => latency::<D>(budget, &distribution, &tally),
        _ if tape.manifest().first_segment > 0 => Err(START_DELETED.into()),
        Metric::Calls => Ok(of(tally.all as f64, Cause::Workload)),
        Metric::Waits => Ok(of(tally.all as f64, D::CAUSE)),
        _ => Ok(Measured {
            unsure: tally.unfinished_ns as f64,
            ..of(tally.time(0).amount, D::CAUSE)
        }),
    };
    Ok(budgets.iter().map(measure).collect())
}

fn latency<D: Gated>(budget: &Budget, distribution: &Distribution, tally: &Tally) -> Reading {
    let (metric, count) = (budget.metric, distribution.count);
    let is_within = |ns: u64| matches!(budget.limit, Limit::AtMost(limit) if ns <= limit);
    let longest = distribution.max_ns.max(tally.untimed.longest_ns).unwrap_or(0);
    let ns = metric.of(distribution).unwrap_or(0);
    let measured = |ns: u64, unsure: u64| {
        Ok(Measured { value: ns as f64, unsure: unsure as f64, count, cause: Some(D::CAUSE) })
    };
    match (D::TABLE, metric) {
        (FUTEX, Metric::Max) if tally.weight > 1 && is_within(ns) => {
            Err("the longest wait may not be in the sample; record without --sample".into())
        }
        // A wait that never ended cannot be told from parking for certain.
        (FUTEX, Metric::Max) => measured(ns, longest - ns),
        // A lock should have few waits, so too few samples is no reason to be inconclusive.
        (FUTEX, _) if tally.weight <= 1 && is_within(longest) => measured(ns, 0),
        (_, Metric::Max) if tally.untimed.escaped > 0 && is_within(longest) => {
            Err("some calls ended in a jump to code without probes; probe a caller".into())
        }
        (_, Metric::Max) if count > 0 || !is_within(longest) => measured(longest, 0),
        _ => {
            enough_samples(metric, count, tally.untimed.rows, noun(D::TABLE))?;
            measured(ns, 0)
        }
    }
}
