//! The report's findings: what a reader should know first, in plain words.

use std::cmp::Reverse;
use std::ops::Range;

use iotape_format::errno;
use iotape_format::manifest::Disk;
use serde::Serialize;

use super::commands::Commands;
use super::disk_ops::{DiskLoad, DiskOp, Failure};
use crate::diagnosis::host::HostEvidence;
use crate::diagnosis::stalls::{Cause, Ceiling, Severity, Stall, Stalls, Victim};
use crate::query::Statistic;
use crate::tables::Thread;
use crate::tables::block::Part;
use crate::tape::{Completeness, Name};
use crate::units::{self, counted, duration, percent, time_of_day};

/// Waiting is a note when it takes this share of the time of this many requests, and this long on average.
const WAITING_SHARE: f64 = 0.3;
const WAITING_REQUESTS: u64 = 100;
const WAITING_MEAN_NS: u64 = 1_000_000;
/// A disk is flat out if it is busy for this share of the time, at this depth.
const FLAT_OUT: (f64, f64) = (0.95, 4.0);
/// Further stalls that are only notes are left to `iotape stalls`.
const MAX_NOTED_STALLS: usize = 3;

/// A request that is younger than this at the stop is only the normal flow.
pub const NOTABLE_AGE_NS: u64 = 100_000_000;

#[derive(Default, Serialize)]
pub struct Finding {
    pub kind: Kind,
    pub severity: Severity,
    pub disk: Option<Name>,
    /// The keys from here to `victims` are those of the stall that the finding is about, if any.
    pub cause: Option<Cause>,
    pub start_ns: Option<i64>,
    pub end_ns: Option<i64>,
    pub lost_ns: Option<u64>,
    pub culprit: Option<Name>,
    pub culprit_title: Option<Name>,
    pub culprit_cgroup: Option<Name>,
    pub files: Vec<Name>,
    pub ceiling: Option<Ceiling>,
    pub victims: Vec<Victim>,
    /// The threads of a deadlock, each waiting for the next.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub cycle: Vec<Link>,
    pub text: String,
    /// What to do about it.
    pub advice: Option<String>,
    /// What the host showed during the stall that the finding describes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub system: Vec<HostEvidence>,
    /// What to run to dig further.
    pub command: String,
    /// What it adds to the report's first sentence.
    #[serde(skip)]
    pub clause: String,
}

/// One thread of a cycle.
#[derive(Serialize)]
pub struct Link {
    #[serde(flatten)]
    pub thread: Thread,
    pub lock: String,
    pub holder_tid: Option<u64>,
    /// From the innermost frame outwards.
    pub stack: Vec<Name>,
}

/// Among findings that are all notes, or all not, the earlier kind comes first. Those from `Stalls` to
/// `Function` rank together, by time lost. Each one after `Cpu` may be a symptom of an earlier kind.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    Hung,
    Deadlock,
    Errors,
    #[default]
    Stalls,
    Cpu,
    KernelLock,
    Contention,
    Function,
    /// Threads were still waiting for a lock at the stop, and the recording cannot tell why.
    Stuck,
    /// Goroutines waited for a lock, and the recording cannot tell for how long.
    Unmeasured,
    Incomplete,
    Busy,
    Queueing,
    Flushing,
    Profile,
    NoStalls,
    Unfinished,
}

impl Finding {
    pub fn note(kind: Kind, text: String, command: String) -> Self {
        Self { kind, clause: text.trim_end_matches('.').into(), text, command, ..Self::default() }
    }

    pub fn with_clause(self, clause: String) -> Self {
        Self { clause, ..self }
    }

    pub fn span(&self) -> Option<Range<i64>> {
        Some(self.start_ns?..self.end_ns?)
    }

    fn on(row: &DiskOp, kind: Kind, text: &str, command: String) -> Self {
        Self { disk: Some(row.disk), ..Self::note(kind, format!("{}: {text}", row.label), command) }
    }

