//! What a reader should know first, in plain words.

use serde::Serialize;

use super::disk_ops::PartTime;
use super::norms::{SLOW_FACTOR, SLOW_FLOOR_NS};
use super::{DiskOp, Report};
use crate::load::{Completeness, Name};
use crate::units::{self, count, counted, duration, percent, time_of_day};

/// A busy disk always has requests out at the stop. One that is this old is hanging.
const HUNG_NS: u64 = 1_000_000_000;

/// A slow request outside every cluster is a finding by itself from here on.
const OUTLIER_NS: u64 = 100_000_000;

/// Waiting is a finding when it takes this share of requests' time, and this long on average.
const WAITING_SHARE: f64 = 0.3;
const WAITING_MEAN_NS: u64 = 1_000_000;

#[derive(Serialize)]
pub struct Finding {
    pub kind: Kind,
    pub disk: Option<Name>,
    pub text: String,
}

/// Worst first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    Hung,
    Errors,
    Incomplete,
    Clusters,
    Outlier,
    Queueing,
    Flushing,
    NoClusters,
    Unfinished,
}

/// `slow_ios` is `None` where the recording cannot show what is slow.
pub fn worst_first(
    report: &Report,
    recording: &Completeness,
    slow_ios: Option<u64>,
) -> Vec<Finding> {
    let mut findings = Vec::new();
    for rows in report.rows.chunk_by(|a, b| a.disk == b.disk) {
        let of_disk = [unfinished(rows), errors(rows, report), clusters(rows[0].disk, report)];
        let of_disk = of_disk.into_iter().chain([queueing(rows), flushing(rows)]).flatten();
        findings.extend(of_disk.map(|(kind, text)| Finding {
            kind,
            disk: Some(rows[0].disk),
            text: format!("{}: {text}", rows[0].label()),
        }));
    }
    findings.extend(incomplete(recording));
    if let Some(slow_ios) = slow_ios {
        findings.extend(outlier(report));
        findings.extend(no_clusters(report, slow_ios));
    }
    let first_cluster =
        |disk| report.clusters.iter().position(|cluster| Some(cluster.disk) == disk);
    findings
        .sort_by_key(|finding| (finding.kind, first_cluster(finding.disk).unwrap_or(usize::MAX)));
    findings
}

fn unfinished(rows: &[DiskOp]) -> Option<(Kind, String)> {
    // The device's flush command is out on behalf of callers that have rows of their own.
    let callers = rows.iter().filter(|row| !row.is_device_flush());
    let out: u64 = callers.map(|row| row.load.unfinished).sum();
    let oldest_ns = rows.iter().filter_map(|row| row.load.oldest_unfinished_ns).max()?;
    let (requests, age) = (counted(out.max(1), "request"), duration(oldest_ns));
    Some(if rows.iter().any(|row| row.last_seen) {
        let text = format!(
            "{requests} last seen hanging, the oldest for {age}. The recording breaks off there, \
             so what followed is unknown."
        );
        (Kind::Hung, text)
    } else if oldest_ns >= HUNG_NS {
        (Kind::Hung, format!("{requests} unfinished at the stop, the oldest hanging for {age}."))
    } else {
        (Kind::Unfinished, format!("{requests} still in flight at the stop, the oldest for {age}."))
    })
}

fn errors(rows: &[DiskOp], report: &Report) -> Option<(Kind, String)> {
    let failures = report.errors.iter().filter(|failure| failure.disk == rows[0].disk);
    let details = Vec::from_iter(failures.map(|failure| {
        let error = failure.name.map_or_else(|| format!("errno {}", failure.error), Into::into);
        format!(
            "{} failed with {error}",
            counted(failure.count, &format!("{} request", failure.op))
        )
    }));
    (!details.is_empty()).then(|| (Kind::Errors, format!("{}.", units::list(details, 4))))
}

