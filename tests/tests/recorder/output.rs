//! What the recorder will and will not write over, and whose the result is.

use std::fs;
use std::os::unix::fs::{MetadataExt, lchown, symlink};
use std::process::Command;

use iotape_tests::*;

use crate::support::*;

fn record_into(tape: &str, disk: &Disk, options: &[&str]) -> Finished {
    finish(recorder(&["-o", tape, "--disk", disk.name(), "--duration", "10ms"]).args(options))
}

#[test]
fn a_recording_is_replaced_only_with_force() {
    needs_root!();
    let disk = ScratchDisk::new(8 * MIB);
    let (_folder, tape) = shared_folder();
    record_into(&tape, &disk, &["--host", "first"]).success();
    assert_refused(&record_into(&tape, &disk, &["--host", "second"]), 2, &[&tape, "--force"]);
    assert_eq!(manifest_in(&tape)["host"], "first");

    fs::copy(format!("{tape}/block/000001.parquet"), format!("{tape}/block/000007.parquet"))
        .unwrap();
    record_into(&tape, &disk, &["--host", "third", "--force"]).success();
    assert_eq!(manifest_in(&tape)["host"], "third");
    assert!(!fs::exists(format!("{tape}/block/000007.parquet")).unwrap());
}

#[test]
fn force_deletes_nothing_but_a_finished_recording() {
    needs_root!();
    let disk = ScratchDisk::new(8 * MIB);
    let (folder, tape) = shared_folder();
    record_into(&tape, &disk, &[]).success();
    let notes = format!("{tape}/notes.txt");
    fs::write(&notes, "mine").unwrap();
    assert_refused(&record_into(&tape, &disk, &["--force"]), 2, &["notes.txt"]);
    for other in [folder.path().to_str().unwrap(), &notes] {
        assert_refused(&record_into(other, &disk, &["--force"]), 2, &["not a recording"]);
    }
    assert_eq!(
        (fs::read_to_string(notes).unwrap().as_str(), analyzed(&tape).1["complete"].as_bool()),
        ("mine", Some(true))
    );

    let running = Recorder::start(&["--disk", disk.name()]);
    assert_refused(&record_into(running.path(), &disk, &["--force"]), 2, &["another recorder"]);
}

#[test]
fn a_link_that_someone_else_planted_is_never_followed() {
    needs_root!();
    let disk = ScratchDisk::new(8 * MIB);
    let ((folder, _), precious) = (shared_folder(), tempfile::tempdir().unwrap());
    let link = format!("{}/link", folder.path().display());
    symlink(precious.path(), &link).unwrap();
    lchown(&link, Some(NOBODY), None).unwrap();
    for path in [link.clone(), format!("{link}/"), format!("{link}/x.tape")] {
        assert_refused(&record_into(&path, &disk, &["--force"]), 2, &["symbolic link"]);
    }
    assert_eq!(fs::read_dir(precious.path()).unwrap().count(), 0);

    lchown(&link, Some(0), None).unwrap();
    record_into(&format!("{link}/x.tape"), &disk, &[]).success();
    assert!(precious.path().join("x.tape/manifest.json").exists());
}

#[test]
fn a_link_planted_inside_a_running_recording_is_not_written_through() {
    needs_root!();
    let disk = ScratchDisk::new(8 * MIB);
    let precious = tempfile::NamedTempFile::new().unwrap();
    let mut recorder = Recorder::start(&["--disk", disk.name()]);
    symlink(precious.path(), format!("{}/block/000001.parquet.part", recorder.path())).unwrap();
    recorder.signal(Signal::SIGINT);
    assert_eq!(recorder.wait().status.code(), Some(2));
    assert_eq!(precious.as_file().metadata().unwrap().len(), 0);
}

#[test]
fn a_recording_is_private_to_the_user_who_called_sudo() {
    needs_root!();
    let disk = ScratchDisk::new(8 * MIB);
    let (_folder, tape) = shared_folder();
    let mut command = recorder(&["-o", &tape, "--disk", disk.name(), "--duration", "10ms"]);
    run(command.env("SUDO_UID", "1234").env("SUDO_GID", "5678"));
    let paths = run(Command::new("find").arg(&tape));
    assert!(paths.lines().count() > 10);
    for path in paths.lines() {
        let file = fs::metadata(path).unwrap();
        assert_eq!((file.uid(), file.gid(), file.mode() & 0o077), (1234, 5678, 0), "{path}");
    }
}

#[test]
fn writing_to_a_recorded_disk_gets_a_note_and_the_report_marks_that_io() {
    needs_root!();
    let disk = ScratchDisk::new(64 * MIB);
    let filesystem = Mount::ext4(disk.path());
    let tape = format!("{}/x.tape", filesystem.path().display());
    let ended = finish(&mut recorder(&[
        "-o",
        &tape,
        "--disk",
        disk.name(),
        "-d",
        "1s",
        "--segment",
        "200ms",
    ]))
    .success();
    assert!(
        ended.stderr.contains(&format!("note: writing to {}", disk.name())),
        "{}",
        ended.stderr
    );

    let own = &manifest_in(&tape)["recorder"];
    assert_eq!(own["output_disks"][0], disk.name());
    assert!(
        read_table::<Request>(&tape, "block")
            .iter()
            .any(|row| row.op == "write" && row.pid.is_some_and(|pid| own["pid"] == pid))
    );
    let report = iotape(&["report", &tape]).success().stdout;
    assert!(report.contains("recorder"), "{report}");
}

#[test]
fn force_spares_a_folder_that_only_looks_like_a_recording() {
    let (_folder, mine) = shared_folder();
    let files = ["block", "loss"].map(|table| format!("{mine}/{table}/000001.parquet"));
    for file in &files {
        fs::create_dir_all(file.rsplit_once('/').unwrap().0).unwrap();
        duckdb(&format!("copy (select 1 as time_ns) to '{file}'"));
    }
    let capture = checkout().join("fixtures/captures/merges");
    for manifest in
        [None, Some(r#"{"format_version": 1, "tables": ["block", "loss"], "next_segment": 2}"#)]
    {
        manifest.inspect(|json| fs::write(format!("{mine}/manifest.json"), json).unwrap());
        let recorded =
            finish(&mut recorder(&["-o", &mine, "--force", "--without=block", "-d", "10ms"]));
        let imported = iotape(&["import", capture.to_str().unwrap(), "-o", &mine, "--force"]);
        for ended in [recorded, imported] {
            assert_refused(&ended, 2, &["not a recording"]);
        }
        assert!(files.iter().all(|file| fs::exists(file).unwrap()));
    }
}

#[test]
fn force_replaces_a_recording_that_has_lost_its_manifest() {
    let (_folder, tape) = shared_folder();
    for _ in 0..2 {
        run(&mut recorder(&["-o", &tape, "--force", "--without=block", "--", "true"]));
        fs::remove_file(format!("{tape}/manifest.json")).unwrap();
    }
}
