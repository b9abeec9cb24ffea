//! Recording every disk, including those that come and go meanwhile.

use iotape_tests::*;

use crate::support::*;

#[test]
#[ignore = "needs a guest"]
fn disks_that_appear_and_vanish_are_recorded_under_their_own_names() {
    let mut recorder = Recorder::start(&[]);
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
