//! Names the culprits that a stall's own evidence does not.

use std::cmp::Reverse;

use anyhow::Result;
use iotape_format::Op;

use super::culprit::{Culprit, Largest, Owner, Party};
use super::overlaps::{self, Window};
use super::stall::{Stall, Victim};
use super::verdict::Cause;
use super::victims::{Activities, Activity};
use crate::frequencies::Frequencies;
use crate::merge::merged;
use crate::query::Scan;
use crate::tables::tasks::Tasks;
use crate::units::percent;

/// Fewer changes than this to a filesystem's names do not fill its journal.
const MANY_CHANGES: u64 = 3;

/// For the causes whose culprit is whoever wrote the most meanwhile.
pub fn by_writes(stalls: &mut [Stall], everything: &Scan) -> Result<()> {
    let tasks = Tasks::read(everything.tape)?;
    let is_wanted = |stall: &&mut Stall| {
        stall.ceiling.is_none() && matches!(stall.cause, Cause::DirtyThrottling | Cause::Journal)
    };
    let stalls = Vec::from_iter(stalls.iter_mut().filter(is_wanted));
    let window = |stall: &&mut Stall| Window {
        disks: Vec::from_iter(stall.disk),
        span: stall.span(),
        ios: u64::MAX,
    };
    let found = overlaps::judge_each(
        everything,
        &Vec::from_iter(stalls.iter().map(window)),
        |_, overlapping| {
            let writes = overlapping.ios.iter().filter(|io| io.known_op == Some(Op::Write));
            Largest::among(writes, |io| io.bytes.unwrap_or(0), &tasks)
        },
    )?;
    for (stall, largest) in stalls.into_iter().zip(found) {
        if let Some(largest) = largest.filter(|it| it.share >= 0.5 && it.owner != Owner::Filesystem)
        {
            stall.evidence += &format!(
                " {} of what the disk wrote meanwhile was by {largest}.",
                percent(largest.share)
            );
            let Culprit { party, cgroup, files, bystanders } = largest.culprit;
            stall.bystanders = bystanders;
            (stall.culprit, stall.culprit_cgroup, stall.files) = (party, cgroup, files);
        }
    }
    Ok(())
}

/// For the causes whose culprit shows in who woke the victims, or in what else slept meanwhile.
pub fn by_sleeps(stall: &mut Stall, activities: &Activities) {
    let of_victims = || stall.victims.iter().filter_map(|victim| activities.get(&victim.party));
    let main = stall.victims.iter().max_by_key(|victim| victim.lost_ns).map(|victim| victim.party);
    let of_main = main.and_then(|party| activities.get(&party));
    let main_file = || of_main?.files.most()?;
    match stall.cause {
        Cause::Frozen | Cause::FileLock => {
            // Each waiter may wake the next, so the holder is the one that woke the main victim.
            let wakers =
                merged::<Frequencies<_>>(of_main.into_iter().map(|it| it.wakers.clone())).ranked();
            let is_waiter =
                |comm| stall.victims.iter().any(|victim| victim.party.comm == Some(comm));
            let mut wakers = wakers.into_iter().filter_map(|(comm, _)| comm);
            let holder = match stall.cause {
                Cause::Frozen => of_victims()
                    .flat_map(|it| it.wakers.ranked())
                    .filter_map(|(comm, _)| comm)
                    .find(|comm| !is_waiter(*comm)),
                _ => wakers.next(),
            };
            stall.culprit = holder.map(|comm| Party::new(Some(comm), None));
            if stall.cause == Cause::FileLock {
                stall.files.extend(main_file());
            }
        }
        Cause::Remote => stall.files.extend(main_file()),
        Cause::Journal if stall.culprit.is_none() => {
            let others = activities.iter().filter(|(_, it)| it.changes_to_names >= MANY_CHANGES);
            let busiest = others.min_by_key(|(_, it)| Reverse(it.changes_to_names));
            stall.culprit = busiest.map(|(party, _)| *party);
        }
        // A thread in any cgroup reclaims when the whole host is short.
        Cause::Memory if !stall.victims.iter().any(Victim::reclaimed_for_cgroup) => {}
        Cause::CgroupLimit | Cause::Memory if stall.culprit_cgroup.is_none() => {
            stall.culprit_cgroup = of_main.and_then(cgroup_of);
        }
        _ => {}
    }
    if let Some(own) = stall.culprit.and_then(|culprit| activities.get(&culprit)) {
        stall.culprit_cgroup = stall.culprit_cgroup.or(cgroup_of(own));
        // Direct I/O shows its file only in the sleeps.
        if stall.files.is_empty() && stall.cause != Cause::Journal {
            stall.files.extend(own.files.most().flatten());
        }
    }
}

fn cgroup_of(activity: &Activity) -> Option<crate::tape::Name> {
    activity.cgroups.most()?.filter(|cgroup| cgroup.as_str() != "/")
}
