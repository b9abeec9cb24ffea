//! A stall in words: what happened, to whom, and what to do about it.

use super::baseline::ALWAYS_SLOW_NS;
use super::stall::{LONG_WAIT_NS, Stall, Victim};
use super::verdict::Cause;
use crate::units::{self, count, counted, duration};

/// A victim with less than one part in this many of the main victim's loss is left out of the text.
const MINOR: u64 = 100;

impl Stall {
    /// The cause and its culprit, as a clause.
    pub fn what(&self) -> String {
        let disk = self.label();
        let cgroup = self.culprit_cgroup.map(|cgroup| format!("cgroup {cgroup}"));
        let who = self
            .culprit
            .map(|culprit| culprit.to_string())
            .or(cgroup.clone().filter(|_| self.ceiling.is_some()));
        let by = |verb: &str| who.as_ref().map(|who| format!(" {verb} {who}")).unwrap_or_default();
        let file = self.files.first().map(|file| match self.ceiling {
            Some(_) => format!(" with I/O on {file}"),
            None => format!(" ({file})"),
        });
        let file = file.unwrap_or_default();
        let limit = self.limit.as_ref().map(|limit| format!(" of {limit}")).unwrap_or_default();
        let what = match (self.cause, self.ceiling, &who) {
            (Cause::Journal, ..) => {
                format!("the journal on {disk} was slow to commit{}", by("the changes of"))
            }
            (_, Some(ceiling), _) if self.has_fallen => {
                format!("{disk} fell to about {ceiling}{}{file}", by("under the load of"))
            }
            (_, Some(ceiling), _) if let Some(other) = self.shared_with => {
                let who = who.as_deref().unwrap_or("their load");
                format!("{who} used up {disk}'s and {other}'s shared cap of about {ceiling}{file}")
            }
            (_, Some(ceiling), Some(who)) => {
                format!("{who} used up {disk}'s cap of about {ceiling}{file}")
            }
            (_, Some(ceiling), None) => format!("{disk} was at its cap of about {ceiling}{file}"),
            (Cause::Hung, ..) => format!("I/O hung on {disk}"),
            (Cause::Flush, ..) => format!("{disk} was slow to flush its cache"),
            (Cause::HeavyWriter, ..) => format!("large writes{}{file} held {disk}", by("by")),
            (Cause::SlowRegion, ..) => format!("part of {disk} was slow"),
            (Cause::DevicePause, ..) => format!("{disk} paused"),
            (Cause::SlowDevice, ..) => format!("{disk} itself was slow"),
            (Cause::DirtyThrottling, ..) => {
                format!("writers to {disk} were held back for the pages dirtied{}{file}", by("by"))
            }
            (Cause::CgroupLimit, ..) => format!(
                "{} was held at its I/O limit{limit} on {disk}",
                cgroup.as_deref().unwrap_or("a cgroup")
            ),
            (Cause::Frozen, ..) if self.is_still_frozen() => {
                format!("the filesystem on {disk} was still frozen at the end")
            }
            (Cause::Frozen, ..) => format!("the filesystem on {disk} was frozen{}", by("by")),
            (Cause::FileLock, ..) => {
                let file = self.files.first().map_or("a file or folder", |file| file.as_str());
                format!("the lock on {file} was held{}", by("by"))
            }
            (Cause::Memory, ..) => {
                let confined = self.victims.iter().find(|it| it.reclaimed_for_cgroup());
                let cgroup = cgroup.or(confined.map(|it| format!("the cgroup of {}", it.party)));
                cgroup.map_or("memory ran short".into(), |it| format!("{it} was short of memory"))
            }
            (Cause::Remote, ..) => match self.files.first() {
                Some(file) => {
                    format!("the network or FUSE filesystem of {file} was slow to answer")
                }
                None => "a network or FUSE filesystem was slow to answer".into(),
            },
            (Cause::Cpu, ..) => cgroup.map_or("every CPU was busy".into(), |it| {
                format!("{it} spent its CPU quota{limit}")
            }),
            _ => format!("I/O stalled on {disk}, and the recording cannot tell why"),
        };
        if self.bursts > 1 { format!("{what}, in {} bursts", count(self.bursts)) } else { what }
    }

    /// What the main victim suffered, as a clause.
    pub fn main_harm(&self) -> Option<String> {
        let victim = self.victims.first().filter(|it| it.lost_ns > 0)?;
        let (party, worst_ns) = (victim.party, victim.shown_worst_ns());
        // Only the waits for a CPU that follow I/O are seen, which may be very little of a quota's harm.
        if worst_ns == 0 || (self.cause == Cause::Cpu && victim.lost_ns < LONG_WAIT_NS) {
            return Some(format!("{party} was held up"));
        } else if self.cause == Cause::Cpu {
            return Some(format!(
                "{party} waited {} for a CPU after its I/O",
                duration(victim.lost_ns)
            ));
        }
        let normal_ns = if victim.call.is_some() { victim.normal_ns } else { self.normal_ns };
        let normal = normal_ns.filter(|ns| *ns < ALWAYS_SLOW_NS.min(worst_ns / 2));
        let normal = normal.map(|ns| format!(", from {}", duration(ns))).unwrap_or_default();
        let what = victim.call.map_or("I/O", |call| call.as_str());
        let what = if what == "fault" { "a page fault" } else { what };
        let bound =
            if self.cause == Cause::Hung || self.is_still_frozen() { "at least" } else { "up to" };
        Some(format!("{what} in {party} took {bound} {}{normal}", duration(worst_ns)))
    }

