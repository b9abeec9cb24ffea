//! Measures the recorder beside its peers, and holds it against its targets.
//! docs/performance.md has the figures.
//!
//! In each round, every tracer takes a turn at a million reads, with merging off. The kernel's BPF
//! statistics add a little to each probe, and leave out the call into it. A tracer's own CPU time
//! runs from the start of the load to its exit. perf records five block tracepoints.
//!
//! For the drain, 3 million real events fill enlarged rings while the recorder is paused, and it is
//! then timed until the manifest is final. The churn is a new process, cgroup and file some 75
//! times a second, with segments of 100 ms.

mod blktrace;
mod cost;
mod encoder;
mod floor;
mod footprint;
mod nested;
mod soak;
mod tracer;

use std::process::ExitCode;

use cost::Load;
use iotape_tests::bench::conclude;
use iotape_tests::{Disk, Fio, GIB, ScratchDisk, is_root};

const ROUNDS: usize = 7;
/// A round's ratio to biolatency varies by a quarter, far more than the targets' margins.
const CLOSE_ROUNDS: usize = 21;

const PARTS: [&str; 9] =
    ["cost", "loads", "drain", "encoder", "arming", "memory", "soak", "nested", "blktrace"];

/// 4 KiB random reads at depth 32: the fastest load that a loop device takes.
pub fn load(disk: &Disk) -> Fio {
    Fio::new(disk.path(), "randread").depth(32).set("norandommap", 1).set("randrepeat", 0)
}

fn main() -> ExitCode {
    let asked: Vec<String> = std::env::args().skip(1).collect();
    let parts = if asked.is_empty() { PARTS.map(String::from).to_vec() } else { asked };
    if parts == [nested::IN_GUEST] {
        return ExitCode::from(u8::from(!nested::here()));
    }
    if parts == [floor::HOLD] {
        floor::hold();
    }
    if parts == [blktrace::IN_GUEST] {
        blktrace::compare_here();
        return ExitCode::SUCCESS;
    }
    if !is_root() || !parts.iter().all(|part| part == "cheap" || PARTS.contains(&part.as_str())) {
        eprintln!(
            "usage: iotape-bench-recorder [cheap] [{}]\nIt needs root. `cheap` is `cost` against biolatency alone, in more rounds.",
            PARTS.join("] [")
        );
        return ExitCode::from(2);
    }

    let disk = ScratchDisk::new(GIB);
    // With merging off, a row is one of fio's I/Os.
    disk.set("nomerges", 2);
    Fio::new(disk.path(), "write").block_size(1 << 20).run();
    let mut verdicts = Vec::new();
    for part in parts {
        match part.as_str() {
            "cost" => verdicts.extend(cost::compare(&disk, Load::DeepReads, tracer::ALL, ROUNDS)),
            "cheap" => {
                verdicts.extend(cost::compare(&disk, Load::DeepReads, tracer::CHEAP, CLOSE_ROUNDS))
            }
            "loads" => {
                for load in [Load::SyncedWrites, Load::ManyThreads] {
                    cost::compare(&disk, load, tracer::CHEAP, ROUNDS);
                }
            }
            "drain" => verdicts.extend(footprint::drain_rates(&disk)),
            "nested" => verdicts.push(nested::in_guest()),
            "soak" => verdicts.push(soak::soak()),
            "encoder" => verdicts.push(encoder::compare(&disk)),
            "arming" => verdicts.push(footprint::arming_time(&disk)),
            "memory" => verdicts.extend(footprint::ten_minutes(&disk)),
            _ => blktrace::compare_in_guest(),
        }
    }

    conclude(&verdicts)
}
