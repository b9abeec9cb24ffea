//! Reasons for a comparison to be inconclusive, though nothing was found to be worse.

use std::collections::BTreeSet;

use iotape_format::manifest::Options;

use crate::caveat::Caveats;
use crate::gate::model::{BLOCK, FUNCS, FUTEX, InconclusiveReason, Metric, Outcome, Row, Run};
use crate::gate::policy::{Policy, Selector};
use crate::gate::reading::By;
use crate::gate::statistics::Sides;
use crate::units::count;

/// The problems with the recordings themselves that affect `sources`.
pub fn of_recordings(runs: &Sides<Vec<Run>>, sources: &[&str]) -> Vec<InconclusiveReason> {
    let mut flaws = Vec::from_iter(runs.iter().flat_map(|run| {
        let named = |flaw: &InconclusiveReason| InconclusiveReason {
            words: format!("{}: {}", run.name, flaw.words),
            ..*flaw
        };
        run.flaws.iter().map(named)
    }));
    type IsUsed = fn(&Options) -> bool;
    let choices: [(&str, _, IsUsed); _] = [
        ("--target", None, Options::has_target),
        ("--pid", None, |options| !options.pids.is_empty()),
        ("--cgroup", None, |options| options.cgroup.is_some()),
        ("a partition as --disk", Some(BLOCK), |options| !options.partitions.is_empty()),
        ("--sync", Some(BLOCK), |options| options.sync),
        ("funcs following a COMMAND", Some(FUNCS), Options::follows_command),
        ("futex following a COMMAND", Some(FUTEX), Options::follows_command),
    ];
    for (choice, source, is_used) in choices {
        let find = |wanted| runs.iter().find(|run| is_used(&run.manifest.options) == wanted);
        if let Some((with, without)) = find(true).zip(find(false)) {
            let (with, without) = (&with.name, &without.name);
            let words = format!(
                "{with} was recorded with {choice} and {without} without, so they are incomparable"
            );
            flaws.push(InconclusiveReason { source, words });
        }
    }
    flaws.retain(|flaw| flaw.source.is_none_or(|source| sources.contains(&source)));
    flaws
}

/// A figure that has more than doubled does not pass for want of samples, or for noise. Tails do, since
/// they often double by themselves.
pub fn of_doubling(rows: &mut [Row]) {
    for row in rows.iter_mut().filter(|row| {
        row.is_gated && row.metric.share() <= Metric::P50.share() && row.metric != Metric::StallTime
    }) {
        let has_doubled = match row.like_for_like.or(row.change) {
            Some(change) => change.change > 1.0,
            None => row.new > row.base.map(|base| 2.0 * base),
        };
        let had_enough = row.base_count >= Some(row.metric.min_samples());
        if has_doubled
            && (row.verdict == Outcome::Noise
                || (row.verdict == Outcome::TooFewSamples && had_enough))
        {
            row.mark_inconclusive(
                "it more than doubled, and noise may explain that; record longer, or more runs",
            );
        }
    }
}

/// Checks that the policy's rules took effect, and returns a reason for each that had to. A metric
/// that the policy names must be judged, and a rule must be able to match the rows, which are
/// grouped `by` these keys. Any other rule that matches no row gets a note.
pub fn of_rules(rows: &mut [Row], policy: &Policy, by: By, notes: &mut Caveats) -> Vec<String> {
    let mut doubts = Vec::new();
    let has_locks = rows.iter().any(|row| row.subject.table == FUTEX);
    for (number, rule) in (1..).zip(&policy.rules) {
        let mut is_idle = true;
        for row in rows.iter_mut().filter(|row| rule.covers(&row.subject, row.metric, row.part)) {
            is_idle = false;
            if rule.is_required()
                && row.is_gated
                && !row.verdict.is_judged()
                && row.reason.is_none()
            {
                row.mark_inconclusive(match row.verdict {
                    Outcome::TooFewSamples => format!(
                        "the policy names it, but it has too few samples: each run needs {}",
                        count(row.metric.min_samples())
                    ),
                    verdict => format!("the policy names it, but it is {}", verdict.as_str()),
                });
            }
        }
        let idle = format!(
            "[[row]] number {number} of the policy ({}) matches no row",
            rule.selector.subject()
        );
        let Selector { comm, cgroup, .. } = &rule.selector;
        let keys = [("comm", comm, by.comm), ("cgroup", cgroup, by.cgroup)].into_iter();
        let mut needs_by = keys.filter(|(_, name, is_key)| is_idle && name.is_some() && !is_key);
        // Unnamed locks are grouped by their waiters' comms even without `--by comm`.
        if let Some((key, ..)) =
            needs_by.find(|it| it.0 != "comm" || rule.selector.table() != FUTEX)
        {
            doubts.push(format!("{idle}: add --by {key}"));
            continue;
        }
        // A lock that nobody waited for has no rows.
        match (is_idle, rule.is_required() && (rule.selector.table() != FUTEX || !has_locks)) {
            (true, true) => doubts.push(idle),
            (true, false) => notes.push(format!("{idle}.")),
            (false, _) => {}
        }
    }
    doubts
}

/// A reason for each name in the filters or the policy that none of `runs` has.
pub fn unknown_names<'a>(runs: impl Iterator<Item = &'a Run>) -> Vec<String> {
    let (known, unknown): (Vec<_>, Vec<_>) =
        runs.flat_map(|run| &run.mentions).partition(|(_, has)| *has);
    let [known, unknown] =
        [known, unknown].map(|all| BTreeSet::from_iter(all.into_iter().map(|(words, _)| words)));
    unknown.difference(&known).map(|words| format!("no recording has {words}")).collect()
}
