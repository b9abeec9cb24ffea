//! The names in the filters and the policy. One that no run has is a mistake, and never a pass.

use std::collections::BTreeSet;

use anyhow::Result;

use super::disks::{Match, renamed};
use super::policy::Policy;
use super::run::{OWN_CGROUP, Run, own_cgroup};
use crate::load::{Filters, Name, Names, Tape};

/// Each name in words, as in `the policy's comm reader`, and whether one run has it.
pub type Mentions = Vec<(String, bool)>;

/// Locks are left out, since one that nobody waits for leaves no trace.
pub fn look_up(
    tape: &Tape,
    filters: &Filters,
    policy: &Policy,
    matches: &[Match],
) -> Result<Mentions> {
    let mut names = Names::new(tape);
    let mut mentions = Mentions::new();
    for disk in &filters.disk {
        mentions.push((format!("--disk {disk}"), names.has_disk(&renamed(disk, matches))?));
    }
    for comm in &filters.comm {
        mentions.push((format!("--comm {comm}"), names.comms()?.contains(&Name::new(comm))));
    }
    for pid in &filters.pid {
        mentions.push((format!("--pid {pid}"), names.has_pid(*pid)?));
    }
    for cgroup in &filters.cgroup {
        mentions.push((format!("--cgroup {cgroup}"), names.has_cgroup(cgroup)?));
    }
    if filters.from.is_some() || filters.to.is_some() {
        let extent = tape.extent();
        let overlaps = filters.from.is_none_or(|from| from.resolve(&extent) < extent.end)
            && filters.to.is_none_or(|to| to.resolve(&extent) > extent.start);
        mentions.push(("the time that --from and --to choose".into(), overlaps));
    }
    let of_rules = policy.rules.iter().map(|rule| &rule.selector);
    for selector in of_rules.chain(policy.budgets.iter().map(|budget| &budget.selector)) {
        let mut note = |key, name, has| mentions.push((format!("the policy's {key} {name}"), has));
        if let Some(disk) = &selector.disk {
            note("disk", disk, names.has_disk(&renamed(disk, matches))?);
        }
        if let Some(comm) = &selector.comm {
            let family = selector.comm_family();
            let wanted = family(Name::new(comm));
            note("comm", comm, names.comms()?.iter().any(|comm| family(*comm) == wanted));
        }
        if let Some(cgroup) = &selector.cgroup {
            let is_own = cgroup == OWN_CGROUP && own_cgroup(tape).is_some();
            note("cgroup", cgroup, is_own || names.has_cgroup(cgroup)?);
        }
        if let Some(function) = &selector.function {
            note("function", function, names.functions()?.into_iter().any(|it| selector.names(it)));
        }
    }
    Ok(mentions)
}

/// A reason for each name that none of `runs` has.
pub fn unknown<'a>(runs: impl Iterator<Item = &'a Run>) -> Vec<String> {
    let (known, unknown): (Vec<_>, Vec<_>) =
        runs.flat_map(|run| &run.mentions).partition(|(_, has)| *has);
    let [known, unknown] =
        [known, unknown].map(|all| BTreeSet::from_iter(all.into_iter().map(|(words, _)| words)));
    unknown.difference(&known).map(|words| format!("no recording has {words}")).collect()
}
