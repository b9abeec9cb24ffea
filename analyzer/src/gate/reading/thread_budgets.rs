//! Measures a recording for the budgets on functions, locks and waits.

use anyhow::Result;

use super::counts::{Counting, Counts};
use super::samples::{START_DELETED, enough_samples};
use super::series::Reader;
use crate::caveat::Caveats;
use crate::gate::model::{
    ALL_LOCKS, Cause, FUNCS, FUTEX, Measured, Metric, OWN_CGROUP, Reading, descriptor, own_cgroup,
};
use crate::gate::policy::{Budget, Limit};
use crate::merge::merged;
use crate::query::{
    Aggregate, Distribution, Filters, GroupBy, KeyValue, Statistic, Table, run_round,
};
use crate::tables::funcs::probed;
use crate::tape::Tape;

/// All of `budgets` must have the same selector.
pub fn read(
    tape: &Tape,
    filters: &Filters,
    budgets: &[Budget],
    notes: &mut Caveats,
) -> Result<Vec<Reading>> {
    let selector = &budgets[0].selector;
    if selector.cgroup.as_deref() == Some(OWN_CGROUP) && own_cgroup(tape).is_none() {
        let why = "the command had no cgroup of its own; record with --own-cgroup";
        return Ok(vec![Err(why.into()); budgets.len()]);
    }
    let (table, gate) = descriptor(selector.table());
    let reader = Reader::new(table, tape, &selector.narrow(filters, tape), notes)?;
    let (scan, counting) = (reader.scan.countable(&[], notes)?, Counting::new(&reader.scan));
    let together = |values: &[KeyValue]| selector.names(reader.name(values[0])).then(Vec::new);
    let mut counts = counting.fold(&scan, gate.keys, together);
    let mut all =
        GroupBy::<()>::new(vec![scan], gate.keys, &table.measures[..1]).regrouped(together);
    run_round([&mut all as &mut dyn Aggregate, &mut counts])?;
    let distribution = all.finish()?.pop().map(|all| all.distributions[0].clone());
    let (is_unmatched, distribution) = (distribution.is_none(), distribution.unwrap_or_default());
    let (tally, cause) = (merged(counts.finish()?.into_values()), Cause::of_table(table.name));
    notes.extend(tally.sampling());
    if is_unmatched
        && table.name == FUTEX
        && selector.name.iter().any(|(_, lock)| lock != ALL_LOCKS)
    {
        let subject = selector.subject();
        notes.push(format!(
            "No wait matches the budget for {subject}: it was never contended, or is misnamed. \
             `iotape futex` lists the locks."
        ));
    }

    let was_probed = probed(tape).any(|function| selector.names(function));
    let of =
        |value: f64, cause| Measured { value, unsure: 0.0, count: tally.all, cause: Some(cause) };
    let measure = |budget: &Budget| match budget.metric {
        metric if table.name == FUNCS && is_unmatched && (metric.is_latency() || !was_probed) => {
            Err("no call matches it; `iotape funcs` lists the functions".into())
        }
        metric if metric.is_latency() => latency(table, budget, &distribution, &tally),
        _ if tape.manifest().first_segment > 0 => Err(START_DELETED.into()),
        Metric::Calls => Ok(of(tally.all as f64, Cause::Workload)),
        Metric::Waits => Ok(of(tally.all as f64, cause)),
        _ => Ok(Measured { unsure: tally.untimed_ns as f64, ..of(tally.time(0).amount, cause) }),
    };
    Ok(budgets.iter().map(measure).collect())
}

fn latency(table: &Table, budget: &Budget, distribution: &Distribution, tally: &Counts) -> Reading {
    let (metric, count) = (budget.metric, distribution.count);
    let is_within = |ns: u64| matches!(budget.limit, Limit::AtMost(limit) if ns <= limit);
    let longest = distribution.get(Statistic::Max).max(tally.untimed.longest_ns.0).unwrap_or(0);
    let ns = metric.of(distribution).unwrap_or(0);
    let measured = |ns: u64, unsure: u64| {
        Ok(Measured {
            value: ns as f64,
            unsure: unsure as f64,
            count,
            cause: Some(Cause::of_table(table.name)),
        })
    };
    match (table.name, metric) {
        (FUTEX, Metric::Max) if tally.sampling().is_some() && is_within(ns) => {
            Err("the longest wait may not be in the sample; record without --sample".into())
        }
        // A wait that never ended cannot be told from parking for certain.
        (FUTEX, Metric::Max) => measured(ns, longest - ns),
        _ if descriptor(table.name).1.none_is_good
            && tally.sampling().is_none()
            && is_within(longest) =>
        {
            measured(ns, 0)
        }
        (_, Metric::Max) if tally.untimed.escaped > 0 && is_within(longest) => {
            Err("some calls ended in a jump to code without probes; probe a caller".into())
        }
        (_, Metric::Max) if count > 0 || !is_within(longest) => measured(longest, 0),
        _ => {
            enough_samples(metric, count, tally.untimed.rows, table.noun)?;
            measured(ns, 0)
        }
    }
}
