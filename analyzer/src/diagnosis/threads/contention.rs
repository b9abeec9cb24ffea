//! The findings about a program's own locks.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::deadlock;
use super::run_queues::fill_cpus;
use crate::diagnosis::host::cpus_were_full;
use crate::diagnosis::locks::{Locks, Site, SiteId, SiteWaits, caller_of_go_lock};
use crate::diagnosis::losses::{Episode, Losses, Timeline, family};
use crate::diagnosis::report::{Commands, Finding, Kind};
use crate::diagnosis::stalls::{Cause, Party, Severity};
use crate::frequencies::Frequencies;
use crate::merge::merged;
use crate::query::{Filters, Scan};
use crate::spans::length_ns;
use crate::tables::FUTEX;
use crate::tables::futex::{Places, places};
use crate::tape::Tape;
use crate::units::{as_sentence, duration};

/// Threads that lose less of their time than this to a lock are not held up by it.
const LEAST_SHARE: f64 = 0.1;
/// Threads that wait for more of their time than this do next to nothing, so they are idle.
const IDLE_SHARE: f64 = 0.85;
const MAX_FINDINGS: usize = 5;

pub fn findings(tape: &Tape, filters: &Filters) -> Result<Vec<Finding>> {
    let calls = Scan::new(&FUTEX, tape, filters)?;
    let (locks, places) = (Locks::find(&calls)?, places(tape)?);
    let groups = by_lock(&locks, &places);
    let mut found = Vec::from_iter(groups.iter().filter_map(|sites| {
        Some((main_site(sites, &locks)?, finding(sites, &locks, &places, &calls)?))
    }));
    found.sort_by_key(|(_, finding)| Reverse(finding.lost_ns));
    let mut findings = Vec::new();
    for (site, mut finding) in found.into_iter().take(MAX_FINDINGS) {
        match locks.waits[site].is_go {
            true => excuse_goroutines(&mut finding, site, &locks, tape)?,
            false => excuse_if_cpus_were_full(&mut finding, tape)?,
        }
        findings.push(finding);
    }
    findings.extend(deadlock::findings(&locks, &places, &calls)?);
    findings.extend(of_unprobed_go(&locks, &calls));
    findings.extend(of_nameless_java(&locks, &calls));
    Ok(findings)
}

/// The contended sites, in the groups that each make a finding.
fn by_lock(locks: &Locks, places: &Places) -> Vec<Vec<SiteId>> {
    let holder = |site: SiteId| {
        locks.waits[site].holder().map(|it| (family(it.party), locks.sites.function(it.site)))
    };
    // One lock is often waited for at several sites, which then have its futex or its holder in common.
    let mut groups = BTreeMap::<_, Vec<SiteId>>::new();
    for site in (0..locks.waits.len()).filter(|site| locks.is_contended(*site)) {
        let futex =
            main_futex(&locks.waits[site].futexes).filter(|_| locks.sites.all[site].has_lock_word);
        groups.entry((futex, holder(site).filter(|_| futex.is_none()))).or_default().push(site);
    }
    // The nameless locks of a tree or a striped table differ in nothing that a finding says.
    let mut alike = BTreeMap::<_, Vec<SiteId>>::new();
    for (key, sites) in groups {
        let nameless = main_site(&sites, locks).filter(|it| symbol(*it, locks, places).is_none());
        let code = nameless.and_then(|site| {
            Some((locks.sites.all[site].family, locks.sites.function(site)?, holder(site)?))
        });
        alike.entry(code.ok_or(key)).or_default().extend(sites);
    }
    alike.into_values().collect()
}

/// Threads that take turns at a lock while others of them queue for the CPUs would only join that queue.
/// But if the lock's queue is by far the longer one, the lock is their limit.
pub(super) fn excuse_if_cpus_were_full(finding: &mut Finding, tape: &Tape) -> Result<()> {
    let (kin, least_ns) = (family(finding.victims[0].party), finding.lost_ns.unwrap_or(0) / 5);
    if family(Party::new(finding.culprit, finding.culprit_title)) == kin
        && fill_cpus(kin, &finding.span().unwrap_or_default(), least_ns, tape)?
    {
        excuse(finding, "others of them queued for the CPUs");
    }
    Ok(())
}