    fn is_still_frozen(&self) -> bool {
        self.cause == Cause::Frozen && self.victims.iter().any(|victim| victim.is_stuck)
    }

    /// Who lost how much, and where.
    pub fn harm(&self) -> String {
        let lost = |victim: &Victim| {
            let is_of_sleeps = victim.call.is_some() || victim.reasons.total() > 0;
            let waits = counted(victim.count, if is_of_sleeps { "wait" } else { "request" });
            let mostly = if victim.count > 1 { " mostly" } else { "" };
            let function = match self.cause {
                Cause::Cpu => {
                    Some(" for a CPU after its I/O, and its other waits are not seen".into())
                }
                _ => victim.function.map(|function| format!("{mostly} in {function}")),
            };
            let function = function.unwrap_or_default();
            match victim.count {
                0 => format!("{} was held up for {}", victim.party, duration(victim.lost_ns)),
                _ => format!(
                    "{} lost {} over {waits}{function}",
                    victim.party,
                    duration(victim.lost_ns)
                ),
            }
        };
        let least_ns = self.victims.first().map_or(0, |main| main.lost_ns / MINOR);
        let harmed =
            Vec::from_iter(self.victims.iter().filter(|it| it.lost_ns > least_ns).map(lost));
        match (harmed.is_empty(), self.is_narrowed) {
            (true, true) => "Leave out the filters to see whether others waited for it.".into(),
            (true, false) => "Nobody else waited for it.".into(),
            (false, _) => units::list(harmed, 3) + ".",
        }
    }

    /// The next step.
    pub fn advice(&self) -> String {
        let who =
            self.culprit.map(|it| it.to_string()).or(self.culprit_cgroup.map(|it| it.to_string()));
        let is_checkpoint = self
            .culprit
            .and_then(|it| it.title)
            .is_some_and(|it| it.as_str().ends_with("checkpointer"));
        let raise = self.ceiling.map(|it| format!("raise the cap to {} for a start", it.doubled()));
        let raise = raise.unwrap_or("give it a disk of its own".into());
        let is_own_victim = self.victims.first().is_some_and(|it| Some(it.party) == self.culprit);
        match (self.cause, who) {
            (Cause::Journal, who) => format!(
                "Have {} create, rename and delete files more slowly, or on another filesystem.",
                who.as_deref().unwrap_or("the busiest program")
            ),
            _ if self.has_fallen => "Check the volume's burst credit, and then the device's health.".into(),
            (cause, _) if cause.is_load() && is_checkpoint => {
                format!("Spread the checkpoint, with checkpoint_completion_target and max_wal_size, or {raise}.")
            }
            (cause, Some(who)) if cause.is_load() && !is_own_victim => {
                let both = if self.shared_with.is_some() { " on both disks" } else { "" };
                format!("Limit {who} with its cgroup's io.max{both}, or else {raise}.")
            },
            (cause, _) if cause.is_load() => format!("Lighten the load, or {raise}."),
            (Cause::Hung | Cause::DevicePause, _) => "Look in the kernel's log, and at the volume's status, for resets and timeouts.".into(),
            (Cause::SlowDevice | Cause::SlowRegion, _) => "The load is not the cause: check the device's health, or move to another.".into(),
            (Cause::Flush, _) => "Check the disk's write cache, and what else fills it.".into(),
            (Cause::DirtyThrottling, who) => {
                format!("Have {} write with O_DIRECT or sync as it goes, or give its cgroup a memory.high.", who.as_deref().unwrap_or("the largest writer"))
            }
            (Cause::CgroupLimit, _) => "Raise that cgroup's io.max, blkio.throttle or iocost weight, unless the limit is meant.".into(),
            (Cause::Frozen, _) if self.is_still_frozen() => "If it is still frozen, thaw it with `fsfreeze --unfreeze`.".into(),
            (Cause::Frozen, _) => "Shorten the freeze, which is usually for a snapshot, or move it to a quiet time.".into(),
            (Cause::FileLock, who) => {
                format!("Have {} write in smaller pieces, or to a file of its own.", who.as_deref().unwrap_or("the holder"))
            }
            (Cause::Memory, None) if !self.victims.iter().any(Victim::reclaimed_for_cgroup) => {
                "Find what took the memory, or give the host more.".into()
            }
            (Cause::Memory, _) => "Raise that cgroup's memory limit.".into(),
            (Cause::Remote, _) => "Look at that filesystem's server, and at the network.".into(),
            (Cause::Cpu, Some(_)) => "Raise that cgroup's cpu.max.".into(),
            (Cause::Cpu, None) => "Record with --with cpu,sched to see who ran.".into(),
            _ => "Record again with no filters and with --with offcpu,stacks.".into(),
        }
    }
}
