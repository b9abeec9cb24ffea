//! Measures a recording's block I/O for each budget.

use anyhow::Result;

use super::{PARTS, Reader, group, stalled};
use crate::analyse::gate::model::{Cause, Measured, Metric, ObservedFields, Reading};
use crate::analyse::gate::policy::{Budget, Limit, Selector};
use crate::analyse::gate::reading::samples::{START_DELETED, enough_samples};
use crate::analyse::grouping::Group;
use crate::analyse::scope::LayerFilter;
use crate::analyse::{Key, caveats, stalls};
use crate::load::{BlockScan, Filters, Fold, Io, Part};

/// Puts every row in one group.
const ALL_TOGETHER: Key = Key::Interval { start_ns: 0, width_ns: u64::MAX, last: 0 };

impl<N: Fn(&str) -> String> Reader<'_, N> {
    /// All of `budgets` must have the same selector.
    pub fn readings(&self, budgets: &[Budget], notes: &mut Vec<String>) -> Result<Vec<Reading>> {
        let selector = &budgets[0].selector;
        let disk = selector.disk.as_deref().map(&self.local_name);
        let filters = Selector { disk, ..selector.clone() }.narrow(&self.filters, self.scan.tape);
        let scan = BlockScan::new(self.scan.tape, &filters)?;
        let groups = group(&scan, &[ALL_TOGETHER], notes)?;
        if budgets.iter().any(|budget| budget.metric.is_latency()) {
            notes.extend(caveats::left_out(&groups, "total time"));
        }
        let read = |budget: &Budget| match (
            ObservedFields::from_tape(scan.tape).lack_for(budget.metric, budget.part),
            groups.first(),
        ) {
            (Some(lack), _) => Ok(Err(format!("{lack} were not observed"))),
            (None, Some(group)) => measure(budget, group, &scan, &filters),
            (None, None) => self.absence(budget, &filters),
        };
        budgets.iter().map(read).collect()
    }

    /// The reading for a budget that no request matches. An op that never occurred counts 0. No I/O
    /// at all may mean that the job never ran or that its writes were still cached, unless it was a
    /// COMMAND with a sync after it.
    fn absence(&self, budget: &Budget, filters: &Filters) -> Result<Reading> {
        let any_op = Filters { op: Vec::new(), ..filters.clone() };
        let any_op = BlockScan::new(self.scan.tape, &any_op)?;
        let is_idle = group(&any_op, &[ALL_TOGETHER], &mut Vec::new())?.is_empty();
        let is_certain = self.scan.tape.manifest().options.sync && !filters.op.is_empty();
        Ok(match (is_idle && !is_certain) || budget.metric.is_latency() {
            true => Err("no I/O matches it".into()),
            false => Ok(Measured { value: 0.0, unsure: 0.0, count: 0, cause: None }),
        })
    }
}

fn measure(budget: &Budget, group: &Group, scan: &BlockScan, filters: &Filters) -> Result<Reading> {
    let tally = &group.tally;
    let of_workload = |value: u64| Measured {
        value: value as f64,
        unsure: 0.0,
        count: tally.ios,
        cause: Some(Cause::Workload),
    };
    Ok(Ok(match budget.metric {
        Metric::Max => {
            let (scope, part) = (&LayerFilter::choose(scan, &[], &mut Vec::new())?, budget.part);
            let columns = Vec::from_iter(scope.columns().chain(Part::Total.columns().to_vec()));
            let longest = scan.fold(&columns, || Longest { scope, part, ns: None })?;
            return Ok(latency(budget, group, longest.ns));
        }
        metric if metric.is_latency() => return Ok(latency(budget, group, None)),
        _ if scan.tape.manifest().first_segment > 0 => {
            return Ok(Err(START_DELETED.into()));
        }
        Metric::Ios => of_workload(tally.ios + tally.unfinished),
        Metric::Bytes => of_workload(tally.moved_bytes),
        Metric::Errors => {
            Measured { cause: Some(Cause::Device), ..of_workload(tally.errors.total()) }
        }
        Metric::Flushes => {
            let scope = &LayerFilter::choose(scan, &[], &mut Vec::new())?;
            let columns = Vec::from_iter(scope.columns().chain(["rwbs"]));
            let Flushes(_, flushes) = scan.fold(&columns, || Flushes(scope, 0))?;
            let unsure = scan.filter.command.as_ref().map_or(0, |own| own.journal_flushes);
            Measured { unsure: unsure as f64, ..of_workload(flushes) }
        }
        _ => {
            let stalled = stalled(stalls::analyse(scan.tape, filters, None)?.view.rows.iter(), 0);
            Measured {
                value: stalled.time.unwrap_or_default().amount,
                cause: stalled.cause,
                ..of_workload(0)
            }
        }
    }))
}

/// `at_least_ns` is what requests outside the distribution are known to have taken.
fn latency(budget: &Budget, group: &Group, at_least_ns: Option<u64>) -> Reading {
    let (metric, part) = (budget.metric, budget.part.unwrap_or_default());
    let mut parts = PARTS.iter().zip(&group.distributions);
    let ((_, own_cause), distribution) =
        parts.clone().find(|((known, _), _)| *known == part).expect("every part is grouped");
    let is_over = |ns: &u64| matches!(budget.limit, Limit::AtMost(limit) if *ns > limit);
    let untimed = at_least_ns.filter(|ns| distribution.count > 0 || is_over(ns));
    let Some(ns) = metric.of(distribution).max(untimed) else {
        return Err(format!("{} time was not observed", part.as_str()));
    };
    if untimed.is_none() {
        enough_samples(metric, distribution.count, group.tally.unfinished, "request")?;
    }
    parts.next();
    let longest = parts.max_by_key(|(_, distribution)| metric.of(distribution));
    let cause = own_cause.or(longest.and_then(|((_, cause), _)| *cause));
    Ok(Measured { value: ns as f64, unsure: 0.0, count: distribution.count, cause })
}

/// The most time that any request was seen to spend in a part, even if its start or end was not
/// seen.
struct Longest<'a> {
    scope: &'a LayerFilter,
    part: Option<Part>,
    ns: Option<u64>,
}

impl Fold for Longest<'_> {
    fn add(&mut self, ios: &[Io]) {
        let seen_ns = |io: &Io| match self.part.unwrap_or_default() {
            Part::Queue => io.queue_ns,
            Part::Device => io.device_ns,
            Part::Flush => io.flush_ns,
            Part::Total => Some(io.elapsed_ns()),
        };
        self.ns =
            self.ns.max(ios.iter().filter(|io| self.scope.admits(io)).filter_map(seen_ns).max());
    }

    fn merge(&mut self, other: Self) {
        self.ns = self.ns.max(other.ns);
    }
}

struct Flushes<'a>(&'a LayerFilter, u64);

impl Fold for Flushes<'_> {
    fn add(&mut self, ios: &[Io]) {
        self.1 += ios.iter().filter(|io| io.flushes() && self.0.admits(io)).count() as u64;
    }

    fn merge(&mut self, other: Self) {
        self.1 += other.1;
    }
}
