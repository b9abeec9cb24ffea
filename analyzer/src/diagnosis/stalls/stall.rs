//! One episode in which threads lost time: when, why, and who suffered.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ops::Range;

use serde::Serialize;

use super::culprit::Party;
use super::verdict::{Cause, Ceiling, Verdict};
use crate::diagnosis::host::{HostEvidence, HostSignal, HostTimeline};
use crate::frequencies::Frequencies;
use crate::merge::Merge;
use crate::query::role;
use crate::spans;
use crate::tables::Thread;
use crate::tables::stacks::Place;
use crate::tape::{Name, Tape};
use crate::units;

const MS: u64 = 1_000_000;
/// A wait of this length is a warning, and one of the second is critical.
pub const LONG_WAIT_NS: u64 = 100 * MS;
const CRITICAL_WAIT_NS: u64 = 1000 * MS;
/// So is a loss of this much, in shorter waits that share a cause.
const LARGE_LOSS_NS: u64 = 500 * MS;
/// A machine that is busy, or virtual, stops for this long now and then.
const HICCUP_NS: u64 = 250 * MS;

#[derive(Clone, Default)]
pub struct Stall {
    /// `None` if it concerns no disk in particular.
    pub disk: Option<Name>,
    pub alias: Option<String>,
    /// The other disks of its stack that show it.
    pub also_on: BTreeSet<Name>,
    pub start_ns: i64,
    pub end_ns: i64,
    /// The slow requests that pass the filters or, above the block layer, the sleeps.
    pub count: u64,
    pub worst_ns: u64,
    /// For the worst request's disk, op and size, unless those are too rare to tell.
    pub normal_ns: Option<u64>,
    pub cause: Cause,
    pub severity: Severity,
    pub culprit: Option<Party>,
    pub culprit_cgroup: Option<Name>,
    /// Where most of the culprit's I/O went.
    pub files: Vec<Name>,
    /// The PIDs of the processes that have the culprit's name, and are no part of its load.
    pub bystanders: BTreeSet<u64>,
    pub ceiling: Option<Ceiling>,
    /// A cgroup's limit in words, where `system` saw it.
    pub limit: Option<String>,
    /// The other disk under the same ceiling.
    pub shared_with: Option<Name>,
    /// The first and the last sector of a slow region.
    pub sectors: Option<[u64; 2]>,
    pub has_fallen: bool,
    /// `system` saw memory stay short meanwhile.
    pub is_under_pressure: bool,
    /// Its requests were far slower than is normal for the recording.
    pub stands_out: bool,
    /// How many separate times it struck.
    pub bursts: u64,
    pub evidence: String,
    /// Greatest loss first.
    pub victims: Vec<Victim>,
    /// Filters or a window may have left out victims.
    pub is_narrowed: bool,
    /// Only where `offcpu` was recorded.
    pub blocked: Option<Vec<Blocked>>,
    /// What the host showed meanwhile. Only where `system` was recorded.
    pub system: Option<Vec<HostEvidence>>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Critical,
    Warning,
    #[default]
    Note,
}

#[derive(Clone, Default, Serialize)]
pub struct Victim {
    #[serde(flatten)]
    pub party: Party,
    /// Its slow sleeps or, where none were recorded, its slow requests.
    pub count: u64,
    pub lost_ns: u64,
    pub worst_ns: u64,
    /// The call that lost the most, with its mean outside all stalls and where it slept. Only from `waits`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call: Option<Name>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub normal_ns: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub function: Option<Name>,
    /// The longest of that call. `worst_ns` may be another's.
    #[serde(skip)]
    pub call_worst_ns: Option<u64>,
    /// Its lost time by the reasons of its sleeps.
    #[serde(skip)]
    pub reasons: Frequencies<&'static str>,
    /// Its slow syncs. A program that makes many is waiting to commit, even behind its own I/O.
    #[serde(skip)]
    pub syncs: u64,
    /// It was still waiting when the recording ended.
    #[serde(skip)]
    pub is_stuck: bool,
}

/// A thread that `offcpu` shows waiting for a stall.
#[derive(Clone, Serialize)]
pub struct Blocked {
    #[serde(flatten)]
    pub thread: Thread,
    /// Within the stall.
    pub blocked_ns: u64,
    pub sleeps: u64,
    /// Where it spent the most of that.
    #[serde(rename = "where")]
    pub place: Place,
}

impl Victim {
    /// The time to show beside `call`.
    pub fn shown_worst_ns(&self) -> u64 {
        self.call_worst_ns.unwrap_or(self.worst_ns)
    }

    /// Whether it was held at its cgroup's memory limit.
    pub fn reclaimed_for_cgroup(&self) -> bool {
        self.function.is_some_and(|function| function.as_str().contains("mem_cgroup"))
    }
}

impl Severity {
    pub fn label(self) -> &'static str {
        ["Critical", "Warning", "Note"][self as usize]
    }
}

impl Stall {
    /// `span` is cut to the recording, beyond which unfinished rows reach.
    pub fn new(disk: Option<Name>, span: Range<i64>, verdict: Verdict, tape: &Tape) -> Self {
        let Verdict { cause, culprit, ceiling, shared_with, has_fallen, evidence, .. } = verdict;
        let span = tape.clamp(&span);
        Self {
            disk,
            alias: disk.and_then(|disk| tape.alias(disk)).map(Into::into),
            start_ns: span.start,
            end_ns: span.end,
            cause,
            culprit: culprit.party,
            culprit_cgroup: culprit.cgroup,
            files: culprit.files,
            bystanders: culprit.bystanders,
            ceiling,
            shared_with,
            sectors: verdict.sectors,
            has_fallen,
            bursts: 1,
            evidence,
            ..Self::default()
        }
    }

