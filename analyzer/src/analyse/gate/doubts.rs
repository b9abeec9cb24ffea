//! What keeps a comparison from passing, though nothing was found to be worse.

use std::collections::BTreeSet;

use anyhow::Result;
use iotape_format::manifest::Options;
use iotape_format::tables::{BLOCK, LOSS, TASKS};

use super::pairs::Pairs;
use super::policy::{Metric, Policy};
use super::row::{Outcome, Row};
use super::run::{Run, Sides};
use crate::load::{Tape, lost_rows};
use crate::units::{self, count};

/// A verdict must rest on this share of one side's requests.
const LEAST_JUDGED: f64 = 0.5;

/// A median that passed, though its interval reaches beyond this rise, gets a note.
const WORTH_A_NOTE: f64 = 0.25;

pub fn of_tape(tape: &Tape, max_loss: f64) -> Result<Vec<String>> {
    let manifest = tape.manifest();
    let losses = lost_rows(tape)?.into_iter().filter(|lost| lost.source.as_str() == BLOCK.name);
    let unseen = manifest.disks.iter().filter_map(|disk| {
        let counts = disk.reconciliation.as_ref().filter(|counts| counts.unit == "requests")?;
        u64::try_from(counts.difference() - i128::from(counts.tolerance)).ok()
    });
    let lost = losses.map(|lost| lost.count).chain(unseen).fold(0, u64::saturating_add);
    let groups = tape.segments(BLOCK.name).iter().flat_map(|segment| segment.row_groups());
    let all = groups.map(|group| group.rows()).fold(lost, u64::saturating_add);
    let mut tables =
        [BLOCK.name, LOSS.name, TASKS.name].into_iter().filter_map(|name| tape.tables().get(name));
    let lacks_segments = tables.any(|table| !table.missing.is_empty() || !table.damaged.is_empty());
    let stopped_early = !manifest.options.command.is_empty()
        && manifest.ended.as_ref().is_some_and(|ending| ending.cause != "command");
    let has_flawed_capture = manifest.import.iter().any(|import| !import.flaws.is_empty());
    let status = manifest.ended.as_ref().and_then(|ending| ending.status).unwrap_or(0);
    let failure = format!("its command failed, with status {status}");
    let too_much =
        format!("{} of {} rows were lost, which is over max_loss", count(lost), count(all));
    let flaws = [
        (lost as f64 > all as f64 * max_loss, too_much.as_str()),
        (!tape.ended_cleanly(), "the recorder did not end cleanly"),
        (lacks_segments || tape.is_cut_off(), "segments are missing or damaged"),
        (has_flawed_capture, "the capture lacks events, and how many is unknown"),
        (status != 0, &failure),
        (stopped_early, "the recording stopped before its command ended"),
        (manifest.options.only_slower_ns.is_some(), "--only-slower dropped the quick requests"),
    ];
    Ok(flaws.into_iter().filter(|(applies, _)| *applies).map(|(_, flaw)| flaw.into()).collect())
}

/// These put every figure in doubt.
pub fn of_recordings(runs: &Sides<Vec<Run>>) -> Vec<String> {
    let all = || runs.base.iter().chain(&runs.new);
    let mut doubts = Vec::from_iter(all().flat_map(|run| run.attributed(&run.flaws)));
    type IsUsed = fn(&Options) -> bool;
    let choices: [(&str, IsUsed); 4] = [
        ("--pid", |options| !options.pids.is_empty()),
        ("--cgroup", |options| options.cgroup.is_some()),
        ("a partition as --disk", |options| !options.partitions.is_empty()),
        ("--sync", |options| options.sync),
    ];
    for (choice, is_used) in choices {
        let find = |wanted| all().find(|run| is_used(&run.manifest.options) == wanted);
        if let Some((with, without)) = find(true).zip(find(false)) {
            let (with, without) = (&with.name, &without.name);
            doubts.push(format!(
                "{with} was recorded with {choice} and {without} without, so they are incomparable"
            ));
        }
    }
    doubts
}

