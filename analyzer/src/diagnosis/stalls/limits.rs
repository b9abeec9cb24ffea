//! The cgroup limits that `system` saw in force: a spent CPU quota, and I/O limits that no sleep shows.

use anyhow::Result;
use iotape_format::tables::PROCESSES;

use super::culprit::{Culprit, Party};
use super::stall::{Stall, Victim};
use super::verdict::{Cause, Verdict};
use crate::diagnosis::host::{HostSignal, HostTimeline};
use crate::frequencies::Frequencies;
use crate::query::is_beneath;
use crate::tape::{Name, Tape, collect, row};

/// Each signal, the size from which it counts, and its cause. A quota that is spent in under a quarter
/// of its periods only trims a few peaks.
const SIGNALS: [(HostSignal, f64, Cause); 2] = [
    (HostSignal::CpuThrottling, 25.0, Cause::Cpu),
    (HostSignal::IoThrottling, 0.0, Cause::CgroupLimit),
];

row! {
    #[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
    struct Process {
        comm: Option<Name>,
        cgroup: Option<Name>,
    }
}

pub fn find(host: &HostTimeline, tape: &Tape) -> Result<Vec<Stall>> {
    let spells = SIGNALS
        .iter()
        .flat_map(|(signal, least, cause)| host.spells(*signal, *least).map(|it| (*cause, it)));
    let spells = Vec::from_iter(spells);
    let segments = if spells.is_empty() { &[] } else { tape.segments(PROCESSES.name) };
    let processes =
        collect(segments, |all: &mut Frequencies<Process>, it: &Process| all.add(*it, 1))?.ranked();
    let stalls = spells.into_iter().map(|(cause, (span, seen))| {
        let culprit = Culprit { cgroup: seen.cgroup, ..Culprit::default() };
        let verdict = Verdict { cause, culprit, evidence: seen.text, ..Verdict::default() };
        let stall = Stall::new(seen.disk, span, verdict, tape);
        let main = seen.cgroup.and_then(|cgroup| {
            processes.iter().find(|(it, _)| is_beneath(it.cgroup, cgroup.as_str()))
        });
        let victim = main.map(|(process, _)| Victim {
            party: Party::new(process.comm, None),
            lost_ns: stall.length_ns(),
            ..Victim::default()
        });
        Stall { victims: Vec::from_iter(victim), limit: seen.limit, ..stall }
    });
    Ok(stalls.collect())
}

pub fn spent_quotas(host: &HostTimeline, tape: &Tape) -> Result<Vec<Stall>> {
    Ok(find(host, tape)?.into_iter().filter(|stall| stall.cause == Cause::Cpu).collect())
}