    fn of_stall(stall: &Stall, stalls: &Stalls, commands: &Commands) -> Self {
        let (what, harm) = (stall.what(), stall.harm());
        let (start, length) = (time_of_day(stall.start_ns), duration(stall.length_ns()));

        Self {
            kind: if stall.cause == Cause::Hung { Kind::Hung } else { Kind::Stalls },
            severity: stall.severity,
            disk: stall.disk,
            cause: Some(stall.cause),
            start_ns: Some(stall.start_ns),
            end_ns: Some(stall.end_ns),
            lost_ns: Some(stall.lost_ns()),
            culprit: stall.culprit.and_then(|it| it.comm),
            culprit_title: stall.culprit.and_then(|it| it.title),
            culprit_cgroup: stall.culprit_cgroup,
            files: stall.files.clone(),
            ceiling: stall.ceiling,
            victims: stall.victims.clone(),
            cycle: Vec::new(),
            text: format!("For {length} from {start}, {what}. {} {harm}", stall.evidence),
            advice: (stall.severity != Severity::Note).then(|| stall.advice()),
            system: stall.seen_on(&stalls.host, commands.tape),
            command: commands.of_stall(stall),
            clause: stall.main_harm().map_or(what.clone(), |harm| format!("{what}, and {harm}")),
        }
    }

    pub fn rank(&self) -> impl Ord + use<> {
        let kind = if (Kind::Stalls..=Kind::Function).contains(&self.kind) {
            Kind::Stalls
        } else {
            self.kind
        };
        (self.severity == Severity::Note, kind, Reverse(self.lost_ns))
    }
}

pub struct Evidence<'a> {
    pub rows: &'a [DiskOp],
    pub loads: &'a [DiskLoad],
    pub failures: &'a [Failure],
    pub stalls: &'a Stalls,
    pub recording: &'a Completeness,
}

pub fn worst_first(evidence: Evidence, commands: &Commands) -> Vec<Finding> {
    let Evidence { rows, loads, failures, stalls, recording } = evidence;
    let ranked = stalls.worst_first();
    let grave = ranked.partition_point(|stall| stall.severity != Severity::Note);
    let told = ranked.iter().take(grave + MAX_NOTED_STALLS);
    let mut findings = Vec::from_iter(told.map(|stall| Finding::of_stall(stall, stalls, commands)));
    findings
        .extend(commands.tape.manifest().disks.iter().filter_map(|disk| unseen(disk, commands)));
    for (rows, load) in rows.chunk_by(|a, b| a.disk == b.disk).zip(loads) {
        findings.extend(errors(rows, failures, commands));
        let is_about = |it: &&Stall| it.is_on(load.disk) || it.shared_with == Some(load.disk);
        if !ranked[..grave].iter().any(is_about) {
            let busy = busy(&rows[0], load, stalls, commands);
            findings.extend(busy.or_else(|| queueing(rows, commands)));
            findings.extend(unfinished(rows, commands));
        }
        findings.extend(flushing(rows, commands));
    }
    findings.extend(incomplete(recording, commands));
    if stalls.rows.is_empty() && !rows.is_empty() {
        let command = format!("{} --sort total -n 20", commands.of_tape("events"));
        findings.push(Finding::note(Kind::NoStalls, stalls.absence(), command));
    }
    findings.sort_by_key(Finding::rank);
    findings
}

fn unseen(disk: &Disk, commands: &Commands) -> Option<Finding> {
    (disk.in_flight_unseen > 0).then(|| {
        let label = units::disk(&disk.name, disk.alias.as_deref());
        let text = format!(
            "{label}: I/O hung. At the end the disk stood still, and the kernel counted {} in flight whose \
             start was not recorded, so nothing more is known.",
            counted(disk.in_flight_unseen, "request"),
        );
        Finding {
            severity: Severity::Critical,
            disk: Some(Name::new(&disk.name)),
            cause: Some(Cause::Hung),
            clause: format!("I/O hung on {label}"),
            ..Finding::note(Kind::Hung, text, commands.of_tape("info"))
        }
    })
}

/// A disk that is flat out and makes nobody else wait is no fault.
fn busy(row: &DiskOp, load: &DiskLoad, stalls: &Stalls, commands: &Commands) -> Option<Finding> {
    let longest =
        stalls.busy.iter().filter(|it| it.is_on(row.disk)).max_by_key(|it| it.length_ns());
    if let Some(stall) = longest {
        return Some(Finding { kind: Kind::Busy, ..Finding::of_stall(stall, stalls, commands) });
    }
    let (share, depth, iops) = (load.busy_share?, load.mean_depth?, load.iops?);
    let text = format!(
        "it was busy {} of the time, and did {} IOPS with {depth:.1} requests in flight. That is its \
         ceiling at this depth.",
        percent(share),
        units::rate(iops)
    );
    let command = commands.of_disk("top", row.disk, "");
    (share >= FLAT_OUT.0 && depth >= FLAT_OUT.1)
        .then(|| Finding::on(row, Kind::Busy, &text, command))
}

