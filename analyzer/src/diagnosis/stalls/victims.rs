//! Who lost time in each stall, from the sleeps that overlap it.
//!
//! A victim's loss is the time within the episode of its sleeps on that disk: those of the
//! episode's own reason or, for a fault of the disk, the slow ones. Asynchronous I/O does not
//! sleep, so its slow requests stand in.

use std::collections::BTreeMap;

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::baseline::SLOW_FLOOR_NS;
use super::culprit::Party;
use super::held::{cause_of, is_loss};
use super::stall::{Stall, Victim};
use super::verdict::Cause;
use crate::frequencies::Frequencies;
use crate::merge::{Max, Merge, merge_fields, merged};
use crate::query::{Scan, is_beneath};
use crate::spans::{SpanIndex, length_ns, within};
use crate::tables::block::disks_beneath;
use crate::tables::stacks::{Stacks, Symbols};
use crate::tables::tasks::Tasks;
use crate::tables::waits::Sleep;
use crate::tape::{Field, Name, Rows};

/// What one party did in one stall's time and on its disks, slow or not.
#[derive(Default)]
pub struct Activity {
    /// The sleeps that the stall explains, of a thread that passes the filters.
    count: u64,
    lost_ns: u64,
    /// By call.
    worst_ns: BTreeMap<Option<Name>, Max<u64>>,
    syncs: u64,
    is_stuck: bool,
    /// These are weighted by lost time.
    calls: Frequencies<Option<Name>>,
    reasons: Frequencies<&'static str>,
    stacks: Frequencies<Option<i64>>,
    pub wakers: Frequencies<Option<Name>>,
    /// These count every sleep.
    pub files: Frequencies<Option<Name>>,
    pub cgroups: Frequencies<Option<Name>>,
    pub changes_to_names: u64,
}
merge_fields!(Activity: count, lost_ns, worst_ns, syncs, is_stuck, calls, reasons, stacks, wakers, files, cgroups, changes_to_names);

pub type Activities = BTreeMap<Party, Activity>;

#[derive(Default)]
struct Found {
    by_stall: BTreeMap<usize, Activities>,
    /// The blocked time and the number of the calls outside every stall.
    normal: FxHashMap<(Party, Option<Name>), (u64, u64)>,
}
merge_fields!(Found: by_stall, normal);

/// The time of `sleep` that counts as lost to `stall`. `concurrent` has the causes of all the stalls
/// that it overlaps. If one of the others explains it better, it counts only there.
fn lost_ns(sleep: &Sleep, stall: &Stall, mut concurrent: impl Iterator<Item = Cause>) -> u64 {
    let own = cause_of(sleep).map(|(cause, _)| cause);
    let is_slow = sleep.asleep_ns() >= SLOW_FLOOR_NS;
    let counts = match stall.cause {
        // A quota holds up only its own cgroup. Under cgroup v1 nothing shows who is in that, and then
        // the stall comes with no victim.
        Cause::Cpu
            if !stall.victims.is_empty()
                && stall
                    .culprit_cgroup
                    .is_some_and(|it| !is_beneath(sleep.detail.cgroup, it.as_str())) =>
        {
            false
        }
        Cause::Cpu => {
            let woken_ns = sleep.time_ns.saturating_add_unsigned(sleep.asleep_ns());
            return length_ns(&within(&(woken_ns..sleep.end_ns()), &stall.span()));
        }
        cause if own == Some(cause) && cause != Cause::Unexplained && cause != Cause::Journal => {
            true
        }
        Cause::Memory
        | Cause::DirtyThrottling
        | Cause::Frozen
        | Cause::FileLock
        | Cause::Remote => false,
        Cause::CgroupLimit => is_slow && !concurrent.any(|it| it.is_load() || Some(it) == own),
        _ => {
            is_slow && !own.is_some_and(|own| own != stall.cause && concurrent.any(|it| it == own))
        }
    };
    if counts { sleep.within_ns(&stall.span()) } else { 0 }
}

fn is_change_to_names(call: &str) -> bool {
    ["mkdir", "rmdir", "unlink", "rename", "link", "symlink", "mknod", "open", "creat"]
        .iter()
        .any(|it| call.starts_with(it))
}

