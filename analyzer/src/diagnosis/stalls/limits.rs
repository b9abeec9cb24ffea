//! The cgroup limits that `system` saw in force: a spent CPU quota, and I/O limits that no sleep shows.

use anyhow::Result;
use iotape_format::tables::PROCESSES;

use super::culprit::{Culprit, Party};
use super::stall::{Stall, Victim};
use super::verdict::{Cause, Verdict};
use crate::diagnosis::host::{HostSignal, HostTimeline};
use crate::frequencies::Frequencies;
use crate::query::{Filter, is_beneath};
use crate::tables::system::Task;
use crate::tape::{Tape, collect, row};

/// Each signal, the size from which it counts, and its cause. A quota that is spent in under a quarter
/// of its periods only trims a few peaks.
const SIGNALS: [(HostSignal, f64, Cause); 2] = [
    (HostSignal::CpuThrottling, 25.0, Cause::Cpu),
    (HostSignal::IoThrottling, 0.0, Cause::CgroupLimit),
];

row! {
    struct Process {
        pid: u64,
        task: Task,
    }
}

/// A limit is left out if its cgroup has processes, and none of them passes the `filter`.
pub fn find(host: &HostTimeline, tape: &Tape, filter: &Filter) -> Result<Vec<Stall>> {
    let spells = SIGNALS
        .iter()
        .flat_map(|(signal, least, cause)| host.spells(*signal, *least).map(|it| (*cause, it)));
    let spells = Vec::from_iter(spells);
    let segments = if spells.is_empty() { &[] } else { tape.segments(PROCESSES.name) };
    let add = |all: &mut Frequencies<_>, Process { pid, task }: &Process| {
        all.add((task.comm, task.cgroup, task.passes(filter, *pid)), 1);
    };
    let processes = collect(segments, add)?.ranked();
    let stalls = spells.into_iter().filter_map(|(cause, (span, seen))| {
        let culprit = Culprit { cgroup: seen.cgroup, ..Culprit::default() };
        let verdict = Verdict { cause, culprit, evidence: seen.text, ..Verdict::default() };
        let stall = Stall::new(seen.disk, span, verdict, tape);
        let mut members = processes.iter().map(|(process, _)| *process).filter(|(_, cgroup, _)| {
            seen.cgroup.is_some_and(|top| is_beneath(*cgroup, top.as_str()))
        });
        let main = members.clone().find(|(.., is_chosen)| *is_chosen);
        let victim = main.map(|(comm, ..)| Victim {
            party: Party::new(Some(comm), None),
            lost_ns: stall.length_ns(),
            ..Victim::default()
        });
        (main.is_some() || members.next().is_none()).then(|| Stall {
            victims: Vec::from_iter(victim),
            limit: seen.limit,
            ..stall
        })
    });
    Ok(stalls.collect())
}

pub fn spent_quotas(host: &HostTimeline, tape: &Tape) -> Result<Vec<Stall>> {
    Ok(find(host, tape, &Filter::everything())?
        .into_iter()
        .filter(|stall| stall.cause == Cause::Cpu)
        .collect())
}
