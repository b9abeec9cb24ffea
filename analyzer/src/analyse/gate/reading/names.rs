//! Looks up the names that the filters and the policy mention. A name that no run has is a mistake,
//! and never a pass.

use anyhow::Result;

use crate::analyse::gate::model::{Match, Mentions, OWN_CGROUP, own_cgroup, renamed};
use crate::analyse::gate::policy::Policy;
use crate::load::{Filters, Name, Names, Tape};

/// Locks are not looked up, since a lock that nobody waits for leaves no trace.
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
