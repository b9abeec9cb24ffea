//! Measures a recording's block I/O for each budget.

use anyhow::Result;

use super::block::stalled;
use super::samples::{START_DELETED, enough_samples};
use super::work::Work;
use crate::caveat::Caveats;
use crate::diagnosis::stalls::StallDetector;
use crate::gate::model::{Cause, Measured, Metric, ObservedFields, Reading};
use crate::gate::policy::{Budget, Limit, Selector};
use crate::merge::{Max, Merge, merge_fields};
use crate::query::{Filters, Group, GroupBy, Outcomes, Scan, Tally};
use crate::tables::BLOCK;
use crate::tables::block::{Io, Part, Totals};
use crate::tape::Tape;

#[derive(Default)]
struct Usage {
    totals: Totals,
    flushes: u64,
    /// For each of [`Part::ALL`], the most time that any request was seen to spend in it, even if its
    /// start or end was not seen.
    longest_ns: [Max<u64>; Part::ALL.len()],
}
merge_fields!(Usage: totals, flushes, longest_ns);

impl Tally for Usage {
    type Row = Io;

    fn columns() -> Vec<&'static str> {
        [Totals::columns(), vec!["rwbs"]].concat()
    }

    fn add(&mut self, io: &Io) {
        self.totals.add(io);
        self.flushes += u64::from(io.flushes());
        self.longest_ns
            .merge([io.queue_ns, io.device_ns, io.flush_ns, Some(io.elapsed_ns())].map(Max));
    }
}

/// All of `budgets` must have the same selector.
pub fn read(
    tape: &Tape,
    filters: &Filters,
    local_name: impl Fn(&str) -> String,
    budgets: &[Budget],
    notes: &mut Caveats,
) -> Result<Vec<Reading>> {
    let selector = &budgets[0].selector;
    let disk = selector.disk.as_deref().map(local_name);
    let scan =
        Scan::new(&BLOCK, tape, &Selector { disk, ..selector.clone() }.narrow(filters, tape))?;
    let usage = usage(&scan, notes)?;
    if budgets.iter().any(|budget| budget.metric.is_latency()) {
        let outcomes = usage
            .iter()
            .map(|it| (it.tally.totals.outcomes(), it.distributions[Part::Total as usize].count));
        notes.extend(Outcomes::left_out(outcomes, &BLOCK, &Part::Total.measure()));
    }
    let lack =
        |budget: &Budget| ObservedFields::from_tape(tape).lack_for(budget.metric, budget.part);
    let read = |budget: &Budget| match (lack(budget), &usage) {
        (Some(lack), _) => Ok(Err(format!("{lack} were not observed"))),
        (None, Some(usage)) => measure(budget, usage, &scan),
        (None, None) => absence(budget, &scan),
    };
    budgets.iter().map(read).collect()
}

/// `None` if no request counts.
fn usage(scan: &Scan, notes: &mut Caveats) -> Result<Option<Group<Usage>>> {
    let measures = Part::ALL.map(Part::measure);
    Ok(GroupBy::new(vec![scan.countable(&[], notes)?], &[], &measures).finish()?.pop())
}

/// The reading for a budget that no request matches. An op that never occurred counts 0. No I/O at
/// all may mean that the job never ran or that its writes were still cached, unless it was a COMMAND
/// with a sync after it.
fn absence(budget: &Budget, Scan { tape, filter, .. }: &Scan) -> Result<Reading> {
    let any_op = Scan::new(&BLOCK, tape, &filter.typed.clone().with("op", [""; 0]))?;
    let is_idle = usage(&any_op, &mut Caveats::default())?.is_none();
    let is_certain = tape.manifest().options.sync && !filter.typed.get("op").is_empty();
    Ok(match (is_idle && !is_certain) || budget.metric.is_latency() {
        true => Err("no I/O matches it".into()),
        false => Ok(Measured { value: 0.0, unsure: 0.0, count: 0, cause: None }),
    })
}

fn measure(budget: &Budget, group: &Group<Usage>, scan: &Scan) -> Result<Reading> {
    let tally = &group.tally.totals;
    let of_workload = |value: u64| Measured {
        value: value as f64,
        unsure: 0.0,
        count: tally.ios,
        cause: Some(Cause::Workload),
    };
    Ok(Ok(match budget.metric {
        metric if metric.is_latency() => return Ok(latency(budget, group)),
        _ if scan.tape.manifest().first_segment > 0 => {
            return Ok(Err(START_DELETED.into()));
        }
        Metric::Ios => of_workload(tally.ios + tally.unfinished),
        Metric::Bytes => of_workload(tally.moved_bytes),
        Metric::Errors => {
            Measured { cause: Some(Cause::Device), ..of_workload(tally.errors.total()) }
        }
        Metric::Flushes if scan.filter.typed.in_command => {
            let (flushes, unsure) = Work::read(scan.tape, &scan.filter.typed)?.flushes();
            Measured { unsure: unsure as f64, ..of_workload(flushes) }
        }
        Metric::Flushes => of_workload(group.tally.flushes),
        _ => {
            let stalled =
                stalled(StallDetector::run(scan)?.rows.iter().filter(|it| it.disk.is_some()), 0);
            Measured {
                value: stalled.time.unwrap_or_default().amount,
                cause: stalled.cause,
                ..of_workload(0)
            }
        }
    }))
}

fn latency(budget: &Budget, group: &Group<Usage>) -> Reading {
    let (metric, part) = (budget.metric, budget.part.unwrap_or_default());
    let distribution = &group.distributions[part as usize];
    // Requests outside the distribution are known to have taken this long.
    let at_least_ns = group.tally.longest_ns[part as usize].0.filter(|_| metric == Metric::Max);
    let is_over = |ns: &u64| matches!(budget.limit, Limit::AtMost(limit) if *ns > limit);
    let untimed = at_least_ns.filter(|ns| distribution.count > 0 || is_over(ns));
    let Some(ns) = metric.of(distribution).max(untimed) else {
        return Err(format!("{} time was not observed", part.as_str()));
    };
    if untimed.is_none() {
        enough_samples(metric, distribution.count, group.tally.totals.unfinished, "request")?;
    }
    let causes = [Cause::Queue, Cause::Device, Cause::Flush];
    let longest = || causes.iter().zip(&group.distributions).max_by_key(|(_, it)| metric.of(it));
    let cause = causes.get(part as usize).or_else(|| Some(longest()?.0)).copied();
    Ok(Measured { value: ns as f64, unsure: 0.0, count: distribution.count, cause })
}
