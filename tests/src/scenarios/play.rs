//! Records one scenario, and notes what was done to the disk and when.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::OpenOptionsExt;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Instant;

use fastrand::Rng;
use serde::{Deserialize, Serialize};

use super::load::{DISK_BYTES, sleep_until};
use super::plan::{Fault, Plan};
use super::witness::{self, now_ns};
use crate::{FaultDisk, Recorder, Signal, Tape, millis};

#[derive(Debug, Serialize, Deserialize)]
pub struct Truth {
    /// The cause of every injected episode, or the name of a steady load.
    pub name: String,
    pub injected: Vec<Injected>,
    pub hiccups: Vec<Range<u64>>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Injected {
    /// In nanoseconds since the Unix epoch.
    pub span: Range<u64>,
    pub culprit: Option<String>,
}

pub fn play(seed: u64) -> (Tape, Truth) {
    let plan = Plan::new(seed);
    let disk = FaultDisk::new(DISK_BYTES);
    disk.service_time(plan.service_time).time_per_mib(plan.time_per_mib);
    disk.flush_time(plan.flush_time).set("scheduler", plan.scheduler);
    if let Some((bytes, delay)) = &plan.slow_region {
        disk.slow_region(bytes.clone(), *delay);
    }
    let file =
        File::options().read(true).write(true).custom_flags(libc::O_DIRECT).open(disk.path());
    let file = &file.expect("open the fault disk");
    let kills = plan.faults.iter().any(|(_, fault)| matches!(fault, Fault::Hold { kill: true }));
    let segment = if kills { "200ms" } else { "5s" };
    let recorder = Recorder::start(&["--disk", disk.name(), "--host", "lab", "--segment", segment]);

    let visits = Mutex::new(Vec::new());
    let note = |bytes: Range<u64>| {
        let mut regions = plan.slow_region.iter();
        if regions.any(|(slow, _)| bytes.start < slow.end && slow.start < bytes.end) {
            visits.lock().unwrap().push(now_ns());
        }
    };
    // Hundreds of threads take a while to start.
    let (start, done) = (Instant::now() + millis(100), &AtomicBool::new(false));
    let (tape, mut injected, hiccups) = thread::scope(|scope| {
        let witnesses = witness::cpus().into_iter();
        let witnesses: Vec<_> =
            witnesses.map(|cpu| scope.spawn(move || witness::hiccups(cpu, done))).collect();
        let (mut rng, mut workers) = (Rng::with_seed(!seed), Vec::new());
        for task in plan.tasks.iter().flat_map(|task| (0..task.threads).map(move |_| task)) {
            let (thread, rng) = (thread::Builder::new().name(task.comm.into()), rng.fork());
            let worker = thread.spawn_scoped(scope, move || task.run(file, start, rng, note));
            workers.push(worker.expect("start a thread"));
        }
        // The scope waits for its threads, even after a panic.
        let ending = Ending { disk: &disk, done };
        let injected = Vec::from_iter(plan.faults.iter().map(|(when, fault)| {
            sleep_until(start + when.start);
            inject(fault, start + when.end, &disk, file, &plan)
        }));
        if !plan.faults.iter().any(|(_, fault)| matches!(fault, Fault::Hold { .. })) {
            workers.into_iter().for_each(|worker| worker.join().expect("load the disk"));
        }
        let tape = stop(recorder, kills);
        drop(ending);
        let hiccups =
            witnesses.into_iter().flat_map(|witness| witness.join().expect("watch a CPU"));
        (tape, injected, witness::union(hiccups.collect()))
    });

    let visits = visits.into_inner().unwrap();
    if let Some((first, last)) = visits.first().zip(visits.last()) {
        injected.push(Injected { span: *first..*last + 1, culprit: None });
    }
    (tape, Truth { name: plan.name.into(), injected, hiccups })
}

/// Returns at `end`.
fn inject(fault: &Fault, end: Instant, disk: &FaultDisk, file: &File, plan: &Plan) -> Injected {
    let (start_ns, length) = (now_ns(), end.saturating_duration_since(Instant::now()));
    let mut blamed = None;
    match fault {
        Fault::Pause => _ = disk.pause(length),
        // Healing the disk ends it.
        Fault::Hold { .. } => std::mem::forget(disk.hold()),
        Fault::SlowFlush => thread::scope(|scope| {
            disk.flush_time(length);
            let sync = thread::Builder::new().name("checkpointer".into());
            sync.spawn_scoped(scope, || file.sync_data().expect("flush")).expect("start a thread");
            // A flush keeps the time that it began with, so only one is slow.
            thread::sleep(length / 2);
            disk.flush_time(plan.flush_time);
        }),
        Fault::Burst { culprit } => blamed = Some(culprit.to_string()),
    }
    sleep_until(end);
    Injected { span: start_ns..now_ns(), culprit: blamed }
}

fn stop(mut recorder: Recorder, kill: bool) -> Tape {
    if !kill {
        return recorder.stop();
    }
    recorder.signal(Signal::SIGKILL);
    recorder.wait()
}

/// Lets every thread of a scenario end.
struct Ending<'a> {
    disk: &'a FaultDisk,
    done: &'a AtomicBool,
}

impl Drop for Ending<'_> {
    fn drop(&mut self) {
        self.disk.heal();
        self.done.store(true, Ordering::Relaxed);
    }
}
