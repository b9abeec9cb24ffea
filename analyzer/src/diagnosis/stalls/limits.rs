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

/// A quota that is spent in fewer of its periods than this only trims a few peaks.
const SPENT_PERCENT: f64 = 25.0;

row! {
    struct Process {
        comm: Option<Name>,
        cgroup: Option<Name>,
    }
}

pub fn find(host: &HostTimeline, tape: &Tape) -> Result<Vec<Stall>> {
    let quotas = host.spells(HostSignal::CpuThrottling, SPENT_PERCENT).map(|it| (Cause::Cpu, it));
    let limits = host.spells(HostSignal::IoThrottling, 0.0).map(|it| (Cause::CgroupLimit, it));
    let stall = |(cause, (span, seen)): (_, (_, crate::diagnosis::host::HostEvidence))| {
        let culprit = Culprit { cgroup: seen.cgroup, ..Culprit::default() };
        let verdict = Verdict { cause, culprit, evidence: seen.text, ..Verdict::default() };
        let stall = Stall::new(seen.disk, span, verdict, tape);
        let comm = seen.cgroup.map(|cgroup| main_comm(tape, cgroup)).transpose()?.flatten();
        let victim = Victim {
            party: Party { comm, title: None },
            lost_ns: stall.length_ns(),
            ..Victim::default()
        };
        Ok(Stall { victims: Vec::from_iter(comm.map(|_| victim)), ..stall })
    };
    quotas.chain(limits).map(stall).collect()
}

/// The comm that `system` saw most in a cgroup.
fn main_comm(tape: &Tape, cgroup: Name) -> Result<Option<Name>> {
    let add = |comms: &mut Frequencies<Option<Name>>, process: &Process| {
        if is_beneath(process.cgroup, cgroup.as_str()) {
            comms.add(process.comm, 1);
        }
    };
    Ok(collect(tape.segments(PROCESSES.name), add)?.most().flatten())
}
