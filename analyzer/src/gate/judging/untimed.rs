//! Reasons to be inconclusive that come from untimed calls and waits, which percentiles leave out.

use super::incidents::MIN_STALL_NS;
use super::pairs::{Pair, Pairs};
use crate::gate::model::{FUNCS, Metric, Series};
use crate::gate::policy::Policy;
use crate::gate::statistics::{Sides, share_error};
use crate::query::Statistic;
use crate::tables::block::Part;
use crate::units;

/// Standard errors by which the untimed share must rise. Any recording ends amid a few calls.
const WORTH_DOUBTING: f64 = 3.0;

pub fn reasons(pairs: &Pairs, policy: &Policy) -> Vec<String> {
    let is_gated = |pair: &&Pair<Series>| {
        policy.tolerance(pair.subject, Metric::P50, Some(Part::Total.as_str())).gates
            // The base may not have probed the function, but it saw every lock.
            && (pair.is_matched() || pair.subject.table != FUNCS)
    };
    let doubt = |pair| {
        hung(pair)
            .or_else(|| escaped(pair, policy.max_loss))
            .or_else(|| more_often(pair, policy.max_loss))
    };
    pairs.series.iter().filter(is_gated).filter_map(doubt).collect()
}

/// Reports an untimed call or wait that ran far longer than any finished in the base, unless the
/// base has such a one too.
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

/// Reports too many calls that left by a tail call into code without probes. Such calls do return,
/// and the path that jumps is often the slow one.
fn escaped(pair: &Pair<Series>, max_loss: f64) -> Option<String> {
    let runs = pair.present().new;
    let escaped: u64 = runs.iter().map(|series| series.untimed.escaped).sum();
    let all: u64 = runs.iter().map(|series| series.events + series.untimed.rows).sum();
    let share = escaped as f64 / all.max(1) as f64;
    (share > max_loss).then(|| {
        format!(
            "{}: {} of its calls ended in a jump to code without probes, and are not timed; probe \
             that code or a caller",
            pair.subject,
            units::percent(share)
        )
    })
}

fn more_often(pair: &Pair<Series>, max_loss: f64) -> Option<String> {
    let untimed: Sides<u64> =
        pair.present().map(|side| side.iter().map(|series| series.untimed.rows).sum());
    let all = untimed.zip(&pair.events()).map(|(untimed, timed)| **untimed + **timed);
    if !all.both(|all| *all > 0) {
        return None;
    }
    let shares = untimed.zip(&all).map(|(untimed, all)| **untimed as f64 / **all as f64);
    let error = share_error(untimed, all);
    (shares.new - shares.base > max_loss.max(WORTH_DOUBTING * error)).then(|| {
        format!(
            "{}: {} of its {}s were not seen to return, up from {}, and percentiles leave them out; \
             if that is expected, raise max_loss",
            pair.subject,
            units::percent(shares.new),
            pair.subject.noun(),
            units::percent(shares.base)
        )
    })
}