/// How much a pass is worth.
pub fn blind_spot(rows: &[Row]) -> Option<String> {
    let medians = rows.iter().filter(|row| row.is_gated && row.metric == Metric::P50);
    let passed = medians.filter(|row| matches!(row.verdict, Outcome::Pass | Outcome::Noise));
    let reaches =
        passed.filter_map(|row| Some((row, row.like_for_like.or(row.change)?.change_high?)));
    let (row, high) = reaches.max_by(|one, other| one.1.total_cmp(&other.1))?;
    (high > WORTH_A_NOTE).then(|| {
        let (percent, subject) = (high * 100.0, &row.subject);
        format!("Noise could hide a rise of up to {percent:.0}% in the median of {subject}.")
    })
}

/// Too little of the I/O was compared.
pub fn of_coverage(pairs: &Pairs, rows: &[Row], policy: &Policy) -> Vec<String> {
    let times = || rows.iter().filter(|row| row.part.is_some() && row.is_gated);
    // Budgets on counts need neither many samples nor like subjects.
    if times().next().is_none() && policy.has_budgets() {
        return Vec::new();
    }
    if !pairs.series.iter().any(|pair| pair.is_matched()) {
        let held = |side: fn(Sides<u64>) -> u64| {
            let own = pairs.series.iter().filter(|pair| side(pair.events()) > 0);
            Some(units::list(own.map(|pair| pair.subject), 4)).filter(|list| !list.is_empty())
        };
        let [base, new] = [held(|events| events.base), held(|events| events.new)]
            .map(|list| list.unwrap_or_else(|| "no I/O".into()));
        let hint = unmatched_disks(pairs).map(|doubt| format!("; {doubt}")).unwrap_or_default();
        return vec![format!(
            "nothing in common: the base has {base}, and the new side {new}{hint}"
        )];
    }
    if times().next().is_none() && !rows.iter().any(|row| row.is_gated && row.verdict.is_judged()) {
        return vec!["nothing that is gated was observed".into()];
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
            Metric::P50.fewest_samples()
        ),
    };
    let too_little = (!gated.is_empty() && share < LEAST_JUDGED)
        .then(|| format!("{} of the requests could be compared: {why}", units::percent(share)));
    unmatched_disks(pairs).into_iter().chain(too_little).collect()
}

/// Busy disks that are left over on both sides are likely the same under two names.
fn unmatched_disks(pairs: &Pairs) -> Option<String> {
    let disks = |keep: &dyn Fn(Sides<u64>) -> bool| {
        let kept = pairs.series.iter().filter(|pair| keep(pair.events()));
        BTreeSet::from_iter(kept.filter_map(|pair| pair.subject.get("disk")))
    };
    let enough = Metric::P50.fewest_samples();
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

/// A metric that the policy names must be judged. Any other rule that is idle gets a note.
pub fn of_rules(rows: &mut [Row], policy: &Policy, notes: &mut Vec<String>) -> Vec<String> {
    let mut doubts = Vec::new();
    for (number, rule) in (1..).zip(&policy.rules) {
        let mut is_idle = true;
        for row in rows.iter_mut().filter(|row| rule.covers(&row.subject, row.metric, row.part)) {
            is_idle = false;
            if rule.insists() && row.is_gated && !row.verdict.is_judged() && row.reason.is_none() {
                row.give_up(match row.verdict {
                    Outcome::TooFewSamples => format!(
                        "the policy names it, but it has too few samples: each run needs {}",
                        count(row.metric.fewest_samples())
                    ),
                    verdict => format!("the policy names it, but it is {}", verdict.as_str()),
                });
            }
        }
        let idle = format!(
            "[[row]] number {number} of the policy ({}) matches no row",
            rule.selector.subject()
        );
        match (is_idle, rule.insists()) {
            (true, true) => doubts.push(idle),
            (true, false) => notes.push(format!("{idle}.")),
            (false, _) => {}
        }
    }
    doubts
}
