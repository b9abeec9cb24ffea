//! The report's findings: what a reader should know first, in plain words.

use iotape_format::errno;
use iotape_format::manifest::Disk;
use serde::Serialize;

use super::commands::Commands;
use super::{DiskOp, Report};
use crate::diagnosis::host::{HostEvidence, HostTimeline};
use crate::diagnosis::stalls::{Cause, Stall, Stalls};
use crate::query::Statistic;
use crate::tables::block::Part;
use crate::tape::{Completeness, Name, Tape};
use crate::units::{self, count, counted, duration, percent, time_of_day};

/// Waiting is a finding when it takes this share of requests' time, and this long on average.
const WAITING_SHARE: f64 = 0.3;
const WAITING_MEAN_NS: u64 = 1_000_000;

#[derive(Serialize)]
pub struct Finding {
    pub kind: Kind,
    pub disk: Option<Name>,
    /// The cause of the stalls that the finding is about.
    pub cause: Option<Cause>,
    pub text: String,
    /// What the host showed during the stall that the finding describes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub system: Vec<HostEvidence>,
    /// What to run to dig further.
    pub command: String,
}

/// Worst first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    Hung,
    Errors,
    Stalls,
    Incomplete,
    Queueing,
    Flushing,
    NoStalls,
    Unfinished,
}

impl Kind {
    /// How grave it is, which is a class of the page's style, and its name for people.
    pub fn badge(self) -> (&'static str, &'static str) {
        match self {
            Self::Hung => ("bad", "Hung"),
            Self::Errors => ("bad", "Errors"),
            Self::Stalls => ("bad", "Stall"),
            Self::Incomplete => ("doubt", "Incomplete"),
            Self::Queueing => ("doubt", "Queueing"),
            Self::Flushing => ("doubt", "Flushing"),
            Self::NoStalls => ("plain", "No stall"),
            Self::Unfinished => ("plain", "Unfinished"),
        }
    }
}

impl Finding {
    fn new(kind: Kind, text: String, command: String) -> Self {
        Self { kind, disk: None, cause: None, text, system: Vec::new(), command }
    }

    fn on(row: &DiskOp, kind: Kind, text: &str, command: String) -> Self {
        Self { disk: Some(row.disk), ..Self::new(kind, format!("{}: {text}", row.label), command) }
    }
}

pub fn worst_first(
    report: &Report,
    stalls: &Stalls,
    context: &HostTimeline,
    recording: &Completeness,
    tape: &Tape,
) -> Vec<Finding> {
    let commands = Commands(tape);
    let mut findings = by_disk_and_cause(stalls, context, &commands);
    findings.extend(tape.manifest().disks.iter().filter_map(|disk| unseen(disk, &commands)));
    for rows in report.rows.chunk_by(|a, b| a.disk == b.disk) {
        findings.extend(errors(rows, report, &commands));
        findings.extend(queueing(rows, &commands));
        findings.extend(flushing(rows, &commands));
        findings.extend(unfinished(rows, stalls, &commands));
    }
    findings.extend(incomplete(recording, &commands));
    if stalls.rows.is_empty() && !report.rows.is_empty() {
        let command = format!("{} --sort total -n 20", commands.of_tape("events"));
        findings.push(Finding::new(Kind::NoStalls, stalls.absence(), command));
    }
    findings.sort_by_key(|finding| finding.kind);
    findings
}

/// Stalls of one cause on one disk make one finding, which describes the worst.
fn by_disk_and_cause(stalls: &Stalls, context: &HostTimeline, commands: &Commands) -> Vec<Finding> {
    let mut alike: Vec<(&Stall, u64)> = Vec::new();
    for stall in stalls.worst_first() {
        let is_alike = |worst: &Stall| (worst.disk, worst.cause) == (stall.disk, stall.cause);
        match alike.iter_mut().find(|(worst, _)| is_alike(worst)) {
            Some((_, times)) => *times += 1,
            None => alike.push((stall, 1)),
        }
    }
    let finding = |(worst, times): (&Stall, u64)| Finding {
        kind: if worst.cause == Cause::Hung { Kind::Hung } else { Kind::Stalls },
        disk: Some(worst.disk),
        cause: Some(worst.cause),
        text: tell(worst, times),
        system: context.during(&(worst.start_ns..worst.end_ns)),
        command: commands.of_stall(worst),
    };
    alike.into_iter().map(finding).collect()
}