    pub fn span(&self) -> Range<i64> {
        self.start_ns..self.end_ns
    }

    pub fn length_ns(&self) -> u64 {
        spans::length_ns(&self.span())
    }

    pub fn lost_ns(&self) -> u64 {
        self.victims.iter().map(|victim| victim.lost_ns).fold(0, u64::saturating_add)
    }

    pub fn label(&self) -> String {
        self.disk
            .map_or("the host".into(), |disk| units::disk(disk.as_str(), self.alias.as_deref()))
    }

    /// The party of a process, as this stall tells it from the culprit.
    pub fn party_of(&self, party: Party, pid: Option<u64>) -> Party {
        Party { is_bystander: pid.is_some_and(|pid| self.bystanders.contains(&pid)), ..party }
    }

    /// On any layer of its stack.
    pub fn is_on(&self, disk: Name) -> bool {
        self.disk == Some(disk) || self.also_on.contains(&disk)
    }

    /// Whether at least half of this stall lies within `other`, on the same disk.
    pub fn lies_within(&self, other: &Self) -> bool {
        let shared_ns = spans::length_ns(&spans::within(&self.span(), &other.span()));
        let mut disks = self.disk.iter().chain(&self.also_on);
        disks.any(|disk| other.is_on(*disk)) && shared_ns >= self.length_ns().div_ceil(2)
    }

    /// What the host showed meanwhile that bears on it. I/O pressure is a symptom of every stall,
    /// and dirty pages are counted over all disks, recorded or not.
    pub fn seen_on(&self, host: &HostTimeline, tape: &Tape) -> Vec<HostEvidence> {
        let mut seen = host.during(&self.span());
        seen.retain(|it| match it.kind {
            HostSignal::IoPressure => false,
            HostSignal::DirtyBurst | HostSignal::Writeback | HostSignal::DirtyThrottling => {
                tape.manifest().options.disks.is_empty()
            }
            _ => !self.evidence.contains(&it.text),
        });
        seen
    }

    /// Takes in another side of the same episode.
    pub(super) fn absorb(&mut self, other: Self) {
        self.evidence = format!("{} {}", self.evidence, other.evidence);
        for victim in other.victims {
            match self.victims.iter_mut().find(|own| own.party == victim.party) {
                Some(own) => {
                    own.count += victim.count;
                    own.reasons.merge(victim.reasons);
                    own.lost_ns = own.lost_ns.saturating_add(victim.lost_ns);
                    own.worst_ns = own.worst_ns.max(victim.worst_ns);
                    if own.call == victim.call {
                        own.call_worst_ns = own.call_worst_ns.max(victim.call_worst_ns);
                    }
                }
                None => self.victims.push(victim),
            }
        }
        self.weigh();
    }

    /// Drops those who only waited for their own I/O, and judges what is left.
    pub(super) fn weigh(&mut self) {
        const MANY_SYNCS: u64 = 10;
        let is_own_load = |victim: &Victim| {
            let is_culprit = self.culprit.is_some_and(|culprit| {
                culprit.comm == victim.party.comm
                    && !victim.party.is_bystander
                    && victim.party.title.is_none_or(|title| culprit.title == Some(title))
            });
            // A lock's holder does not wait for it, so a waiter of the same name is another thread.
            is_culprit
                && victim.syncs < MANY_SYNCS
                && !self.has_fallen
                && self.cause != Cause::FileLock
        };
        self.victims.retain(|victim| !is_own_load(victim));
        // Without `waits`, the journal's requests stand in for those of whoever waits for it.
        let is_journal =
            |it: &Victim| it.party.comm.is_some_and(|comm| role(comm).as_str() == "jbd2");
        self.victims
            .sort_by_key(|it| (it.lost_ns == 0, is_journal(it), Reverse(it.lost_ns), it.party));
        let harmed = self.victims.iter().filter(|victim| victim.lost_ns > 0);
        let worst_ns = harmed.map(|victim| victim.worst_ns).max().unwrap_or(0);
        let is_grave = match self.cause {
            Cause::Unexplained => {
                worst_ns >= HICCUP_NS
                    || (worst_ns >= LONG_WAIT_NS / 2 && self.lost_ns() >= 2 * CRITICAL_WAIT_NS)
            }
            Cause::DevicePause | Cause::Flush if self.length_ns() < CRITICAL_WAIT_NS => {
                worst_ns.min(self.worst_ns) >= LONG_WAIT_NS
            }
            // A quota has its cgroup. Without one the CPUs were merely busy, and one that uses no
            // storage is somebody else's concern.
            Cause::Cpu => {
                self.culprit_cgroup.is_some() && self.victims.iter().any(|it| it.count > 0)
            }
            Cause::CgroupLimit | Cause::SlowRegion => true,
            // Most of a spell of reclaim is in pieces that are too short for a row.
            Cause::Memory if self.is_under_pressure => self.lost_ns() >= LONG_WAIT_NS,
            // A commit is several waits, each of which another program's burst holds up.
            Cause::Saturated if self.bursts > 1 && self.culprit.is_some() => {
                self.lost_ns() >= LONG_WAIT_NS
            }
            _ => worst_ns >= LONG_WAIT_NS || self.lost_ns() >= LARGE_LOSS_NS,
        };
        self.severity = match self.cause {
            Cause::Hung => Severity::Critical,
            _ if !is_grave => Severity::Note,
            _ if worst_ns >= CRITICAL_WAIT_NS => Severity::Critical,
            _ => Severity::Warning,
        };
    }
}