/// Goroutines queue for the CPUs inside their runtime, where only the lack of an idle CPU shows it.
fn excuse_goroutines(
    finding: &mut Finding,
    site: SiteId,
    locks: &Locks,
    tape: &Tape,
) -> Result<()> {
    let (SiteWaits { blames, threads, .. }, span) =
        (&locks.waits[site], finding.span().unwrap_or_default());
    let function = |site| locks.sites.function(site);
    let is_alike = |holder: SiteId| function(holder).is_some_and(|it| Some(it) == function(site));
    let in_turn_ns =
        blames.total_of(|it| it.is_peer || it.holder.is_some_and(|it| is_alike(it.site)));
    let is_main_queue =
        finding.lost_ns > Some(length_ns(&span).saturating_mul(threads.len() as u64) / 2);
    if in_turn_ns > blames.total() / 2 && !is_main_queue && cpus_were_full(tape, &span)? {
        excuse(finding, "no CPU was idle");
    }
    Ok(())
}

fn excuse(finding: &mut Finding, why: &str) {
    (finding.severity, finding.advice) = (Severity::Note, None);
    finding.clause += &format!(", while {why}");
    finding.text += &format!(" Meanwhile {why}, so the lock was not their limit.");
}

/// For the Go programs that could not be probed. All that shows is the threads that idled after a goroutine
/// blocked, or until one was let go, which is enough to doubt that nothing was lost.
fn of_unprobed_go(locks: &Locks, calls: &Scan) -> Option<Finding> {
    let sites = locks.sites.all.iter().zip(&locks.waits);
    let probed = BTreeSet::from_iter(sites.filter(|(_, it)| it.is_go).map(|(it, _)| it.family));
    let caller =
        |site: &Site| caller_of_go_lock(&site.frames).filter(|_| !probed.contains(&site.family));
    let callers = Vec::from_iter(locks.sites.all.iter().map(caller));
    let mut idle_ns = Frequencies::default();
    for (site, waits) in locks.waits.iter().enumerate() {
        for (blame, ns) in waits.blames.ranked() {
            let function = callers[site].or_else(|| callers[blame.holder?.site]);
            function.inspect(|function| idle_ns.add(*function, ns));
        }
    }
    let (function, extent) = (idle_ns.ranked().first()?.0, calls.tape.extent());
    let text = format!(
        "Goroutines waited for a lock in {function}, and no system call shows for how long."
    );
    let note = Finding::note(
        Kind::Unmeasured,
        text,
        Commands { tape: calls.tape }.during("flame", &extent, " --of futex --idle"),
    );
    (idle_ns.total() as f64 >= LEAST_SHARE * length_ns(&extent) as f64).then(|| Finding {
        advice: Some("Measure it with Go's mutex profile.".into()),
        clause: format!(
            "they waited for a lock in {function}, which Go does without a system call"
        ),
        ..note
    })
}

/// For the JVMs that did not give their locks' owners.
fn of_nameless_java(locks: &Locks, calls: &Scan) -> Option<Finding> {
    let sites = || locks.sites.all.iter().zip(&locks.waits);
    let with_owners =
        BTreeSet::from_iter(sites().filter(|(it, _)| it.is_java_lock).map(|(it, _)| it.family));
    let candidates = sites().enumerate().filter(|(id, (site, _))| {
        locks.is_lock_or_pool(*id) && !with_owners.contains(&site.family)
    });
    let episodes = candidates.filter_map(|(_, (site, waits))| {
        // One place in the code has a new stack each time that it is compiled.
        let alike = sites().filter(|(it, _)| it.is_nameless_park && it.family == site.family);
        let losses: Losses = merged(alike.map(|(_, waits)| waits.losses.clone()));
        Some((losses.episode(&Timeline::new(calls), LEAST_SHARE)?, waits.holder()?))
    });
    let is_busy = |it: &Episode| {
        (it.lost_ns as f64) < IDLE_SHARE * it.threads as f64 * length_ns(&it.span) as f64
    };
    let (episode, holder) =
        episodes.filter(|(it, _)| is_busy(it)).max_by_key(|(it, _)| it.lost_ns)?;
    let clause = format!(
        "{} behind {}, in Java code without names, which may be a lock or a queue of work",
        episode.who_lost(),
        holder.party
    );
    let command =
        Commands { tape: calls.tape }.during("flame", &episode.span, " --of futex --idle");
    Some(Finding {
        advice: Some("Run `jcmd PID Compiler.perfmap`, and record again.".into()),
        ..Finding::note(Kind::Stuck, as_sentence(&clause), command).with_clause(clause)
    })
}

