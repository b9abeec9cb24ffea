//! Picks the cause to blame for a regression, for one row and for the whole comparison.

use crate::gate::model::{COMMAND, Cause, Metric, Outcome, Row, WAITS, descriptor};
use crate::gate::statistics::Estimate;

/// Blames the part of the latency that rose the most. A slower disk also lengthens the queue before
/// it, so the queue is blamed only if it grew out of proportion.
pub fn among_parts(parts: &[(Cause, Estimate)]) -> Option<Cause> {
    let greatest = |with_queue: bool| {
        let rising = parts.iter().filter(|(_, part)| part.rise() > 0.0);
        let candidates = rising.filter(|(cause, _)| with_queue || *cause != Cause::Queue);
        candidates.max_by(|(_, one), (_, other)| one.rise().total_cmp(&other.rise()))
    };
    let (cause, most) = greatest(true)?;
    let growth = |part: &Estimate| part.new.ln_1p() - part.base.ln_1p();
    let behind_it = greatest(false).filter(|(_, part)| growth(part) >= growth(most) / 2.0);
    Some(behind_it.map_or(*cause, |(cause, _)| *cause))
}

/// The regression that best explains the others. More work makes everything slower. A function waits
/// for locks, and their holders for disks, so the lowest of these layers comes next, and a job's CPU
/// and run time last. Requests queued behind slow ones slow down too, but less, and in their tail
/// first: so medians outrank tails, and large changes outrank small ones.
pub fn clearest(rows: &[Row]) -> Option<&Row> {
    let plainness = |row: &&Row| {
        let change = row.like_for_like.or(row.change).map_or(f64::MAX, |change| change.change);
        let order =
            [Metric::P999, Metric::P99, Metric::P50].iter().position(|at| *at == row.metric);
        let depth = |table| i16::from(descriptor(table).1.depth);
        // Such a budget stands in for the rule on the command's count.
        let is_more_work = row.is_budget
            && row.cause == Some(Cause::Workload)
            && row.change.is_some_and(|it| it.change > 0.0);
        let depth = match (row.subject.table, row.metric) {
            _ if is_more_work => i16::MAX - 2,
            (COMMAND, Metric::Bytes | Metric::Flushes) => i16::MAX,
            (COMMAND, Metric::Ios) => i16::MAX - 1,
            (COMMAND, Metric::WaitTime) => depth(WAITS),
            (COMMAND, Metric::CpuTime) => -1,
            (COMMAND, _) => -2,
            (table, _) => depth(table),
        };
        (!row.is_budget || is_more_work, depth, row.cause.is_some(), order, (change * 1e4) as i64)
    };
    rows.iter().filter(|row| row.verdict == Outcome::Regression).max_by_key(plainness)
}

pub fn overall(rows: &[Row], mix_changed: bool) -> Option<Cause> {
    let shows_it = |row: &Row| row.is_gated && row.cause == Some(Cause::Workload);
    let of_mix = || (mix_changed || rows.iter().any(shows_it)).then_some(Cause::Workload);
    clearest(rows).map_or_else(of_mix, |row| row.cause)
}
