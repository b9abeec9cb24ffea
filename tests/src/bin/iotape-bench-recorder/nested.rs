//! Completions that interrupt each other, which needs two disks with interrupts, and so a guest.

use std::env;

use iotape_tests::bench::Verdict;
use iotape_tests::{Child, Disk, Recorder, guest};

use crate::load;

pub const IN_GUEST: &str = "nested-here";
const IOS_PER_CPU: u64 = 30_000;

pub fn in_guest() -> Verdict {
    let program = env::current_exe().expect("find this program");
    let ended = Child::spawn(guest::for_benchmark().arg(program).arg(IN_GUEST)).wait();
    Verdict {
        target: "with two busy disks, rows equal the kernel's count",
        measured: ended.stdout.trim().to_owned() + ended.stderr.lines().last().unwrap_or_default(),
        is_met: Some(ended.status.success()),
    }
}

/// Returns whether every request has its row.
pub fn here() -> bool {
    guest::modprobe(&["null_blk", "gb=1", "irqmode=1", "submit_queues=1"]);
    let disks = [guest::nvme(), Disk::named("nullb0")];
    let before = disks.each_ref().map(|disk| disk.set("nomerges", 2).wait_until_quiet());
    let recorder = Recorder::start(&[
        "--disk",
        disks[0].name(),
        "--disk",
        disks[1].name(),
        "--duration",
        "1h",
    ]);
    let on_both_cpus = |disk| {
        load(disk).set("numjobs", 2).set("cpus_allowed", "0,1").set("cpus_allowed_policy", "split")
    };
    let jobs = disks.each_ref().map(|disk| on_both_cpus(disk).ios(IOS_PER_CPU).spawn());
    jobs.into_iter().for_each(|job| drop(job.wait()));
    let tape = recorder.stop();
    let requests: u64 =
        disks.iter().zip(before).map(|(disk, it)| (disk.stats() - it).requests()).sum();
    let manifest = tape.manifest();
    let (rows, block) = (&manifest["rows"]["block"], &manifest["sources"]["block"]);
    println!(
        "{rows} of {requests}, with {} runs skipped and {} rows without their ends",
        block["diagnostics"]["skipped_probe_runs"],
        tape.ends_unseen()
    );
    *rows == requests
}
