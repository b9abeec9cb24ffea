//! What each seed stands for: a disk, a background load, and the faults to inject.

use std::ops::Range;
use std::time::Duration;

use fastrand::Rng;

use super::load::{Action, DISK_BYTES, Task};
use crate::{KIB, MIB, millis};

/// A seed's remainder by `KINDS` picks one of these, and beyond them a steady load.
pub const CAUSES: [&str; 6] =
    ["hung", "flush", "heavy-writer", "slow-region", "device-pause", "queue"];
pub const KINDS: u64 = 8;
const STEADY: [&str; 4] =
    ["steady, saturated", "steady, mixed sizes", "steady, fsync", "steady, light"];

const LENGTH: Duration = millis(2200);

pub struct Plan {
    /// A cause, or the name of a steady load.
    pub name: &'static str,
    pub scheduler: &'static str,
    pub service_time: Duration,
    pub time_per_mib: Duration,
    pub flush_time: Duration,
    pub tasks: Vec<Task>,
    /// In order of time.
    pub faults: Vec<(Range<Duration>, Fault)>,
    /// Its bytes, and its delay.
    pub slow_region: Option<(Range<u64>, Duration)>,
}

pub enum Fault {
    Pause,
    /// It lasts until the recorder has stopped, or has been killed.
    Hold {
        kill: bool,
    },
    SlowFlush,
    /// One of the tasks is the fault.
    Burst {
        culprit: &'static str,
    },
}

fn task(comm: &'static str, action: Action, bytes: u64, threads: u32, rate: Option<u32>) -> Task {
    Task { comm, action, bytes, threads, rate, during: Duration::ZERO..LENGTH }
}

impl Plan {
    pub fn new(seed: u64) -> Self {
        let rng = &mut Rng::with_seed(seed);
        let kind = (seed % KINDS) as usize;
        let steady = || STEADY[(seed / KINDS % 2) as usize * 2 + kind - CAUSES.len()];
        let mut plan = Self::calm(CAUSES.get(kind).copied().unwrap_or_else(steady), rng);
        if seed / KINDS % 3 == 2 {
            let reader = &mut plan.tasks[0];
            (reader.threads, reader.rate) = (reader.threads.min(4), None);
        }
        match plan.name {
            "hung" => plan.hang(rng),
            "flush" => plan.faults.extend(windows(rng).map(|when| (when, Fault::SlowFlush))),
            "heavy-writer" => plan.write_heavily(rng),
            "slow-region" => plan.slow_a_region(rng),
            "device-pause" => plan.faults.extend(windows(rng).map(|when| (when, Fault::Pause))),
            "queue" => plan.flood(rng),
            "steady, saturated" => {
                plan.tasks.push(task("scanner", Action::Read, 4 * KIB, rng.u32(150..300), None));
            }
            "steady, mixed sizes" => {
                let action = if rng.bool() { Action::Read } else { Action::Write };
                plan.tasks.push(task("bulk", action, MIB, 1, Some(rng.u32(5..20))));
            }
            "steady, fsync" => {
                plan.flush_time = millis(rng.u64(5..25));
                plan.tasks.push(task("database", Action::WriteAndSync, 8 * KIB, 2, Some(15)));
            }
            _ => {}
        }
        plan
    }

    /// Small reads at a depth from 1 to 16, and in half of the plans a log writer.
    fn calm(name: &'static str, rng: &mut Rng) -> Self {
        let (threads, rate) = (1 << rng.u32(..=4), rng.u32(150..700));
        let mut tasks = vec![task("reader", Action::Read, 4 * KIB, threads, Some(rate))];
        if rng.bool() {
            tasks.push(task("log-writer", Action::WriteAndSync, 16 * KIB, 1, Some(rng.u32(5..30))));
        }
        Self {
            name,
            scheduler: if rng.bool() { "none" } else { "mq-deadline" },
            service_time: Duration::from_micros(rng.u64(100..600)),
            time_per_mib: millis(rng.u64(5..20)),
            flush_time: Duration::from_micros(rng.u64(500..2000)),
            tasks,
            faults: Vec::new(),
            slow_region: None,
        }
    }

    fn hang(&mut self, rng: &mut Rng) {
        let (start, kill) = (millis(rng.u64(400..800)), rng.u32(..3) == 0);
        // Only a request that has been out for a second survives a kill.
        let length = millis(if kill { 1500 } else { rng.u64(400..1400) });
        self.faults.push((start..start + length, Fault::Hold { kill }));
    }

    fn write_heavily(&mut self, rng: &mut Rng) {
        let burst = match rng.u32(..4) {
            0 => task("trimmer", Action::Discard, 4 * MIB, 1, None),
            _ => task("backup", Action::Write, (256 * KIB) << rng.u32(..3), rng.u32(8..=16), None),
        };
        windows(rng).for_each(|when| self.burst(burst.clone(), when));
    }

    /// The region is sized so that about 8 to 16 reads meet it.
    fn slow_a_region(&mut self, rng: &mut Rng) {
        let flat_out = 1_000_000 / (self.service_time.as_micros() as u64 + 150);
        let reads = self.tasks[0].rate.map_or(flat_out, u64::from) * 3 / 2;
        let bytes = DISK_BYTES * rng.u64(8..=16) / reads;
        let start = rng.u64(..DISK_BYTES - bytes);
        self.slow_region = Some((start..start + bytes, millis(rng.u64(20..80))));
    }

    /// The disk takes 128 requests.
    fn flood(&mut self, rng: &mut Rng) {
        let burst = task("scanner", Action::Read, 4 * KIB, rng.u32(220..400), None);
        windows(rng).for_each(|when| self.burst(burst.clone(), when));
    }

    fn burst(&mut self, task: Task, during: Range<Duration>) {
        self.faults.push((during.clone(), Fault::Burst { culprit: task.comm }));
        self.tasks.push(Task { during, ..task });
    }
}

/// One or two, of 120 to 400 ms.
fn windows(rng: &mut Rng) -> std::vec::IntoIter<Range<Duration>> {
    let mut windows = Vec::from_iter([300..500, 1500..1700].map(|starts| {
        let start = millis(rng.u64(starts));
        start..start + millis(rng.u64(120..400))
    }));
    if rng.bool() {
        windows.remove(rng.usize(..2));
    }
    windows.into_iter()
}
