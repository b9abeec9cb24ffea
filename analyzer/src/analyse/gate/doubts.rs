//! What keeps a comparison from passing, though nothing was found to be worse.

use anyhow::Result;
use iotape_format::EndCause;
use iotape_format::manifest::Options;
use iotape_format::tables::{LOCKS, LOSS, TASKS};

use super::policy::{Metric, Policy, Selector};
use super::row::{Outcome, Row};
use super::run::Run;
use super::sides::Sides;
use super::sources::{BLOCK, FUNCS, FUTEX};
use crate::analyse::Key;
use crate::load::{Tape, lost_rows};
use crate::units::count;

/// A median that passed, though its interval reaches beyond this rise, gets a note.
const WORTH_A_NOTE: f64 = 0.25;

/// Why figures cannot be trusted.
#[derive(Clone)]
pub struct Flaw {
    /// `None` if it spoils them all.
    pub source: Option<&'static str>,
    pub words: String,
}

pub fn of_tape(tape: &Tape, sources: &[&'static str], max_loss: f64) -> Result<Vec<Flaw>> {
    let manifest = tape.manifest();
    let mut flaws = Vec::new();
    for &source in sources {
        let words = too_much_loss(tape, source, max_loss)?;
        let cut_short = manifest.sources.get(source).and_then(|source| source.cut_short_ns);
        let cut_short =
            cut_short.map(|_| format!("probes of {source} were taken out before the end"));
        flaws.extend(
            words.into_iter().chain(cut_short).map(|words| Flaw { source: Some(source), words }),
        );
    }
    let lacks_segments = |names: &[&str]| {
        let mut tables = names.iter().filter_map(|name| tape.tables().get(*name));
        tables.any(|table| !table.is_intact())
    };
    let all_lack_segments = lacks_segments(&[LOSS.name, TASKS.name]) || tape.is_cut_off();
    let stopped_early = !manifest.options.command.is_empty()
        && manifest.ended.as_ref().is_some_and(|ending| ending.cause != EndCause::Command.as_str());
    let has_flawed_capture = manifest.import.iter().any(|import| !import.flaws.is_empty());
    let status = manifest.ended.as_ref().and_then(|ending| ending.status).unwrap_or(0);
    let failure = format!("its command failed, with status {status}");
    let is_thinned = manifest.options.only_slower_ns.is_some();
    let others = [
        (!tape.ended_cleanly(), None, "the recorder did not end cleanly"),
        (all_lack_segments, None, "segments are missing or damaged"),
        (
            !all_lack_segments && lacks_segments(&[BLOCK]),
            Some(BLOCK),
            "segments are missing or damaged",
        ),
        (lacks_segments(&[FUNCS]), Some(FUNCS), "funcs segments are missing or damaged"),
        (
            lacks_segments(&[FUTEX, LOCKS.name]),
            Some(FUTEX),
            "futex segments are missing or damaged",
        ),
        (has_flawed_capture, None, "the capture lacks events, and how many is unknown"),
        (status != 0, None, &failure),
        (stopped_early, None, "the recording stopped before its command ended"),
        (is_thinned, Some(BLOCK), "--only-slower dropped the quick requests"),
    ];
    let others = others.into_iter().filter(|(applies, ..)| *applies);
    flaws.extend(others.map(|(_, source, words)| Flaw { source, words: words.into() }));
    Ok(flaws)
}

fn too_much_loss(tape: &Tape, source: &str, max_loss: f64) -> Result<Option<String>> {
    let losses = lost_rows(tape)?.into_iter().filter(|lost| lost.source.as_str() == source);
    let unseen = tape.manifest().disks.iter().filter(|_| source == BLOCK).filter_map(|disk| {
        let counts = disk.reconciliation.as_ref().filter(|counts| counts.unit == "requests")?;
        u64::try_from(counts.difference() - i128::from(counts.tolerance)).ok()
    });
    let lost = losses.map(|lost| lost.count).chain(unseen).fold(0, u64::saturating_add);
    let groups = tape.segments(source).iter().flat_map(|segment| segment.row_groups());
    let all = groups.map(|group| group.rows()).fold(lost, u64::saturating_add);
    let rows = if source == BLOCK { "rows".into() } else { format!("{source} rows") };
    Ok((lost as f64 > all as f64 * max_loss).then(|| {
        format!("{} of {} {rows} were lost, which is over max_loss", count(lost), count(all))
    }))
}

/// The flaws that bear on `sources`.
pub fn of_recordings(runs: &Sides<Vec<Run>>, sources: &[&str]) -> Vec<Flaw> {
    let mut flaws = Vec::from_iter(runs.iter().flat_map(|run| {
        let named = |flaw: &Flaw| Flaw { words: format!("{}: {}", run.name, flaw.words), ..*flaw };
        run.flaws.iter().map(named)
    }));
    type IsUsed = fn(&Options) -> bool;
    let choices: [(&str, _, IsUsed); 6] = [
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
            flaws.push(Flaw { source, words });
        }
    }
    flaws.retain(|flaw| flaw.source.is_none_or(|source| sources.contains(&source)));
    flaws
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

/// A metric that the policy names must be judged, and a rule must be able to match the rows, which
/// are grouped `by` these keys. Any other rule that is idle gets a note.
pub fn of_rules(
    rows: &mut [Row],
    policy: &Policy,
    by: &[Key],
    notes: &mut Vec<String>,
) -> Vec<String> {
    let mut doubts = Vec::new();
    let has_locks = rows.iter().any(|row| row.subject.table == FUTEX);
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
        let Selector { comm, cgroup, .. } = &rule.selector;
        let needs_by = [("comm", comm), ("cgroup", cgroup)].into_iter().find(|(key, name)| {
            is_idle && name.is_some() && !by.iter().any(|by| by.as_str() == *key)
        });
        // Unnamed locks go by their waiters' comms without it.
        if let Some((key, _)) = needs_by.filter(|it| it.0 != "comm" || rule.selector.lock.is_none())
        {
            doubts.push(format!("{idle}: add --by {key}"));
            continue;
        }
        // A lock that nobody waited for has no rows.
        match (is_idle, rule.insists() && (rule.selector.table() != FUTEX || !has_locks)) {
            (true, true) => doubts.push(idle),
            (true, false) => notes.push(format!("{idle}.")),
            (false, _) => {}
        }
    }
    doubts
}
