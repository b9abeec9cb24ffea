//! Recording every disk while the host changes: disks come and go, and the clock is set.

use iotape_tests::*;

use crate::support::*;

#[test]
#[ignore = "needs a guest"]
fn disks_that_appear_and_vanish_are_recorded_under_their_own_names() {
    let mut recorder = Recorder::start(&["--keep", "1h", "--save-on-latency", "1h"]);
    let staying = ModuleDisk::null(&[]);
    Direct::open(staying.path(), 0).read(MIB).unwrap();
    // This one is gone before the recorder can look at it.
    recorder.signal(Signal::SIGSTOP);
    let passing = ModuleDisk::scsi(&[]);
    Direct::open(passing.path(), 0).read(2 * MIB).unwrap();
    drop(passing);
    let tape = recorder.stop();

    let rows = tape.block();
    let own = rows.iter().filter(|row| row.pid == Some(std::process::id()));
    let mut own: Vec<_> =
        own.map(|row| (row.disk.as_str(), row.sector.unwrap(), row.leaf)).collect();
    own.sort_unstable();
    assert_eq!(own, [("nullb0", 2048, true), ("sda", 4096, true)]);
    assert_matches_diskstats(&tape, staying.name(), staying.stats());
    assert!(tape.disk("sda")["reconciliation"].is_null());
    assert_eq!(tape.disk(guest::nvme().name())["model"], "QEMU NVMe Ctrl");
}

#[test]
#[ignore = "needs a guest"]
fn a_chosen_disk_is_still_recorded_after_it_comes_back() {
    let disk = ModuleDisk::null(&[]);
    let recorder = Recorder::start(&["--disk", disk.name()]);
    Direct::open(disk.path(), 0).read(MIB).unwrap();
    drop(disk);
    let disk = ModuleDisk::null(&[]);
    Direct::open(disk.path(), 0).read(2 * MIB).unwrap();
    Direct::open(guest::nvme().path(), 0).read(3 * MIB).unwrap();
    let tape = recorder.stop();

    let mut rows: Vec<_> =
        tape.block().into_iter().filter(|row| row.pid == Some(std::process::id())).collect();
    rows.sort_by_key(|row| row.time_ns);
    assert_eq!(rows.iter().map(|row| row.sector.unwrap()).collect::<Vec<_>>(), [2048, 4096]);
    // Its counters began again, so they can confirm nothing.
    assert!(tape.disk(disk.name())["reconciliation"].is_null());
}

#[test]
#[ignore = "needs a guest"]
fn a_flight_recorder_begins_anew_when_the_clock_is_set_and_keeps_its_past() {
    let disk = ModuleDisk::null(&[]);
    let recorder = Recorder::start(&["--keep", "10m", "--save-on-latency", "1m"]);
    let folder = std::path::Path::new(recorder.path()).with_file_name("");
    let read = |file: &str| sh(&format!("cat {}/{file}/manifest.json || true", folder.display()));
    let probes = || sh(&format!("ls -l /proc/{}/fd | grep -c bpf", recorder.pid()));
    let (first, probes_before) = (read("x.tape"), probes());
    let id = first.lines().find(|line| line.contains("\"id\"")).unwrap();
    Direct::open(disk.path(), 0).read(MIB).unwrap();
    sh("date -s '+1 hour'");
    wait_until("it has begun anew", || {
        Some(read("x.tape")).is_some_and(|it| !it.is_empty() && !it.contains(id))
    });
    let now_ns: i64 = sh("date +%s%N").trim().parse().unwrap();
    Direct::open(disk.path(), 0).read(2 * MIB).unwrap();
    assert_eq!(probes(), probes_before);
    let tape = recorder.stop();
    sh("date -s '-1 hour'");

    let save = sh(&format!("echo {}/x.restart-0001-*.tape", folder.display()));
    let [before, after] =
        [save.trim(), tape.path()].map(|it| on_disk(&read_table(it, "block"), disk.name()));
    assert!(before.len() == 1 && before[0].time_ns < now_ns - 3_000_000 * MS as i64, "{before:#?}");
    assert!(
        after.len() == 1 && (0..60_000 * MS as i64).contains(&(after[0].time_ns - now_ns)),
        "{after:#?}"
    );
}
