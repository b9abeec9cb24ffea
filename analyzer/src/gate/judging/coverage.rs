//! Whether enough was compared for a pass to mean something.

use std::collections::BTreeSet;

use super::pairs::{Pair, Pairs};
use crate::caveat::Caveats;
use crate::gate::model::{BLOCK, FUNCS, Metric, Outcome, Row, Series, descriptor, noun};
use crate::gate::policy::Policy;
use crate::gate::statistics::Sides;
use crate::units;

/// A verdict must rest on this share of one side's events.
const MIN_JUDGED: f64 = 0.5;

const NOTHING_GATED: &str = "nothing that is gated was observed";

/// The reasons why too little was compared. `sources` are the sources that every run has.
pub fn gaps(
    pairs: &Pairs,
    rows: &[Row],
    sources: &[&str],
    policy: &Policy,
    notes: &mut Caveats,
) -> Vec<String> {
    notes.extend(unmatched_functions(pairs));
    let is_judged = |row: &Row| row.is_gated && row.verdict.is_judged();
    let mut gaps = Vec::new();
    for &source in sources.iter().filter(|source| !descriptor(source).1.none_is_good) {
        let (own, others): (Vec<_>, Vec<_>) =
            rows.iter().partition(|row| row.subject.table == source);
        let others_decide = others.iter().any(|row| is_judged(row));
        // Budgets on counts need neither many samples nor series that match across the sides.
        let gates_times = own.iter().any(|row| row.part.is_some() && row.is_gated);
        if !gates_times && (policy.has_budgets() || others_decide && !own.is_empty()) {
            let is_idle = source == FUNCS && own.is_empty();
            notes.extend(is_idle.then_some("No function that --func named was called."));
            continue;
        }
        let found = of_source(pairs, source, &own);
        // `block` is on by default, so a job that barely uses a disk has it too.
        if source == BLOCK
            && others_decide
            && !found.is_empty()
            && pairs.in_table(BLOCK).all(is_rare)
        {
            notes.push("There is too little block I/O to compare its latency.");
        } else {
            gaps.extend(found);
        }
    }
    let has_verdict = rows.iter().any(|row| is_judged(row) || row.reason.is_some());
    if gaps.is_empty() && !has_verdict && !policy.has_budgets() {
        gaps.push(NOTHING_GATED.into());
    }
    gaps
}

fn is_rare(pair: &Pair<Series>) -> bool {
    pair.present().both(|side| side.iter().all(|run| run.events < Metric::P50.min_samples()))
}

fn unmatched_functions(pairs: &Pairs) -> Vec<String> {
    let note = |(side, in_base): (&str, bool)| {
        let lone = pairs.in_table(FUNCS).filter(|pair| !pair.is_matched());
        let own = lone.filter(|pair| pair.present().new.is_empty() == in_base);
        let list = units::list(own.map(|pair| pair.subject), 4);
        (!list.is_empty()).then(|| {
            format!(
                "Not compared, since only {side} has calls: {list}. On the other side it may be \
                 renamed, inlined, or missing from --func."
            )
        })
    };
    [("the base", true), ("the new side", false)].into_iter().filter_map(note).collect()
}

fn of_source(pairs: &Pairs, source: &str, rows: &[&Row]) -> Vec<String> {
    let times = || rows.iter().filter(|row| row.part.is_some() && row.is_gated);
    let (nothing, unmatched_disks) = match source {
        BLOCK => ("no I/O", unmatched_disks(pairs)),
        _ => ("no calls that returned", None),
    };
    if !pairs.in_table(source).any(|pair| pair.is_matched()) {
        let held = |side: fn(Sides<u64>) -> u64| {
            let own = pairs.in_table(source).filter(|pair| side(pair.events()) > 0);
            Some(units::list(own.map(|pair| pair.subject), 4)).filter(|list| !list.is_empty())
        };
        let [base, new] = [held(|events| events.base), held(|events| events.new)]
            .map(|list| list.unwrap_or_else(|| nothing.into()));
        let hint = unmatched_disks.map(|doubt| format!("; {doubt}")).unwrap_or_default();
        return vec![format!(
            "nothing in common: the base has {base}, and the new side {new}{hint}"
        )];
    }
    if times().next().is_none() && !rows.iter().any(|row| row.is_gated && row.verdict.is_judged()) {
        return vec![NOTHING_GATED.into()];
    }
    let gated = BTreeSet::from_iter(times().map(|row| &row.subject));
    let settled = times().filter(|row| row.verdict.is_judged() || row.reason.is_some());
    let settled = BTreeSet::from_iter(settled.map(|row| &row.subject));
    let events = |subjects: &BTreeSet<_>| {
        let chosen = pairs.series.iter().filter(|pair| subjects.contains(pair.subject));
        let events = Vec::from_iter(chosen.map(|pair| pair.events()));
        [|one: &Sides<u64>| one.base, |one: &Sides<u64>| one.new]
            .map(|side| events.iter().map(side).sum::<u64>() as f64)
    };
    let shares = events(&settled).into_iter().zip(events(&gated)).map(|(part, all)| part / all);
    let share = shares.fold(0.0, f64::max);
    let why = match times().any(|row| row.verdict == Outcome::Unobserved) {
        true => "total time was not observed".into(),
        false => format!(
            "too few samples; a median needs {} in every run, not all in one burst",
            Metric::P50.min_samples()
        ),
    };
    let too_little = (!gated.is_empty() && share < MIN_JUDGED).then(|| {
        format!("{} of the {}s could be compared: {why}", units::percent(share), noun(source))
    });
    unmatched_disks.into_iter().chain(too_little).collect()
}

/// Suggests `--match` if each side has a busy disk that the other lacks: they are likely one disk
/// under two names.
fn unmatched_disks(pairs: &Pairs) -> Option<String> {
    let disks = |keep: &dyn Fn(Sides<u64>) -> bool| {
        let kept = pairs.series.iter().filter(|pair| keep(pair.events()));
        BTreeSet::from_iter(kept.filter_map(|pair| pair.subject.get("disk")))
    };
    let enough = Metric::P50.min_samples();
    let base = &disks(&|events| events.base >= enough) - &disks(&|events| events.new > 0);
    let new = &disks(&|events| events.new >= enough) - &disks(&|events| events.base > 0);
    let (first_base, first_new) = base.first().zip(new.first())?;
    Some(format!(
        "only the base has {} and only the new side {}: pair them, as in --match \
         {first_base}={first_new}, or choose with --disk",
        units::list(&base, 4),
        units::list(&new, 4)
    ))
}
