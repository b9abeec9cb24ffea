//! Stages one plan, and records it with the default options.

use std::ops::Range;
use std::process::Command;
use std::thread;

use serde::{Deserialize, Serialize};

use super::job::{self, Stage};
use super::plan::{Kind, Plan, Volume};
use super::workload::Workload;
use crate::scenarios::now_ns;
use crate::{
    Cap, Confinement, DirtyLimit, FaultDisk, GIB, Limit, MIB, MS, Mount, Recorder, Tape, millis,
    run,
};

/// A victim that goes this long without a slow change has recovered.
const BREAK_NS: u64 = 250 * MS;

/// From how long a change of the victim's is slow.
pub fn slow_ns(normal_ns: Option<u64>) -> u64 {
    (3 * normal_ns.unwrap_or(0)).max(10 * MS)
}

/// Times are in nanoseconds since the Unix epoch.
#[derive(Debug, Serialize, Deserialize)]
pub struct Truth {
    pub plan: Plan,
    /// One for each incident.
    pub spans: Vec<Range<u64>>,
    /// By the victim's own log: its mean latency before the first incident and during it, and its worst.
    pub normal_ns: Option<u64>,
    pub mean_ns: u64,
    pub worst_ns: u64,
    /// For each incident, the end of the victim's slow changes that followed on from it without a break.
    pub recovered_ns: Vec<u64>,
}

pub fn play(plan: Plan) -> (Tape, Truth) {
    let new_disk =
        || if plan.volume == Volume::Seeking { FaultDisk::new(GIB) } else { FaultDisk::cloud(GIB) };
    let disks = Vec::from_iter((0..=usize::from(plan.kind == Kind::SharedCap)).map(|_| new_disk()));
    let mounts =
        Vec::from_iter(disks.iter().map(|disk| Mount::of_kind(&plan.filesystem, disk.path())));
    let (disk, folder, culprits_folder) =
        (&disks[0], mounts[0].path(), mounts[mounts.len() - 1].path());
    let limit = match plan.kind {
        Kind::CgroupLimit => Limit::Iops(10 + plan.variant % 10),
        Kind::ShortOfMemory => Limit::Memory(12 * MIB),
        _ => Limit::Cpu(1 + plan.variant % 2),
    };
    let cgroup = Confinement::new(&format!("{}.service", plan.victim), limit);
    let mut workload = Workload::prepare(&plan, folder, &cgroup);
    job::prepare(&plan, culprits_folder);
    run(Command::new("sync").arg("-f").args([folder, culprits_folder]));

    let cap = Cap::new(plan.iops, plan.bytes_per_second, plan.credit);
    disks.iter().for_each(|disk| shape(disk, &plan, &cap));
    let _limit = (plan.kind == Kind::DirtyThrottling)
        .then(|| DirtyLimit::set(disk, &plan.filesystem, 8 * MIB));
    workload.start(&plan, folder, &cgroup);
    thread::sleep(millis(300));
    let postgres = workload.postgres.as_ref();
    let (tape, spans) = record(
        &Stage { plan: &plan, disk, folder, culprits_folder, cgroup: &cgroup, postgres },
        &disks,
    );
    disks.iter().for_each(FaultDisk::heal);

    let changes = workload.stop();
    let took = |of: &dyn Fn(&Range<u64>) -> bool| {
        Vec::from_iter(changes.iter().filter(|it| of(it)).map(|it| it.end - it.start))
    };
    let mean = |all: &[u64]| all.iter().sum::<u64>().checked_div(all.len() as u64);
    let during = took(&|it| it.end > spans[0].start && it.start < spans[0].end);
    let normal_ns = mean(&took(&|it| it.end <= spans[0].start));
    let (mean_ns, worst_ns) =
        (mean(&during).unwrap_or(0), during.iter().copied().max().unwrap_or(0));
    let mut slow =
        Vec::from_iter(changes.iter().filter(|it| it.end - it.start >= slow_ns(normal_ns)));
    slow.sort_by_key(|it| it.start);
    let recovered_ns = Vec::from_iter(spans.iter().map(|span| {
        let follow = |end: u64, it: &&Range<u64>| {
            if it.start <= end + BREAK_NS { end.max(it.end) } else { end }
        };
        slow.iter().fold(span.end, follow)
    }));
    (tape, Truth { plan: plan.clone(), spans, normal_ns, mean_ns, worst_ns, recovered_ns })
}

fn shape(disk: &FaultDisk, plan: &Plan, cap: &Cap) {
    if plan.volume == Volume::Seeking {
        disk.service_time(millis(8)).set("scheduler", "mq-deadline");
        return;
    }
    disk.service_time(plan.service_time).cap(cap.clone());
    if plan.volume == Volume::Scheduled {
        disk.time_per_mib(millis(2)).set("scheduler", "mq-deadline").set("nr_requests", 64);
    }
    if plan.volume == Volume::Uneven {
        disk.flush_time(plan.service_time).slow_every(5, 3 * plan.service_time);
    }
    if plan.kind == Kind::SyncedCopy && plan.variant.is_multiple_of(2) {
        disk.set("max_sectors_kb", 124);
    }
}

fn record(stage: &Stage, disks: &[FaultDisk]) -> (Tape, Vec<Range<u64>>) {
    let Plan { kind, calm, length, .. } = *stage.plan;
    // Other disks are not the lab's to trace. Naming the default sources keeps them on in a guest.
    let disks = disks.iter().flat_map(|disk| ["--disk", disk.name()]);
    let options = disks.chain(["--host", "db1", "--with", "system,waits"]);
    let start = || Recorder::start(&Vec::from_iter(options.clone()));
    if matches!(kind, Kind::CapThroughout | Kind::SlowThroughout) {
        return thread::scope(|scope| {
            scope.spawn(|| stage.inject(kind, length + millis(3000)));
            thread::sleep(millis(1000));
            let (recorder, start_ns) = (start(), now_ns());
            thread::sleep(length);
            let span = start_ns..now_ns();
            (recorder.stop(), Vec::from([span]))
        });
    }
    let recorder = start();
    let incidents = match kind {
        Kind::FreezeThenCap => vec![(Kind::Freeze, length / 2), (Kind::IopsCap, length)],
        _ => vec![(kind, length)],
    };
    let spans = Vec::from_iter(incidents.into_iter().map(|(kind, length)| {
        thread::sleep(calm);
        let start_ns = now_ns();
        stage.inject(kind, length);
        start_ns..now_ns()
    }));
    thread::sleep(millis(1500));
    (recorder.stop(), spans)
}
