//! The finding about a function's slow calls, and what they were doing.

use anyhow::Result;

use super::slowest;
use super::split::Split;
use crate::caveat::Caveats;
use crate::diagnosis::losses::{Losses, Timeline};
use crate::diagnosis::report::{Commands, Finding, Kind};
use crate::diagnosis::stalls::{Cause, Party};
use crate::query::{Filters, GroupBy, Predicate, Scan, Statistic};
use crate::tables::funcs::{Call, FUNCTION};
use crate::tables::{FUNCS, ThreadRow};
use crate::tape::{Name, RowState, Tape};
use crate::units::{self, counted, duration, percent};

/// A call is slow if it takes this many times the median, and this long.
const SLOW: (u64, u64) = (10, 1_000_000);
const MIN_CALLS: u64 = 20;
const LEAST_SHARE: f64 = 0.05;
const MAX_FUNCTIONS: usize = 5;
/// What the slow calls were doing is judged by this many of the slowest.
const SPLIT_CALLS: usize = 100;

pub fn findings(tape: &Tape, filters: &Filters) -> Result<Vec<Finding>> {
    let calls = Scan::new(&FUNCS, tape, filters)?;
    let groups = GroupBy::<()>::new(vec![calls.clone()], &[FUNCTION], FUNCS.measures).finish()?;
    let mut tails = Vec::from_iter(groups.iter().filter_map(|group| {
        let times = &group.distributions[0];
        let median_ns = times.get(Statistic::P50).filter(|_| times.count >= MIN_CALLS)?;
        let excess_ns = times.sum.saturating_sub(u128::from(median_ns) * u128::from(times.count));
        Some((excess_ns, group.values[0].name()?, median_ns, times.count))
    }));
    tails.sort_unstable_by(|a, b| b.cmp(a));
    let worst = tails.into_iter().take(MAX_FUNCTIONS);
    worst
        .filter_map(|(_, function, median_ns, count)| {
            finding(&calls, function, median_ns, count).transpose()
        })
        .collect()
}

fn finding(calls: &Scan, function: Name, median_ns: u64, count: u64) -> Result<Option<Finding>> {
    let slow_ns = median_ns.saturating_mul(SLOW.0).max(SLOW.1);
    let is_slow = move |call: &ThreadRow<Call>| {
        call.detail.function == function
            && call.duration_ns >= Some(slow_ns)
            && call.state != RowState::Partial
    };
    let (slow, timeline) = (
        calls.and(Predicate::new(["function", "duration_ns", "state"], is_slow)),
        Timeline::new(calls),
    );
    let add = |losses: &mut Losses, call: &ThreadRow<Call>| {
        let who = (call.thread.tid, Party::new(Some(call.thread.comm), None));
        losses.add(&timeline, who, &(call.time_ns..call.end_ns()), 1);
    };
    let Some(mut episode) = slow.fold_rows(add).finish()?.episode(&timeline, LEAST_SHARE) else {
        return Ok(None);
    };
    episode.victims.iter_mut().for_each(|victim| victim.function = Some(function));
    let slowest = slowest::fold(&slow, SPLIT_CALLS).finish()?.into_sorted();
    let splits = slowest::split(calls.tape, slowest, &mut Caveats::default())?;
    let doing = activities(&Vec::from_iter(splits.into_iter().map(|call| call.split)));
    let clause = format!(
        "{} in {} of {function} that took over {}, against a median of {} in {}{}",
        episode.who_lost(),
        counted(episode.victims.iter().map(|it| it.count).sum(), "call"),
        duration(slow_ns),
        duration(median_ns),
        units::count(count),
        doing.as_ref().map(|doing| format!(": they were {doing}")).unwrap_or_default()
    );
    let advice = match doing {
        Some(_) => "Look at the slowest calls, and at the stacks of their time.",
        None => "Record with --with all to see what the slow calls were doing.",
    };
    let command = Commands { tape: calls.tape }.during("funcs", &episode.span, "");
    Ok(Some(Finding {
        advice: Some(advice.into()),
        ..episode.finding(Kind::Function, Cause::Function, clause, command)
    }))
}

/// The parts that took a tenth of the time or more, the largest first.
fn activities(splits: &[Split]) -> Option<String> {
    let sum = |part: fn(&Split) -> Option<u64>| {
        splits.iter().filter_map(part).map(|ns| ns as f64).sum::<f64>()
    };
    let mut parts = [
        ("on a CPU", sum(|it| it.on_cpu_ns)),
        ("waiting for a CPU", sum(|it| it.run_queue_ns)),
        ("waiting for a lock or another thread", sum(|it| it.futex_ns)),
        ("waiting for storage", sum(|it| it.block_ns)),
        ("asleep for a reason not recorded", sum(|it| it.other_wait_ns)),
    ];
    let total = parts.iter().map(|(_, ns)| ns).sum::<f64>() + sum(|it| Some(it.unsplit_ns));
    parts.sort_by(|a, b| b.1.total_cmp(&a.1));
    let large = parts.into_iter().filter(|(_, ns)| *ns > total / 10.0);
    let large =
        Vec::from_iter(large.map(|(what, ns)| format!("{what} for {}", percent(ns / total))));
    (!large.is_empty()).then(|| units::sentence_list(large) + " of the time")
}