fn clusters(disk: Name, report: &Report) -> Option<(Kind, String)> {
    let mut clusters = report.clusters.iter().filter(|cluster| cluster.disk == disk);
    let worst = clusters.next()?;
    let opening = match clusters.count() as u64 {
        0 => "slow I/O clustered".into(),
        others => format!("slow I/O clustered {} times, worst", count(others + 1)),
    };
    let victims = worst.victims.iter().map(|victim| victim.comm.unwrap_or_default());
    let text = format!(
        "{opening} at {} for {}. {} took up to {}, where {} is normal. Victims: {}.",
        time_of_day(worst.start_ns),
        duration(worst.length_ns),
        counted(worst.count, "request"),
        duration(worst.worst_ns),
        duration(worst.normal_ns),
        units::list(victims, 3),
    );
    Some((Kind::Clusters, text))
}

fn queueing(rows: &[DiskOp]) -> Option<(Kind, String)> {
    let row = most_waiting(rows, |row| &row.queue)?;
    let text = format!(
        "{} requests spent {} of their time queued before the device got them, {} on average.",
        row.op,
        percent(row.queue.share?),
        duration(row.queue.distribution.mean_ns?),
    );
    Some((Kind::Queueing, text))
}

fn flushing(rows: &[DiskOp]) -> Option<(Kind, String)> {
    let row = most_waiting(rows, |row| &row.flush)?;
    let text = format!(
        "{} waited {} on average for the disk to flush its cache, and up to {}.",
        counted(row.flush.distribution.count, &format!("{} request", row.op)),
        duration(row.flush.distribution.mean_ns?),
        duration(row.flush.distribution.max_ns?),
    );
    Some((Kind::Flushing, text))
}

/// Among the ops for which this part is a finding, the one that lost the most time to it.
fn most_waiting(rows: &[DiskOp], part: fn(&DiskOp) -> &PartTime) -> Option<&DiskOp> {
    let mean_ns = |row| part(row).distribution.mean_ns.unwrap_or(0);
    (rows.iter())
        .filter(|row| part(row).share >= Some(WAITING_SHARE) && mean_ns(row) >= WAITING_MEAN_NS)
        .max_by_key(|row| mean_ns(row).saturating_mul(part(row).distribution.count))
}

fn incomplete(recording: &Completeness) -> Option<Finding> {
    let text = match recording.lost {
        _ if recording.complete => return None,
        0 => "The recording is incomplete, so figures may miss some I/O: see the end.".into(),
        lost => format!(
            "The recording is incomplete, with {} lost. Counts and rates are too low, and \
             percentiles may be off: see the end.",
            counted(lost, "row")
        ),
    };
    Some(Finding { kind: Kind::Incomplete, disk: None, text })
}

fn outlier(report: &Report) -> Option<Finding> {
    let (request, normal_ns) = report.slowest.iter().find_map(|request| {
        let is_clustered = report.clusters.iter().any(|cluster| {
            (cluster.disk == request.disk || cluster.also_on.contains(&request.disk))
                && (cluster.start_ns..=cluster.end_ns).contains(&request.time_ns)
        });
        (request.elapsed_ns >= OUTLIER_NS && !is_clustered)
            .then_some((request, request.slow_against_ns?))
    })?;
    let text = format!(
        "{}: one {} request from {} took {} at {}, where {} is normal.",
        request.disk,
        request.op,
        request.comm.unwrap_or_default(),
        duration(request.elapsed_ns),
        time_of_day(request.time_ns),
        duration(normal_ns),
    );
    Some(Finding { kind: Kind::Outlier, disk: Some(request.disk), text })
}

fn no_clusters(report: &Report, slow_ios: u64) -> Option<Finding> {
    let slow =
        format!("slow (over {} and {SLOW_FACTOR} times the median)", duration(SLOW_FLOOR_NS));
    let text = match slow_ios {
        0 => format!("No finished request was {slow}."),
        1 => format!("1 request was {slow}."),
        _ => format!("{} requests were {slow}, but no one time stands out.", count(slow_ios)),
    };
    let has_times = report.rows.iter().any(|row| row.total.count > 0);
    (has_times && report.clusters.is_empty()).then_some(Finding {
        kind: Kind::NoClusters,
        disk: None,
        text,
    })
}
