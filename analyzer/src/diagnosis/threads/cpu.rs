//! The findings about CPUs: who ran instead, the quota that was spent, and the hottest code.

use std::cmp::Reverse;
use std::ops::Range;

use anyhow::Result;

use super::run_queues::{self, Delays, Placement};
use crate::diagnosis::host::HostTimeline;
use crate::diagnosis::losses::{Episode, Timeline, family};
use crate::diagnosis::report::{Commands, Finding, Kind};
use crate::diagnosis::stalls::{Cause, Severity, Stall, spent_quotas};
use crate::frequencies::Frequencies;
use crate::query::{Filter, Filters, Scan, is_beneath};
use crate::spans::within;
use crate::tables::cpu::Sample;
use crate::tables::stacks::{Stacks, Symbols};
use crate::tables::{CPU, SCHED, ThreadRow};
use crate::tape::{Field, Name, Rows, Tape};
use crate::units::{self, counted, percent};

/// Threads on a busy host often lose less of their time than this in run queues.
const LEAST_SHARE: f64 = 0.25;
const MAX_FINDINGS: usize = 3;
const MIN_SAMPLES: u64 = 20;
const HOTTEST: usize = 3;

/// What the `cpu` table shows of the comm that ran most.
struct Hottest {
    comm: Name,
    cgroup: Option<Name>,
    samples: u64,
    /// Such as `fib (62%) and put (11%)`.
    functions: String,
}

pub fn findings(tape: &Tape, filters: &Filters) -> Result<Vec<Finding>> {
    let quotas = spent_quotas(&HostTimeline::read(tape)?, tape)?;
    let mut findings =
        if SCHED.is_in(tape) { of_delays(tape, filters, &quotas)? } else { Vec::new() };
    if !CPU.is_in(tape) {
        return Ok(findings);
    }
    let samples = Scan::new(&CPU, tape, filters)?;
    for finding in &mut findings {
        let who = finding.culprit.or(finding.victims.first().and_then(|it| it.party.comm));
        let during =
            Scan::with_filter(&CPU, tape, Filter::during(finding.span().unwrap_or_default()))?;
        if let Some(Hottest { comm, functions, .. }) = hottest(&during, who)? {
            finding.text += &format!(" The hottest code of {comm} was {functions}.");
        }
    }
    if !findings.is_empty() {
        return Ok(findings);
    }
    let Some(Hottest { comm, cgroup, samples: count, functions }) = hottest(&samples, None)? else {
        return Ok(findings);
    };
    let hot = format!("the hottest code of {comm} was {functions}");
    let command = Commands { tape }.of_tape("profile");
    match quotas
        .iter()
        .find(|it| !SCHED.is_in(tape) && is_under(cgroup, it, &samples.filter.window))
    {
        Some(quota) => findings.push(of_quota(quota, &hot, command)),
        None => {
            let text = format!("In {}, {hot}.", counted(count, "sample"));
            findings.push(Finding::note(Kind::Profile, text, command).with_clause(hot));
        }
    }
    Ok(findings)
}

fn is_under(cgroup: Option<Name>, quota: &Stall, span: &Range<i64>) -> bool {
    !within(&quota.span(), span).is_empty()
        && quota.culprit_cgroup.is_some_and(|it| is_beneath(cgroup, it.as_str()))
}

/// Without `sched`, the time that was lost is not known.
fn of_quota(quota: &Stall, hot: &str, command: String) -> Finding {
    let text = format!(
        "{} {} {}",
        units::as_sentence(&quota.what()),
        quota.evidence,
        units::as_sentence(hot)
    );
    Finding {
        severity: Severity::Warning,
        cause: Some(Cause::Cpu),
        start_ns: Some(quota.start_ns),
        end_ns: Some(quota.end_ns),
        lost_ns: Some(quota.lost_ns()),
        culprit_cgroup: quota.culprit_cgroup,
        victims: quota.victims.clone(),
        advice: Some(quota.advice()),
        ..Finding::note(Kind::Cpu, text, command).with_clause(quota.what())
    }
}

fn of_delays(tape: &Tape, filters: &Filters, quotas: &[Stall]) -> Result<Vec<Finding>> {
    let scan = Scan::new(&SCHED, tape, filters)?;
    let (timeline, all) = (Timeline::new(&scan), run_queues::by_family(&scan)?);
    let options = &tape.manifest().options;
    let is_one_job = options.follows_command() || options.has_target();
    let is_in_job = |tid: u64| is_one_job && all.values().any(|it| it.threads.contains(&tid));
    let mut findings = Vec::from_iter(all.values().filter_map(|delays| {
        let episode = delays.losses.episode(&timeline, LEAST_SHARE)?;
        Some(explain(episode, delays, quotas, is_in_job, tape))
    }));
    findings.sort_by_key(|it| (it.severity, Reverse(it.lost_ns), it.clause.clone()));
    findings.truncate(MAX_FINDINGS);
    Ok(findings)
}

