//! Whether enough was compared for a pass to mean something.

use std::collections::BTreeSet;

use super::pairs::{Pair, Pairs};
use crate::caveat::Caveats;
use crate::gate::model::{BLOCK, FUNCS, FigureKey, Metric, Outcome, Row, Series, descriptor, noun};
use crate::gate::policy::Policy;
use crate::gate::statistics::Sides;
use crate::units;

/// A verdict must rest on this share of one side's events.
const MIN_JUDGED: f64 = 0.5;

/// The reasons why too little was compared. `sources` are the sources that every run has.
pub fn gaps(
    pairs: &Pairs,
    rows: &[Row],
    sources: &[&str],
    policy: &Policy,
    notes: &mut Caveats,
) -> Vec<String> {
    notes.extend(unmatched_functions(pairs));
    let decides = |row: &Row| row.is_gated && (row.verdict.is_judged() || row.reason.is_some());
    let written = FigureKey::bytes("write");
    let has_work =
        rows.iter().any(|row| row.subject == written.subject && row.verdict != Outcome::Unobserved);
    let is_quiet = pairs.in_table(BLOCK).all(is_rare);
    let is_no_timer =
        is_quiet || pairs.jobs.iter().flat_map(Sides::iter).any(|job| job.total(Metric::Bytes) > 0);
    let mut gaps =
        Vec::from_iter(unmatched_disks(pairs).filter(|_| rows.iter().any(Row::compares_times)));
    for &source in sources.iter().filter(|source| !descriptor(source).1.none_is_good) {
        let own = || rows.iter().filter(|row| row.subject.table == source);
        let others_decide = rows.iter().any(|row| row.subject.source() != source && decides(row));
        let is_gated = own().any(|row| row.part.is_some() && row.is_gated);
        let is_idle = own().next().is_none();
        // `block` is on by default, so a job that barely uses a disk has it too.
        if source == BLOCK && ((has_work && is_no_timer) || (others_decide && is_quiet)) {
            notes.push_if(is_quiet, "There is too little block I/O to compare its latency.");
        } else if is_gated || (is_idle && !policy.has_budgets()) {
            gaps.extend(too_few(
                pairs,
                source,
                &Vec::from_iter(own().filter(|row| row.part.is_some())),
                decides,
            ));
        } else {
            notes.push_if(source == FUNCS && is_idle, "No function that --func named was called.");
        }
    }
    if gaps.is_empty() && !rows.iter().any(decides) && !policy.has_budgets() {
        gaps.push("nothing that is gated was observed".into());
    }
    gaps
}

fn is_rare(pair: &Pair<Series>) -> bool {
    pair.present().both(|side| side.iter().all(|run| run.events < Metric::P50.min_samples()))
}

fn too_few(
    pairs: &Pairs,
    source: &str,
    rows: &[&Row],
    decides: impl Fn(&Row) -> bool,
) -> Option<String> {
    let events = |is_wanted: &dyn Fn(&Row) -> bool| {
        let subjects =
            BTreeSet::from_iter(rows.iter().filter(|row| is_wanted(row)).map(|row| &row.subject));
        let chosen = pairs.in_table(source).filter(|pair| subjects.contains(pair.subject));
        chosen
            .map(|pair| pair.events())
            .fold((0.0, 0.0), |sum, one| (sum.0 + one.base as f64, sum.1 + one.new as f64))
    };
    let (judged, gated) = (events(&decides), events(&|row| row.is_gated));
    let share = (judged.0 / gated.0.max(1.0)).max(judged.1 / gated.1.max(1.0));
    let held = |side: fn(Sides<u64>) -> u64| {
        let own = pairs.in_table(source).filter(|pair| side(pair.events()) > 0);
        Some(units::list(own.map(|pair| pair.subject), 4))
            .filter(|list| !list.is_empty())
            .unwrap_or("none".into())
    };
    let why = if !pairs.in_table(source).any(|pair| pair.is_matched()) {
        format!("the base has {}, and the new side {}", held(|it| it.base), held(|it| it.new))
    } else if rows.iter().any(|row| row.is_gated && row.verdict == Outcome::Unobserved) {
        "total time was not observed".into()
    } else {
        let least = Metric::P50.min_samples();
        format!(
            "too few samples; a median needs {least} like ones in every run, not all in one burst"
        )
    };
    (share < MIN_JUDGED).then(|| {
        format!("{} of the {}s could be compared: {why}", units::percent(share), noun(source))
    })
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
