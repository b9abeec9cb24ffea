//! `iotape report`: what happened, in two passes over the rows.

mod commands;
mod disk_ops;
mod findings;
mod slowest;
mod sources;
mod submitters;

use std::ops::Range;

use anyhow::Result;
use iotape_format::MissingField;
use iotape_format::tables::BLOCK;
use serde::Serialize;

use super::grouping::Grouping;
use super::scope::LayerFilter;
use super::stalls::{Stall, StallDetector};
use super::system::{HostEvidence, HostTimeline, System};
use super::{Answer, Key};
use crate::load::{BlockScan, Completeness, Filters, Tape};
use crate::units;
pub use disk_ops::{DiskOp, Failure, Load};
pub use findings::{Finding, Kind};
pub use slowest::Request;
use slowest::Slowest;
pub use sources::OtherView;
pub use submitters::Submitter;
use submitters::Submitters;

const FIRST_PASS_COLUMNS: [&str; 7] =
    ["time_ns", "rwbs", "sector", "bytes", "pid", "comm", "error"];

#[derive(Default, Serialize)]
pub struct Report {
    pub host: String,
    pub kernel: String,
    /// The recording's extent, narrowed to the time window.
    pub start_ns: i64,
    pub start: Option<String>,
    pub end_ns: i64,
    pub end: Option<String>,
    /// The time that rates are taken over.
    pub covered_ns: Option<u64>,
    pub findings: Vec<Finding>,
    /// `None` if block I/O was not recorded.
    pub totals: Option<Load>,
    pub rows: Vec<DiskOp>,
    pub errors: Vec<Failure>,
    pub comms: Vec<Submitter>,
    pub slowest: Vec<Request>,
    /// Worst first.
    pub stalls: Vec<Stall>,
    /// What the host showed, beyond what the findings cite.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub system: Vec<HostEvidence>,
    /// The host's main rates, if block I/O was not recorded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rates: Option<System>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub other_views: Vec<OtherView>,
}

impl Report {
    fn new(tape: &Tape, window: &Range<i64>) -> Self {
        let extent = tape.extent();
        let [start_ns, end_ns] =
            [window.start, window.end].map(|ns| ns.clamp(extent.start, extent.end));
        Self {
            host: tape.manifest().host.clone(),
            kernel: tape.manifest().kernel.clone(),
            start_ns,
            start: units::rfc3339(start_ns),
            end_ns,
            end: units::rfc3339(end_ns),
            other_views: sources::other_views(tape),
            ..Self::default()
        }
    }
}

pub fn analyse(tape: &Tape, filters: &Filters) -> Result<Answer<Report>> {
    if !tape.tables().contains_key(BLOCK.name) {
        return sources::without_block(tape, filters);
    }
    let scan = BlockScan::new(tape, filters)?;
    let mut notes = scan.notes.clone();
    let mut scope = |keys: &[Key]| LayerFilter::choose(&scan, keys, &mut notes);
    let (once, by_comm, by_disk) = (scope(&[])?, scope(&[Key::Comm])?, scope(&[Key::Disk])?);
    let keys = vec![Key::Disk, Key::Op];
    let grouping = Grouping { scope: scope(&keys)?, keys, parts: disk_ops::PARTS.into() };
    let recorder = tape.manifest().recorder.pid.and_then(|pid| u64::try_from(pid).ok());

    let mut columns = grouping.columns();
    columns.extend(FIRST_PASS_COLUMNS.into_iter().chain(once.columns()).chain(by_comm.columns()));
    let detector = StallDetector::new(&scan, None)?;
    let (((counts, slowest), submitters), baseline) = detector.learn_baseline(&columns, || {
        let sums = Submitters::new(&once, &by_comm, recorder, tape.fullest_part());
        ((grouping.counts(), Slowest::new(&by_disk)), sums)
    })?;

    let mut search = counts.into_search();
    let (refinement, stalls) =
        detector.find(&baseline, &grouping.columns(), || search.refinement())?;
    let buckets = refinement.buckets;
    search.narrow(buckets)?;
    let groups = search.finish(&scan)?;

    let covered_ns = scan.covered_ns();
    let mut report = Report {
        covered_ns,
        totals: Some(Load::new(&submitters.totals(), covered_ns, tape)),
        rows: disk_ops::rows(&groups, tape, covered_ns),
        errors: disk_ops::failures(&groups),
        comms: submitters.ranked(),
        slowest: slowest.requests(recorder),
        ..Report::new(tape, &scan.filter.window)
    };
    let recording = Completeness::from_tape(tape, |source| source == BLOCK.name)?;
    let context = HostTimeline::read(tape)?;
    report.findings = findings::worst_first(&report, &stalls, &context, &recording, tape);
    report.system = sources::host_evidence(&report, &context);
    report.stalls = stalls.worst_first().into_iter().cloned().collect();
    notes.extend(caveats(&report, tape));
    if report.rows.is_empty() {
        notes.push(scan.explain_emptiness()?);
    }
    Ok(Answer { recording, view: report, notes })
}

fn caveats(report: &Report, tape: &Tape) -> Vec<String> {
    let mut notes = Vec::new();
    let timed = report.rows.iter().filter(|row| tape.has_times(row.disk));
    let unobserved: u64 = timed.map(|row| row.unobserved).sum();
    if unobserved > 0 && !tape.lacks(MissingField::QueueTime) {
        notes.push(format!(
            "Total percentiles leave out {} with a part that was not observed, as when I/O began \
             before the recording did.",
            units::counted(unobserved, "request")
        ));
    }
    if let Some(own) = report.comms.iter().find(|submitter| submitter.recorder) {
        let ios = units::counted(own.ios, "I/O");
        notes.push(format!("The figures include {ios} by the recorder itself."));
    }
    if report.covered_ns.is_none() {
        notes.push("Some segments do not say what time they cover, so there are no rates.".into());
    }
    notes
}