fn tell(worst: &Stall, times: u64) -> String {
    let what = match worst.cause {
        Cause::Hung => "I/O hung".into(),
        Cause::Flush => "I/O waited behind cache flushes".into(),
        Cause::HeavyWriter => {
            format!("I/O waited behind {}", worst.culprit.map_or("a heavy writer", Name::as_str))
        }
        Cause::SlowRegion => "part of the disk was slow".into(),
        Cause::DevicePause => "the device paused".into(),
        Cause::Queue => "the queue backed up".into(),
        Cause::Unexplained => "I/O stalled with no clear cause".into(),
    };
    let often = match times {
        1 => String::new(),
        2 => " twice, worst".into(),
        _ => format!(" {} times, worst", count(times)),
    };
    let (start, length) = (time_of_day(worst.start_ns), duration(worst.length_ns));
    let (disk, evidence) = (worst.label(), &worst.evidence);
    format!("{disk}: {what}{often} from {start} for {length}. {evidence} {}", worst.harm())
}

fn unseen(disk: &Disk, commands: &Commands) -> Option<Finding> {
    (disk.in_flight_unseen > 0).then(|| {
        let text = format!(
            "{}: I/O hung. At the end the disk stood still, and the kernel counted {} in flight whose \
             start was not recorded, so nothing more is known.",
            units::disk(&disk.name, disk.alias.as_deref()),
            counted(disk.in_flight_unseen, "request"),
        );
        let finding = Finding::new(Kind::Hung, text, commands.of_tape("info"));
        Finding { disk: Some(Name::new(&disk.name)), ..finding }
    })
}

fn unfinished(rows: &[DiskOp], stalls: &Stalls, commands: &Commands) -> Option<Finding> {
    let disk = rows[0].disk;
    let mut hangs = stalls.rows.iter().filter(|stall| stall.cause == Cause::Hung);
    if hangs.any(|stall| stall.is_on(disk)) {
        return None;
    }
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
    Some(Finding::on(&rows[0], Kind::Unfinished, &text, commands.of_disk("stages", disk, "")))
}

fn errors(rows: &[DiskOp], report: &Report, commands: &Commands) -> Option<Finding> {
    let failures = report.errors.iter().filter(|failure| failure.disk == rows[0].disk);
    let details = Vec::from_iter(failures.map(|failure| {
        let error = errno::describe(failure.error);
        format!(
            "{} failed with {error}",
            counted(failure.count, &format!("{} request", failure.op))
        )
    }));
    (!details.is_empty()).then(|| {
        let command = commands.of_disk("events", rows[0].disk, "--errors");
        Finding::on(&rows[0], Kind::Errors, &format!("{}.", units::list(details, 4)), command)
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
    (rows.iter())
        .filter(|row| row.share(part) >= Some(WAITING_SHARE) && is_long(row))
        .max_by_key(|row| row.times(part).sum)
}

pub fn incomplete(recording: &Completeness, commands: &Commands) -> Option<Finding> {
    let text = match recording.lost {
        _ if recording.complete => return None,
        0 => "The recording is incomplete, so figures may miss some I/O: see the end.".into(),
        lost => format!(
            "The recording is incomplete, with {} lost. Counts and rates are too low, and \
             percentiles may be off: see the end.",
            counted(lost, if recording.is_import { "event" } else { "row" })
        ),
    };
    Some(Finding::new(Kind::Incomplete, text, commands.of_tape("info")))
}
