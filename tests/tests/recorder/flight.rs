//! The flight recorder: `--keep`, `--stop-on-latency` and `--only-slower`.

use std::fs;

use iotape_tests::*;

use crate::support::*;

#[test]
fn keep_holds_only_the_recent_past_and_that_is_complete() {
    needs_root!();
    let disk = ScratchDisk::new(8 * MIB);
    let recorder = Recorder::start(&["--disk", disk.name(), "--keep", "2s", "--segment", "200ms"]);
    run(&mut read_once(&disk, 1));
    let holder = manifest_in(recorder.path())["next_segment"].as_u64().unwrap() + 1;
    wait_until("it has expired", || {
        manifest_in(recorder.path())["first_segment"].as_u64().unwrap() > holder
    });
    (0..8).for_each(|_| drop(run(&mut read_once(&disk, 2))));
    let tape = recorder.stop();

    let manifest = tape.manifest();
    assert!(
        (2.0..4.0).contains(&seconds_of(&manifest)) && manifest["options"]["duration_ns"].is_null(),
        "{manifest}"
    );
    let kept =
        manifest["next_segment"].as_u64().unwrap() - manifest["first_segment"].as_u64().unwrap();
    assert_eq!(fs::read_dir(format!("{}/block", tape.path())).unwrap().count() as u64, kept);
    let (rows, tasks, skips) = (tape.block(), tape.rows("tasks"), tape.skips());
    skips.assert_rows(rows.iter().map(|row| row.sector), [Some(16); 8]);
    assert!(rows.iter().all(|row| tasks.iter().any(|task| task["pid"] == row.pid.unwrap())));
    assert_eq!(analyzed(tape.path()).1["complete"], true);
}

#[test]
fn a_slow_io_stops_it_a_few_seconds_later_with_the_lead_up_kept() {
    needs_root!();
    let disk = FaultDisk::new(8 * MIB);
    disk.slow_region(40_960..45_056, millis(600));
    let recorder = Recorder::start(&["--disk", disk.name(), "--stop-on-latency", "500ms"]);
    for block in [1, 10, 2] {
        run(&mut read_once(&disk, block));
    }
    let tape = recorder.wait();

    let manifest = tape.manifest();
    assert!(tape.status.success() && manifest["ended"]["cause"] == "latency", "{}", tape.stderr);
    let rows = tape.block();
    let slow = rows.iter().find(|row| row.sector == Some(80)).unwrap();
    let after_ms = (manifest["end_ns"].as_i64().unwrap() - slow.time_ns) / 1_000_000;
    tape.skips().assert_count(rows.len(), 3);
    assert!((3500..7000).contains(&after_ms), "{after_ms} ms after {rows:#?}");
}

#[test]
fn keep_never_deletes_what_fired_the_trigger() {
    needs_root!();
    let disk = FaultDisk::new(8 * MIB);
    disk.service_time(millis(50));
    let options = ["--keep", "1s", "--segment", "200ms", "--stop-on-latency", "40ms"];
    let recorder = Recorder::start(&[&["--disk", disk.name()], &options[..]].concat());
    (0..8).for_each(|_| drop(run(&mut read_once(&disk, 1))));
    let tape = recorder.wait();
    tape.skips().assert_count(tape.block().len(), 8);
}

#[test]
fn an_io_that_never_ends_stops_it_too() {
    needs_root!();
    let disk = FaultDisk::new(8 * MIB);
    let recorder = Recorder::start(&["--disk", disk.name(), "--stop-on-latency", "200ms"]);
    let hold = disk.hold();
    let reader = Child::spawn(&mut read_once(&disk, 1));
    let tape = recorder.wait();
    hold.release();
    reader.wait().success();

    assert_eq!(tape.manifest()["ended"]["cause"], "latency");
    assert_eq!(
        tape.block().iter().map(|row| row.state.as_str()).collect::<Vec<_>>(),
        ["unfinished"]
    );
}

#[test]
fn only_slower_keeps_the_slow_counts_the_rest_and_the_analyzer_says_so() {
    needs_root!();
    let disk = FaultDisk::new(8 * MIB);
    disk.slow_every(100, millis(120));
    let job = Fio::new(disk.path(), "randread").ios(500);
    let (tape, _) = Recorder::around(&disk, &["--only-slower", "100ms"], || drop(job.run()));

    let (rows, Skips(skips)) = (tape.block(), tape.skips());
    assert!(
        (5..10).contains(&(rows.len() as u64 + skips))
            && rows.iter().all(|row| row.total_ns() >= 100 * MS),
        "{rows:#?}"
    );
    assert_eq!(tape.all_requests().len() as u64 + tape.filtered(), 500);
    assert_eq!(analyzed(tape.path()).1["complete"], false);
    let table = iotape(&["latency", tape.path()]).success().stdout;
    assert!(table.replace('\n', " ").contains("kept rows"), "{table}");
}