fn explain(
    episode: Episode,
    delays: &Delays,
    quotas: &[Stall],
    is_in_job: impl Fn(u64) -> bool,
    tape: &Tape,
) -> Finding {
    let mut families = Frequencies::default();
    let ranked = delays.ahead.ranked();
    ranked
        .iter()
        .for_each(|(ahead, ns)| families.add(ahead.map(|(comm, _)| comm.without_digits()), *ns));
    let main = families.most().flatten();
    let ahead = ranked
        .iter()
        .filter_map(|(ahead, _)| *ahead)
        .find(|(comm, _)| Some(comm.without_digits()) == main);
    let (waited, commands) =
        (format!("{} waiting for a CPU", episode.who_lost()), Commands { tape });

    // Under cgroup v1 nothing shows who is in the cgroup, but only a quota leaves threads behind an idle CPU.
    let is_theirs = |quota: &&Stall| {
        is_under(delays.cgroups.most().flatten(), quota, &episode.span)
            || (quota.victims.is_empty()
                && ahead.is_none()
                && !within(&quota.span(), &episode.span).is_empty())
    };
    if let Some(quota) = quotas.iter().find(is_theirs) {
        let command = commands.during("system", &episode.span, "--show cgroups");
        let found = episode.finding(
            Kind::Cpu,
            Cause::Cpu,
            format!("{}, and {waited}", quota.what()),
            command,
        );
        return Finding {
            culprit_cgroup: quota.culprit_cgroup,
            advice: Some(quota.advice()),
            ..found
        };
    }
    let own = family(episode.victims[0].party).comm;
    // A job that keeps every CPU busy by itself is at no fault, unless that holds up its threads that sleep.
    let (why, advice) = match ahead {
        None => (
            ", though one was idle".into(),
            Some("Look for a CPU quota, and at the threads' affinity.".into()),
        ),
        Some((_, tid)) if delays.threads.contains(&tid) || (main == own && is_in_job(tid)) => {
            (", behind each other".into(), None)
        }
        Some((comm, tid)) => {
            let is_own_load = comm.as_str().starts_with("iotape-")
                || (is_in_job(tid) && delays.were_preempted.most() == Some(true));
            let advice = format!("Lower the priority or the cpu.weight of {comm}, or add CPUs.");
            (format!(", while {comm} ran"), Some(advice).filter(|_| !is_own_load))
        }
    };
    let command = commands.during("sched", &episode.span, "");
    let found = episode.finding(Kind::Cpu, Cause::Cpu, waited + &why, command);
    let severity = if advice.is_some() { found.severity } else { Severity::Note };
    Finding { severity, culprit: ahead.map(|(comm, _)| comm), advice, ..found }
}

/// Of the family of `comm`, or else of the family that ran most. `None` if that has too few samples.
fn hottest(samples: &Scan, comm: Option<Name>) -> Result<Option<Hottest>> {
    let add = |all: &mut Frequencies<_>, rows: Rows| {
        let (read, placement) = (rows.reader::<ThreadRow<Sample>>(), rows.reader::<Placement>());
        for (row, cgroup) in rows.selected.iter().map(|at| (read(*at), placement(*at).cgroup)) {
            if row.thread.pid != 0 && !samples.tape.is_recorder(Some(row.thread.pid)) {
                all.add((row.thread.comm, cgroup, row.stack), 1);
            }
        }
    };
    let all = samples
        .fold([ThreadRow::<Sample>::columns(), Placement::columns()].concat(), add)
        .finish()?;
    let (mut all, mut families) = (all.ranked(), Frequencies::default());
    all.iter().for_each(|((comm, ..), count)| families.add(comm.without_digits(), *count));
    let chosen = comm.map(Name::without_digits).or(families.most());
    all.retain(|((comm, ..), _)| Some(comm.without_digits()) == chosen);

    let stacks = Stacks::load(
        samples.tape,
        all.iter().filter_map(|((.., stack), _)| *stack),
        &Symbols::default(),
    )?;
    let mut functions = Frequencies::default();
    for ((.., stack), count) in &all {
        let running = stacks.frames(*stack).iter().find(|frame| !frame.is_inlined());
        functions
            .add(running.and_then(|it| it.function.or(it.binary_name().map(Name::new))), *count);
    }
    let total = functions.total();
    let named =
        functions.ranked().into_iter().take(HOTTEST).filter(|(_, count)| count * 20 >= total);
    let mut shares = Vec::from_iter(named.filter_map(|(name, count)| {
        Some(format!("{} ({})", name?, percent(count as f64 / total as f64)))
    }));
    if shares.is_empty() {
        shares.push("spread over functions of under 5% each".into());
    }
    let Some(&((first, cgroup, _), _)) = all.first().filter(|_| total >= MIN_SAMPLES) else {
        return Ok(None);
    };
    let comm = if all.iter().all(|((comm, ..), _)| *comm == first) {
        first
    } else {
        first.without_digits()
    };
    Ok(Some(Hottest { comm, cgroup, samples: total, functions: units::sentence_list(shares) }))
}
