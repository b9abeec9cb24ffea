//! The recorder alone: how fast it drains, how soon it is armed, and how much memory it holds.

use std::fs;
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use iotape_tests::bench::{Spread, Verdict, meter};
use iotape_tests::{Disk, MIB, Recorder, Signal, millis, run, wait_until};

use crate::load;

const MINUTE: Duration = Duration::from_secs(60);

pub fn drain_rates(disk: &Disk) -> [Verdict; 2] {
    let cpus = thread::available_parallelism().map_or(1, usize::from).min(8);
    let [one, all] = [1, cpus].map(|cores| {
        Spread::of((0..3).map(|_| drain_rate(disk, cpus, cores))).expect("there was a round")
    });
    [
        Verdict {
            target: "drain, encode and write 3 million rows/s on one core",
            measured: format!("{one:.1} million"),
            is_met: Some(one.median >= 3.0),
        },
        Verdict {
            target: "each further core adds at least half as much",
            measured: format!("{all:.1} million on {cpus}"),
            is_met: Some(all.median >= one.median * (cpus + 1) as f64 / 2.0),
        },
    ]
}

/// Fills the rings of `cpus` with real events while the recorder is paused, then lets it go on
/// `cores`. Gives millions of rows a second.
fn drain_rate(disk: &Disk, cpus: usize, cores: usize) -> f64 {
    const ROWS_PER_CPU: u64 = 1_500_000;
    // Any one CPU may complete them all, so each has a ring of 256 MiB. It is at most 2 GiB in all.
    let buffer = format!("{}MiB", 256 * cpus);
    let mut recorder = Recorder::start(&[
        "--disk",
        disk.name(),
        "--without",
        "system,waits",
        "--buffer",
        &buffer,
        "--backlog",
        "1GiB",
        "--duration",
        "10m",
    ]);
    let (allowed, pid) = (format!("0-{}", cores - 1), recorder.pid().to_string());
    run(Command::new("taskset").args(["--all-tasks", "--cpu-list", "--pid", &allowed, &pid]));
    recorder.signal(Signal::SIGSTOP);
    (0..cpus).for_each(|cpu| drop(load(disk).set("cpus_allowed", cpu).ios(ROWS_PER_CPU).run()));
    let manifest = format!("{}/manifest.json", recorder.path());
    let resumed = Instant::now();
    recorder.signal(Signal::SIGINT);
    recorder.signal(Signal::SIGCONT);
    wait_until("the last segment is written", || {
        fs::read_to_string(&manifest).is_ok_and(|text| text.contains("\"clean\""))
    });
    let seconds = resumed.elapsed().as_secs_f64();
    (ROWS_PER_CPU * cpus as u64 - recorder.wait().lost()) as f64 / seconds / 1e6
}

pub fn arming_time(disk: &Disk) -> Verdict {
    let times = (0..9).map(|_| {
        let launched = Instant::now();
        let recorder = Recorder::start(&["--disk", disk.name()]);
        let seconds = launched.elapsed().as_secs_f64();
        recorder.stop();
        seconds
    });
    let time = Spread::of(times).expect("there was a round");
    Verdict {
        target: "armed in under 0.5 s",
        measured: format!("{time:.3} s"),
        is_met: Some(time.median < 0.5),
    }
}

/// The peak of memory in the first minute and in the tenth, and the rows, under the full load.
pub fn ten_minutes(disk: &Disk) -> [Verdict; 2] {
    let before = disk.wait_until_quiet();
    eprintln!("watching memory for ten minutes");
    let recorder = Recorder::start(&["--disk", disk.name(), "--duration", "1h"]);
    let fio = load(disk).runtime(11 * MINUTE).spawn();
    let peak_in_a_minute = |_| {
        let (began, mut peak) = (Instant::now(), 0);
        while began.elapsed() < MINUTE {
            peak = peak.max(meter::memory_bytes(recorder.pid()));
            thread::sleep(millis(100));
        }
        peak as f64 / MIB as f64
    };
    let peaks: [f64; 10] = std::array::from_fn(peak_in_a_minute);
    drop(fio);
    let requests = (disk.wait_until_quiet() - before).requests();
    let tape = recorder.stop();
    let (first, tenth, most) = (peaks[0], peaks[9], peaks.into_iter().fold(0.0, f64::max));
    let rows = &tape.manifest()["rows"]["block"];
    [
        Verdict {
            target: "at most 128 MiB, flat from 1 to 10 minutes",
            measured: format!("{first:.0} MiB, then {tenth:.0}, peak {most:.0}"),
            is_met: Some(most <= 128.0 && tenth <= first * 1.15),
        },
        Verdict {
            target: "in those minutes, rows equal the kernel's count",
            measured: format!("{rows} of {requests}, {} without their ends", tape.ends_unseen()),
            is_met: Some(*rows == requests),
        },
    ]
}