/// Replaces the victims that requests stood in for. `chosen` has the filters, and `context` has none.
/// Returns what each party did in each stall.
pub fn attribute(stalls: &mut [Stall], context: &Scan, chosen: &Scan) -> Result<Vec<Activities>> {
    let (tape, tasks) = (context.tape, Tasks::read(context.tape)?);
    let spans = SpanIndex::new(stalls.iter().map(Stall::span));
    let disks = tape.manifest().disks.iter().map(|disk| Name::new(&disk.name));
    let beneath = FxHashMap::from_iter(disks.map(|disk| (disk, disks_beneath(tape, disk))));
    let is_about =
        |stall: &Stall, sleep: &Sleep| match sleep.detail.disk.filter(|_| stall.disk.is_some()) {
            Some(disk) => {
                stall.is_on(disk)
                    || beneath.get(&disk).into_iter().flatten().any(|it| stall.is_on(*it))
            }
            None => stall.disk.is_none(),
        };
    let add = |found: &mut Found, sleep: &Sleep, is_chosen: bool| {
        let (party, call) =
            (Party::new(Some(sleep.thread.comm), sleep.detail.title), sleep.detail.call);
        let during = || {
            spans
                .overlapping(sleep.time_ns..sleep.end_ns())
                .filter(|at| is_about(&stalls[*at], sleep))
        };
        if during().next().is_none() {
            let one = (sleep.duration_ns.unwrap_or(0), u64::from(sleep.detail.call_age_ns == 0));
            return found.normal.entry((party, call)).or_default().merge(one);
        }
        let is_victim = is_chosen && is_loss(sleep, &tasks, tape);
        for index in during() {
            let party = stalls[index].party_of(party, Some(sleep.thread.pid));
            let own = found.by_stall.entry(index).or_default().entry(party).or_default();
            own.files.add(sleep.detail.file, sleep.asleep_ns());
            own.cgroups.add(sleep.detail.cgroup, 1);
            own.changes_to_names +=
                u64::from(call.is_some_and(|call| is_change_to_names(call.as_str())));
            let ns = lost_ns(sleep, &stalls[index], during().map(|at| stalls[at].cause));
            if is_victim && ns > 0 {
                own.add_loss(sleep, ns);
            }
        }
    };
    let add_rows = |found: &mut Found, rows: Rows| {
        let (read, chosen) = (rows.reader::<Sleep>(), chosen.select(rows));
        rows.selected
            .iter()
            .for_each(|row| add(found, &read(*row), chosen.binary_search(row).is_ok()));
    };
    let Found { mut by_stall, normal } =
        context.fold(chosen.with_filter_columns(Sleep::columns()), add_rows).finish()?;

    let ids = by_stall.values().flat_map(BTreeMap::values).filter_map(|it| it.stacks.most()?);
    let stacks = Stacks::load(tape, ids, &Symbols::default())?;
    let victim = |(party, it): (&Party, &Activity)| {
        let call = it.calls.most()?;
        Some(Victim {
            party: *party,
            count: it.count,
            lost_ns: it.lost_ns,
            worst_ns: merged(it.worst_ns.values().copied()).0?,
            call,
            call_worst_ns: call.and(it.worst_ns[&call].0),
            normal_ns: normal
                .get(&(Party::new(party.comm, party.title), call))
                .and_then(|(ns, calls)| ns.checked_div(*calls)),
            function: stacks.place(it.stacks.most()?).kernel,
            reasons: it.reasons.clone(),
            syncs: it.syncs,
            is_stuck: it.is_stuck,
        })
    };
    let activities =
        Vec::from_iter((0..stalls.len()).map(|index| by_stall.remove(&index).unwrap_or_default()));
    for (stall, activities) in stalls.iter_mut().zip(&activities) {
        // A program with asynchronous I/O never sleeps on it, so its requests still stand in for that.
        let length_ns = stall.length_ns();
        stall.victims.retain(|it| {
            let is_it = |party: &Party| Party { title: None, ..*party } == it.party;
            it.lost_ns > 0 && !activities.keys().any(is_it)
        });
        stall.victims.iter_mut().for_each(|victim| victim.lost_ns = victim.lost_ns.min(length_ns));
        stall.victims.extend(activities.iter().filter_map(victim));
        if stall.cause == Cause::Cpu {
            // The time was lost after the sleep, and not in it.
            for victim in &mut stall.victims {
                (victim.function, victim.reasons) = Default::default();
            }
        }
    }
    Ok(activities)
}

impl Activity {
    fn add_loss(&mut self, sleep: &Sleep, ns: u64) {
        self.count += 1;
        self.lost_ns.merge(ns);
        let call_ns = length_ns(&(sleep.call_id().began_ns..sleep.end_ns()));
        self.worst_ns.entry(sleep.detail.call).or_default().add(call_ns);
        self.syncs += u64::from(sleep.is_in_fsync() && sleep.detail.call_age_ns == 0);
        self.is_stuck |= sleep.state.is_unfinished();
        self.calls.add(sleep.detail.call, ns);
        self.reasons.add(sleep.detail.reason.as_str(), ns);
        self.stacks.add(sleep.stack, ns);
        self.wakers.add(sleep.detail.waker_comm, ns);
    }
}
