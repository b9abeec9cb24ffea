//! The clean ways to stop, and the segments on the way.

use iotape_tests::*;
use serde_json::json;

use crate::support::*;

#[test]
fn each_stop_signal_keeps_every_row() {
    needs_root!();
    let disk = ScratchDisk::new(8 * MIB);
    for signal in [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP] {
        let mut recorder = Recorder::start(&["--disk", disk.name()]);
        Fio::new(disk.path(), "randread").ios(100).run();
        recorder.signal(signal);
        let tape = recorder.wait();
        assert!(tape.status.success(), "{}", tape.stderr);
        tape.skips().assert_count(tape.block().len(), 100);
        assert_eq!(
            tape.manifest()["ended"],
            json!({"cause": "signal", "clean": true, "detail": format!("stopped by {signal}")})
        );
    }
}

#[test]
fn under_nohup_a_hangup_is_ignored() {
    needs_root!();
    let disk = ScratchDisk::new(8 * MIB);
    let (_folder, tape) = shared_folder();
    let mut recorder = Child::spawn(&mut script(&format!(
        "exec nohup $record -o {tape} --disk {} -d 2s",
        disk.name()
    )));
    wait_until_armed(&tape);
    recorder.signal(Signal::SIGHUP);
    recorder.wait().success();
    assert_eq!(manifest_in(&tape)["ended"]["cause"], "duration");
}

#[test]
fn segments_close_together_every_five_seconds_until_the_time_is_up() {
    needs_root!();
    let disk = ScratchDisk::new(8 * MIB);
    let args = ["--disk", disk.name(), "--duration", "7s", "--host", "db1", "--label", "build=a=1"];
    let recorder = Recorder::start(&args);
    assert!(
        read_table::<Request>(recorder.path(), "block").is_empty(),
        "every table has a file from the start"
    );
    Fio::new(disk.path(), "randread").ios(100).run();
    wait_until("a segment closes", || manifest_in(recorder.path())["next_segment"] != 1);
    let running = manifest_in(recorder.path());
    assert!((4.9..6.5).contains(&seconds_of(&running)) && running["ended"].is_null(), "{running}");
    assert_eq!(analyzed(recorder.path()).0 + Skips::of(recorder.path()).0, 100);

    let tape = recorder.wait();
    let manifest = tape.manifest();
    assert!((7.0..9.0).contains(&seconds_of(&manifest)), "{manifest}");
    assert_eq!(
        [&manifest["ended"]["cause"], &manifest["host"], &manifest["labels"]["build"]],
        ["duration", "db1", "a=1"]
    );
    for table in manifest["tables"].as_array().unwrap() {
        let files =
            std::fs::read_dir(format!("{}/{}", tape.path(), table.as_str().unwrap())).unwrap();
        assert_eq!(files.count(), 3, "{table}");
    }
    assert!(tape.stderr.contains(&format!("iotape report {}", tape.path())), "{}", tape.stderr);
}

#[test]
fn rows_are_on_the_wall_clock_even_in_a_time_namespace() {
    needs_root!();
    let disk = ScratchDisk::new(8 * MIB);
    let (_folder, tape) = shared_folder();
    let now = || std::time::UNIX_EPOCH.elapsed().unwrap().as_nanos() as i64;
    let before = now();
    run(&mut script(&format!(
        "unshare --time --fork --monotonic 100000 $record -o {tape} --disk {0} -- dd if={0} of=/dev/null iflag=direct count=8",
        disk.path()
    )));
    let rows = read_table::<Request>(&tape, "block");
    Skips::of(&tape).assert_count(rows.len(), 8);
    assert!(rows.iter().all(|row| (before..now()).contains(&row.time_ns)), "{rows:#?}");
}
