//! What happened in a recording, from one pass over its requests.

mod busy;
mod commands;
mod disk_ops;
mod findings;
mod submitters;
mod summary;

use std::cmp::Reverse;
use std::ops::Range;

use anyhow::Result;
pub use commands::Commands;
pub use disk_ops::{DiskLoad, DiskOp, Failure};
pub use findings::{Finding, Kind, Link, NOTABLE_AGE_NS};
use iotape_format::MissingField;
pub use submitters::Submitter;
pub use summary::{Verdict, host_name};

use super::host::{HostEvidence, HostSignal, HostTimeline};
use super::stalls::{Stall, StallDetector};
use crate::caveat::{Caveat, Caveats};
use crate::query::{Aggregate, GroupBy, Key, Scan, TopN, run_round};
use crate::tables::block::{Io, Part, Totals};
use crate::tables::{BLOCK, WAITS};
use crate::tape::{Answer, Completeness, Name, RowState, Rows, Tape};
use crate::units::counted;

const SLOWEST: usize = 10;

#[derive(Default)]
pub struct Report {
    /// The recording's extent, narrowed to the time window.
    pub span: Range<i64>,
    /// The time that rates are taken over.
    pub covered_ns: Option<u64>,
    pub findings: Vec<Finding>,
    /// `None` if block I/O was not recorded.
    pub totals: Option<Totals>,
    pub rows: Vec<DiskOp>,
    /// One for each disk of `rows`.
    pub loads: Vec<DiskLoad>,
    pub errors: Vec<Failure>,
    pub comms: Vec<Submitter>,
    /// Finished or not.
    pub slowest: Vec<Io>,
    /// Worst first.
    pub stalls: Vec<Stall>,
    /// What the host showed, beyond what the findings cite.
    pub system: Vec<HostEvidence>,
}

/// `also` are aggregates of the caller's, which get a round in the same pass.
pub fn analyse(scan: &Scan, also: Vec<&mut dyn Aggregate>) -> Result<Answer<Report>> {
    let (tape, mut notes) = (scan.tape, scan.notes.clone());
    let (mut submitters, keys) = (submitters::fold(scan, &mut notes)?, [Key::DISK, Key::OP]);
    let mut slowest = scan.countable(&[Key::DISK], &mut notes)?.fold(SLOWEST_COLUMNS, add_slowest);
    let measures = Part::ALL.map(Part::measure);
    let mut groups = GroupBy::new(vec![scan.countable(&keys, &mut notes)?], &keys, &measures);
    let detector = StallDetector::new(scan, None)?;
    let (mut first_pass, mut busy) = (detector.first_pass(), busy::fold(scan));
    let own: [&mut dyn Aggregate; _] =
        [&mut groups, &mut submitters, &mut slowest, &mut first_pass, &mut busy];
    run_round(own.into_iter().chain(also.into_iter().map(|it| it as &mut dyn Aggregate)))?;

    let (stalls, (totals, comms)) = (detector.find(first_pass)?, submitters::finish(submitters)?);
    let groups = groups.finish()?;
    let mut report = Report {
        span: tape.clamp(&scan.filter.window),
        covered_ns: tape.covered(BLOCK.name, &scan.filter.window).map(|it| it.ns()),
        totals: Some(totals),
        errors: disk_ops::failures(&groups),
        rows: disk_ops::rows(groups, tape),
        comms,
        slowest: slowest.finish()?.into_sorted(),
        stalls: stalls.worst_first().into_iter().cloned().collect(),
        ..Report::default()
    };
    report.slowest.retain(|io| io.elapsed_ns() > 0 || io.total_ns().is_some());
    report.loads = busy::loads(busy, &report.rows, &report.span, report.covered_ns)?;
    let recording = &scan.completeness(&[WAITS.name])?;
    let (rows, loads, failures) = (&report.rows, &report.loads, &report.errors);
    let evidence = findings::Evidence { rows, loads, failures, stalls: &stalls, recording };
    report.findings = findings::worst_first(evidence, &Commands { tape });
    report.cite(&stalls.host);
    add_caveats(&report, scan, &mut notes)?;
    Ok(Answer { recording: recording.clone(), view: report, notes })
}

/// The report on a recording without `block`.
pub fn without_block(tape: &Tape, window: &Range<i64>) -> Result<Answer<Report>> {
    let recording = Completeness::from_tape(tape, |_| true)?;
    let findings = Vec::from_iter(findings::incomplete(&recording, &Commands { tape }));
    let mut report = Report { span: tape.clamp(window), findings, ..Report::default() };
    report.cite(&HostTimeline::read(tape)?);
    Ok(Answer {
        recording,
        view: report,
        notes: Caveats::from_iter(["Block I/O was not recorded."]),
    })
}

type Rank = (Reverse<u64>, i64, Name, Option<u64>, Name);
pub type Slowest = TopN<Rank, Io>;

pub const SLOWEST_COLUMNS: [&str; 13] = [
    "time_ns",
    "disk",
    "op",
    "rwbs",
    "sector",
    "bytes",
    "pid",
    "comm",
    "error",
    "state",
    "queue_ns",
    "device_ns",
    "flush_ns",
];

pub fn slowest_rank(io: &Io) -> Rank {
    (Reverse(io.elapsed_ns()), io.time_ns, io.disk, io.sector, io.op)
}

pub fn add_slowest(slowest: &mut Slowest, rows: Rows) {
    let read = rows.reader::<Io>();
    let least_ns = slowest.cutoff().map_or(0, |(Reverse(ns), ..)| ns);
    for io in rows.passing(|row| read(row).elapsed_ns() >= least_ns).into_iter().map(&read) {
        if io.state != RowState::Unknown {
            slowest.offer(SLOWEST, slowest_rank(&io), || io);
        }
    }
}

impl Report {
    /// Adds what the host showed in the report's time, beyond what its findings cite.
    fn cite(&mut self, context: &HostTimeline) {
        let findings = || self.findings.iter();
        // Any synchronous I/O causes I/O pressure, so pressure alone adds nothing to the disks' tables.
        let wants_pressure = self.rows.is_empty()
            || findings().any(|finding| matches!(finding.kind, Kind::Queueing | Kind::Flushing));
        let is_news = |evidence: &HostEvidence| {
            (wants_pressure || evidence.kind != HostSignal::IoPressure)
                && !findings().flat_map(|finding| &finding.system).any(|it| it.is_like(evidence))
        };
        self.system = context.during(&self.span).into_iter().filter(is_news).collect();
    }
}

fn add_caveats(report: &Report, scan: &Scan, notes: &mut Caveats) -> Result<()> {
    let timed = report.rows.iter().filter(|row| scan.tape.has_times(row.disk));
    let rows = timed.map(|row| row.unobserved(Part::Total)).sum();
    let why =
        "with a part that was not observed, as when I/O began before the recording did or the kernel skipped a probe".into();
    notes.push_if(
        rows > 0 && !scan.tape.lacks(MissingField::QueueTime),
        Caveat::LeftOut { figures: "Total percentiles", rows, noun: BLOCK.noun, why },
    );
    if let Some(own) = report.comms.iter().find(|submitter| submitter.recorder) {
        notes.push(format!(
            "The figures include {} by the recorder itself.",
            counted(own.ios, "I/O")
        ));
    }
    notes.push_if(
        report.covered_ns.is_none(),
        "Some segments do not say what time they cover, so there are no rates.",
    );
    notes.extend(report.rows.is_empty().then(|| scan.explain_emptiness()).transpose()?);
    Ok(())
}
