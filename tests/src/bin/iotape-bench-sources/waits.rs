//! What the default sources cost programs, since `waits` has no peer to be measured against.

use std::process::Command;

use iotape_tests::bench::{Spread, Verdict, meter};
use iotape_tests::{Disk, GIB, Mount, Postgres, Recorder, ScratchDisk, Subject, number, run};

use crate::trial;

const ROUNDS: usize = 21;
const READS: &str = "50000";

pub fn costs(subject: &Subject) -> Vec<Verdict> {
    let disk = ScratchDisk::new(GIB);
    let cpu_ns = |load: &[&str]| trial::alone(load, subject).cpu_ns;
    let cached = ratio(&disk, || cpu_ns(&["cached", "1000000", subject.path()]));
    let switches = ratio(&disk, || cpu_ns(&["futex", "100000"]));
    let sleep_ns = Spread::of((0..5).map(|_| ns_per_sleep(&disk, subject))).expect("a round");

    let filesystem = Mount::ext4(disk.path());
    let postgres =
        Postgres::start(filesystem.path(), "postgres", 8, &["max_wal_size=400MB"], Command::new);
    let kept = ratio(&disk, || transactions(&postgres));
    let target = ["--with=all", "--target", &postgres.pid().to_string()];
    let kept_with_all = ratio_with(&disk, &target, || transactions(&postgres));
    let verdict = |target, measured, is_met| Verdict { target, measured, is_met: Some(is_met) };
    vec![
        verdict(
            "a cached read costs nothing more, within 2%",
            format!("{cached:.3}"),
            cached.median <= 1.02,
        ),
        verdict(
            "a ping-pong of switches costs at most 10% more",
            format!("{switches:.3}"),
            switches.median <= 1.1,
        ),
        verdict(
            "a recorded sleep takes at most 3,500 ns in the kernel",
            format!("{sleep_ns:.0}"),
            sleep_ns.median <= 3500.0,
        ),
        verdict("pgbench keeps 97% of its transactions", format!("{kept:.3}"), kept.median >= 0.97),
        verdict(
            "and 85% under --target --with all",
            format!("{kept_with_all:.3}"),
            kept_with_all.median >= 0.85,
        ),
    ]
}

/// Each round sets a figure with the default sources on against those just before and after it, with
/// no recorder.
fn ratio(disk: &Disk, measure: impl Fn() -> f64) -> Spread {
    ratio_with(disk, &[], measure)
}

fn ratio_with(disk: &Disk, options: &[&str], measure: impl Fn() -> f64) -> Spread {
    let mut before = measure();
    let round = |_| {
        let recorder = Recorder::start(&[&["--disk", disk.name()], options].concat());
        let recorded = measure();
        recorder.stop();
        let after = measure();
        recorded / std::mem::replace(&mut before, after).midpoint(after)
    };
    Spread::of((0..ROUNDS).map(round)).expect("a round")
}

/// All that `waits` adds to the BPF programs' time, over its rows. So it includes the loop device's
/// own switches and work items, and the cost of the kernel's timing of each run.
fn ns_per_sleep(disk: &Disk, subject: &Subject) -> f64 {
    let _statistics = meter::time_bpf_programs();
    let [with, without] = ["system", "system,waits"].map(|off| {
        let recorder =
            Recorder::start(&["--disk", disk.name(), "--min-wait", "1ns", "--without", off]);
        trial::alone(&["reads", READS, disk.path()], subject);
        recorder.stop().manifest()
    });
    let bpf_ns = [&with, &without].map(|manifest| number(&manifest["recorder"]["bpf_ns"]));
    (bpf_ns[0] - bpf_ns[1]) / number(&with["rows"]["waits"])
}

fn transactions(postgres: &Postgres) -> f64 {
    let report = run(postgres.client("pgbench").args(["-n", "-c", "4", "-T", "2"]));
    let rate = report.lines().find_map(|line| line.strip_prefix("tps = ")?.split(' ').next());
    rate.and_then(|rate| rate.parse().ok()).expect("pgbench gives its rate")
}
