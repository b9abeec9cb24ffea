//! The calls and waits that were not seen to end, which percentiles leave out.

use super::incidents::MIN_STALL_NS;
use super::pairs::{Pair, Pairs};
use crate::gate::model::{FUNCS, Metric, Series};
use crate::gate::policy::Policy;
use crate::query::Statistic;
use crate::tables::block::Part;
use crate::units;

pub fn reasons(pairs: &Pairs, policy: &Policy) -> Vec<String> {
    let is_gated = |pair: &&Pair<Series>| {
        policy.tolerance(pair.subject, Metric::P50, Some(Part::Total.as_str())).gates
            // The base may not have probed the function, but it saw every lock.
            && (pair.is_matched() || pair.subject.table != FUNCS)
    };
    let reason = |pair| hung(pair).or_else(|| too_many(pair, policy.max_loss));
    pairs.series.iter().filter(is_gated).filter_map(reason).collect()
}

/// One that ran far longer than any finished in the base, unless the base has such a one too.
fn hung(pair: &Pair<Series>) -> Option<String> {
    let runs = pair.present();
    let finished = runs
        .base
        .iter()
        .filter_map(|series| series.parts[0].distribution.get(Statistic::Max))
        .max();
    let usual_ns = finished.unwrap_or(0).saturating_mul(2).max(MIN_STALL_NS as u64);
    let longest =
        runs.map(|side| side.iter().filter_map(|series| series.untimed.longest_ns.0).max());
    let ns = longest.new.filter(|ns| *ns > usual_ns && longest.base <= Some(usual_ns))?;
    Some(format!(
        "{}: a {} had not ended after {}, unlike any in the base; look for a hang, or record until \
         it ends",
        pair.subject,
        pair.subject.noun(),
        units::duration(ns)
    ))
}

/// The base's share excuses as many, but for the calls that left by a jump into code without probes:
/// those do return, and the path that jumps is often the slow one.
fn too_many(pair: &Pair<Series>, max_loss: f64) -> Option<String> {
    let sums = |of: fn(&Series) -> u64| {
        pair.present().map(|side| side.iter().map(|it| of(it)).sum::<u64>() as f64)
    };
    let (untimed, escaped) = (sums(|it| it.untimed.rows), sums(|it| it.untimed.escaped));
    let all = sums(|it| it.events + it.untimed.rows);
    let excused = (untimed.base - escaped.base) / all.base.max(1.0) * all.new;
    // Any recording ends amid a few calls.
    let chance = Metric::P50.min_samples() as f64;
    let is_too_many =
        escaped.new > max_loss * all.new || untimed.new - excused > chance.max(max_loss * all.new);
    let remedy = match escaped.new > 0.0 {
        true => "they ended in a jump to code without probes, so probe that code or a caller",
        false => "if that is expected, raise max_loss",
    };
    is_too_many.then(|| {
        let (share, noun) = (units::percent(untimed.new / all.new), pair.subject.noun());
        format!("{}: {share} of its {noun}s were not seen to return; {remedy}", pair.subject)
    })
}