fn unfinished(rows: &[DiskOp], commands: &Commands) -> Option<Finding> {
    // A device flush is in flight on behalf of callers that have rows of their own.
    let callers = rows.iter().filter(|row| !row.is_device_flush());
    let out: u64 = callers.map(|row| row.totals.unfinished).sum();
    let oldest_ns = rows.iter().filter_map(|row| row.totals.oldest_unfinished_ns.0).max()?;
    let when = match rows.iter().any(|row| row.totals.last_seen) {
        true => "where the recording breaks off",
        false => "at the stop",
    };
    let (requests, age) = (counted(out.max(1), "request"), duration(oldest_ns));
    let text = format!("{requests} still in flight {when}, the oldest for {age}.");
    let command = commands.of_disk("stages", rows[0].disk, "");
    (oldest_ns >= NOTABLE_AGE_NS).then(|| Finding::on(&rows[0], Kind::Unfinished, &text, command))
}

fn errors(rows: &[DiskOp], failures: &[Failure], commands: &Commands) -> Option<Finding> {
    let own = Vec::from_iter(failures.iter().filter(|failure| failure.disk == rows[0].disk));
    let details = own.iter().map(|failure| {
        let requests = counted(failure.count, &format!("{} request", failure.op));
        format!("{requests} failed with {}", errno::describe(failure.error))
    });
    let (details, command) =
        (units::list(details, 4), commands.of_disk("events", rows[0].disk, "--errors"));
    let is_grave = own.iter().any(|failure| failure.is_grave());
    (!own.is_empty()).then(|| Finding {
        severity: if is_grave { Severity::Critical } else { Severity::Note },
        clause: format!("on {}, {details}", rows[0].label),
        advice: is_grave.then(|| "Look in the kernel's log, and check the device's health.".into()),
        ..Finding::on(&rows[0], Kind::Errors, &format!("{details}."), command)
    })
}

fn queueing(rows: &[DiskOp], commands: &Commands) -> Option<Finding> {
    let row = most_waiting(rows, Part::Queue)?;
    let text = format!(
        "{} requests spent {} of their time queued before the device got them, {} on average.",
        row.op,
        percent(row.share(Part::Queue)?),
        duration(row.times(Part::Queue).get(Statistic::Mean)?),
    );
    Some(Finding::on(row, Kind::Queueing, &text, commands.of_disk("stages", row.disk, "")))
}

fn flushing(rows: &[DiskOp], commands: &Commands) -> Option<Finding> {
    let row = most_waiting(rows, Part::Flush)?;
    let times = row.times(Part::Flush);
    let text = format!(
        "{} waited {} on average for the disk to flush its cache, and up to {}.",
        counted(times.count, &format!("{} request", row.op)),
        duration(times.get(Statistic::Mean)?),
        duration(times.get(Statistic::Max)?),
    );
    let command = commands.of_disk("latency", row.disk, "--part flush --by op,comm");
    Some(Finding::on(row, Kind::Flushing, &text, command))
}

/// Among the ops for which this part is a finding, the one that lost the most time to it.
fn most_waiting(rows: &[DiskOp], part: Part) -> Option<&DiskOp> {
    let is_long = |row: &DiskOp| row.times(part).get(Statistic::Mean) >= Some(WAITING_MEAN_NS);
    (rows.iter().filter(|row| row.times(part).count >= WAITING_REQUESTS))
        .filter(|row| row.share(part) >= Some(WAITING_SHARE) && is_long(row))
        .max_by_key(|row| row.times(part).sum)
}

pub fn incomplete(recording: &Completeness, commands: &Commands) -> Option<Finding> {
    let text = match recording.lost {
        _ if recording.complete || recording.is_nearly_complete() => {
            return None;
        }
        0 => "The recording is incomplete, so figures may miss some I/O: see the end.".into(),
        lost => format!(
            "The recording is incomplete, with {} lost. Counts and rates are too low, and \
             percentiles may be off: see the end.",
            counted(lost, if recording.is_import { "event" } else { "row" })
        ),
    };
    Some(Finding::note(Kind::Incomplete, text, commands.of_tape("info")))
}
