//! What the sources besides `block` add to a report.

use anyhow::Result;
use iotape_format::read::Segment;
use iotape_format::tables::{BLOCK, COUNTERS, CPU, FUNCS, FUTEX, OFFCPU, SCHED, SYSTEM};
use serde::Serialize;

use super::Report;
use super::commands::Commands;
use super::findings::{self, Kind};
use crate::analyse::Answer;
use crate::analyse::system::{self, HostEvidence, HostSignal, HostTimeline};
use crate::load::system::Readings;
use crate::load::{Completeness, Filters, Tape};

/// The other views, as (source, view, options, description).
const VIEWS: [(&str, &str, &str, &str); 9] = [
    (BLOCK.name, "flame", " --of io", "Which code paths did I/O"),
    (CPU.name, "flame", " --of cpu", "Which code paths ran"),
    (CPU.name, "profile", "", "Which functions ran"),
    (OFFCPU.name, "flame", " --of offcpu", "Which code paths waited"),
    (SCHED.name, "sched", "", "How long threads waited for a CPU"),
    (COUNTERS.name, "counters", "", "Cycles, instructions and faults"),
    (FUTEX.name, "futex", "", "Which locks threads waited for"),
    (FUNCS.name, "funcs", "", "How long the chosen functions took"),
    (SYSTEM.name, "system", "", "Rates of CPUs, memory, disks and cgroups"),
];

#[derive(Serialize)]
pub struct OtherView {
    pub source: &'static str,
    pub text: &'static str,
    pub command: String,
}

pub fn other_views(tape: &Tape) -> Vec<OtherView> {
    let mut block = tape.segments(BLOCK.name).iter().flat_map(Segment::row_groups);
    let block_has_stacks = block.any(|group| group.range("stack").is_some());
    let held = VIEWS.into_iter().filter(|(source, ..)| match *source == BLOCK.name {
        true => block_has_stacks,
        false => tape.tables().contains_key(*source),
    });
    let view = |(source, view, options, text): (_, _, &str, _)| OtherView {
        source,
        text,
        command: Commands(tape).of_tape(view) + options,
    };
    held.map(view).collect()
}

/// What the host showed in the report's time, beyond what its findings cite.
pub fn host_evidence(report: &Report, context: &HostTimeline) -> Vec<HostEvidence> {
    let findings = || report.findings.iter();
    // Any synchronous I/O causes I/O pressure, so pressure alone adds nothing to the disks' tables.
    let wants_pressure = report.rows.is_empty()
        || findings().any(|finding| matches!(finding.kind, Kind::Queueing | Kind::Flushing));
    let mut host_evidence = context.during(&(report.start_ns..report.end_ns));
    host_evidence.retain(|evidence| {
        (wants_pressure || evidence.kind != HostSignal::IoPressure)
            && !findings().flat_map(|finding| &finding.system).any(|it| it.is_like(evidence))
    });
    host_evidence
}

/// The report on a recording without `block`.
pub fn without_block(tape: &Tape, filters: &Filters) -> Result<Answer<Report>> {
    if !filters.words().is_empty() || other_views(tape).is_empty() {
        tape.require(BLOCK.name)?;
    }
    let mut notes = vec!["Block I/O was not recorded.".to_owned()];
    let window = Readings::new(tape, filters, &mut notes)?.filter.window;
    let mut report = Report::new(tape, &window);
    if tape.tables().contains_key(SYSTEM.name) {
        let rates = system::analyse(tape, filters, &system::Options::brief())?;
        notes.extend(rates.notes);
        report.rates = Some(rates.view);
    }
    report.system = host_evidence(&report, &HostTimeline::read(tape)?);
    let recording = Completeness::from_tape(tape, |_| true)?;
    report.findings.extend(findings::incomplete(&recording, &Commands(tape)));
    Ok(Answer { recording, view: report, notes })
}