/// The futex that had most of the time, if one had.
fn main_futex(futexes: &Frequencies<Option<i64>>) -> Option<i64> {
    futexes.ranked().first().filter(|(_, ns)| *ns > futexes.total() / 2)?.0
}

fn main_site(sites: &[SiteId], locks: &Locks) -> Option<SiteId> {
    sites.iter().copied().max_by_key(|site| locks.waits[*site].blames.total())
}

fn symbol(site: SiteId, locks: &Locks, places: &Places) -> Option<String> {
    places.get(&main_futex(&locks.waits[site].futexes)?)?.label()
}

fn finding(sites: &[SiteId], locks: &Locks, places: &Places, calls: &Scan) -> Option<Finding> {
    let losses: Losses = merged(sites.iter().map(|site| locks.waits[*site].losses.clone()));
    let site = main_site(sites, locks)?;
    let busy_share = locks.busy_share(site, length_ns(&calls.tape.extent()));
    let mut episode = losses.episode_in_pool(&Timeline::new(calls), LEAST_SHARE, busy_share)?;
    let (waits, waited_in) = (&locks.waits[site], locks.sites.function(site));
    episode.victims.first_mut()?.function = waited_in;

    let symbol = symbol(site, locks, places);
    let futexes = merged(sites.iter().map(|site| locks.waits[*site].futexes.clone()));
    // A parked thread waits on a futex of its own, so only lock words can be counted.
    let are_several = locks.sites.all[site].has_lock_word && main_futex(&futexes).is_none();
    let unnamed = match (locks.sites.all[site].is_monitor, are_several) {
        (true, _) => "a monitor",
        (false, true) => "locks",
        (false, false) => "a lock",
    };
    // The GIL is the only lock in this global that Python's threads queue for.
    let is_gil = symbol.as_ref().is_some_and(|it| it.starts_with("_PyRuntime+"));
    let lock = match symbol {
        _ if is_gil => "Python's GIL".into(),
        Some(symbol) => format!("the lock {symbol}"),
        None => unnamed.into(),
    };
    let holder = waits.holder();
    let held_in = holder.and_then(|holder| locks.sites.function(holder.site));
    let [waited, held] =
        [waited_in, held_in].map(|it| it.map(|it| format!(" in {it}")).unwrap_or_default());
    let holding =
        holder.map(|holder| match family(holder.party) == family(episode.victims[0].party) {
            // Goroutines have no names to tell them apart by.
            _ if waits.is_go && held_in.is_none() => String::new(),
            _ if waits.is_go && held_in != waited_in => format!(" that is held{held}"),
            true => format!(" that they hold in turn{held}"),
            false => format!(" that {} holds{held}", holder.party),
        });
    let who_lost = match waits.is_go {
        true => {
            format!("goroutines of {} lost {}", episode.victims[0].party, duration(episode.lost_ns))
        }
        false => episode.who_lost(),
    };
    let clause = format!("{who_lost}{waited}, waiting for {lock}{}", holding.unwrap_or_default());
    let command = Commands { tape: calls.tape }.during("futex", &episode.span, "");
    Some(Finding {
        culprit: holder.and_then(|holder| holder.party.comm),
        culprit_title: holder.and_then(|holder| holder.party.title),
        advice: Some(match is_gil {
            true => "Move the work to processes, or into code that lets go of the GIL.".into(),
            false => format!("Hold the lock for less time{held}, or split what it guards."),
        }),
        ..episode.finding(Kind::Contention, Cause::Contention, clause, command)
    })
}
