//! The recorder never fills a disk, and says so when one is full.

use std::process::Command;

use iotape_tests::*;
use nix::sys::statvfs::statvfs;

use crate::support::*;

/// Records an endless load onto a small filesystem.
fn record_onto(filesystem: &Mount, options: &[&str]) -> (Finished, String) {
    let disk = ScratchDisk::new(GIB);
    let _load = endless_load(&disk);
    let tape = format!("{}/x.tape", filesystem.path().display());
    (
        finish(recorder(&["-o", &tape, "--disk", disk.name(), "--segment", "300ms"]).args(options)),
        tape,
    )
}

#[test]
fn max_size_stops_it_cleanly_below_the_limit() {
    needs_root!();
    let filesystem = Mount::tmpfs(64 * MIB);
    let (ended, tape) = record_onto(&filesystem, &["--max-size", "2MiB"]);
    ended.success();
    assert!((MIB / 2..=2 * MIB).contains(&bytes_in(&tape)), "{} bytes", bytes_in(&tape));
    let ending = &manifest_in(&tape)["ended"];
    assert!(ending["cause"] == "max-size" && ending["clean"] == true, "{ending}");
}

#[test]
fn rows_that_would_pass_max_size_are_counted() {
    needs_root!();
    let disk = ScratchDisk::new(GIB);
    disk.set("nomerges", 2);
    let mut recorder =
        Recorder::start(&["--disk", disk.name(), "--max-size", "256KiB", "--buffer", "64MiB"]);
    recorder.signal(Signal::SIGSTOP);
    Fio::new(disk.path(), "randread").depth(32).ios(200_000).run();
    let tape = recorder.stop();
    let (rows, recording) = analyzed(tape.path());
    assert_eq!(rows + recording["lost"].as_u64().unwrap(), 200_000);
    assert!(tape.stderr.contains("lost to no-space: allow more"), "{}", tape.stderr);
    assert!(bytes_in(tape.path()) <= 256 * KIB, "{} bytes", bytes_in(tape.path()));
}

#[test]
fn the_free_space_floor_stops_it_cleanly() {
    needs_root!();
    let filesystem = Mount::tmpfs(4 * MIB);
    let (ended, tape) = record_onto(&filesystem, &["--min-free", "2MiB"]);
    ended.success();
    let space = statvfs(filesystem.path()).unwrap();
    assert!(space.blocks_available() * space.fragment_size() >= 2 * MIB);
    assert_eq!(manifest_in(&tape)["ended"]["cause"], "free-space");
    assert!(analyzed(&tape).0 > 0);

    assert_refused(
        &record_onto(&filesystem, &["--min-free", "4MiB", "--force"]).0,
        2,
        &["--min-free"],
    );
    assert!(analyzed(&tape).0 > 0, "a refusal keeps what --force would have replaced");
}

#[test]
fn a_full_disk_is_an_error_and_what_was_written_is_readable() {
    needs_root!();
    let filesystem = Mount::tmpfs(2 * MIB);
    let (ended, tape) = record_onto(&filesystem, &["--min-free", "0"]);
    assert_refused(&ended, 2, &[&tape, "No space left"]);
    let (rows, recording) = analyzed(&tape);
    assert!(rows > 0 && recording["complete"] == false, "{recording}");
    assert!(!run(Command::new("find").arg(&tape)).contains(".part"));
    let done =
        duckdb(&format!("select count(*) as n from '{tape}/block/*.parquet' where state = 'done'"));
    assert_eq!(done[0]["n"], rows);
}

#[test]
fn any_other_write_error_is_stored_in_the_manifest() {
    needs_root!();
    let disk = ScratchDisk::new(GIB);
    let _load = endless_load(&disk);
    let (_folder, tape) = shared_folder();
    let ended = finish(&mut script(&format!(
        "ulimit -f 16; $record -o {tape} --disk {} --segment 1s",
        disk.name()
    )));
    assert_refused(&ended, 2, &["block/0000", "File too large"]);
    let ending = &manifest_in(&tape)["ended"];
    assert!(ending["cause"] == "error" && ending["clean"] == false, "{ending}");
}
