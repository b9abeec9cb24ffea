//! The flight recorder that goes on: `--save-on-latency`, SIGUSR1, and their saves.

use std::fs;
use std::path::Path;
use std::process::Command;

use iotape_tests::*;

use crate::support::*;

fn start(tape: &str, disk: &Disk, options: &str) -> Child {
    let options = format!("-o {tape} --disk {} --segment 200ms {options}", disk.name());
    let started_before = Path::new(tape).exists().then(|| manifest_in(tape)["id"].take());
    let child = Child::spawn(&mut script(&format!("exec $record {options}")));
    wait_until("the recorder is ready", || {
        let id = started_before.as_ref().and_then(|id| id.as_str()).unwrap_or("no id");
        fs::read_to_string(format!("{tape}/manifest.json")).is_ok_and(|it| !it.contains(id))
    });
    child
}

fn stop(mut recorder: Child) -> String {
    recorder.signal(Signal::SIGINT);
    recorder.wait().success().stderr
}

fn saves_of(tape: &str) -> Vec<String> {
    named_like("/x.save-", tape)
}

/// The folders beside a recording, oldest first.
fn named_like(part: &str, tape: &str) -> Vec<String> {
    let beside = fs::read_dir(Path::new(tape).parent().unwrap()).unwrap();
    let paths = beside.map(|entry| entry.unwrap().path().display().to_string());
    let mut saves = Vec::from_iter(paths.filter(|path| path.contains(part)));
    saves.sort();
    saves
}

fn wait_for_saves(recorder: &Child, count: usize) {
    wait_until("it has saved", || recorder.stderr().matches(": saved ").count() >= count);
}

fn sectors_in(tape: &str) -> Vec<u64> {
    let mut rows = read_table::<Request>(tape, "block");
    rows.sort_by_key(|row| row.time_ns);
    rows.iter().filter_map(|row| row.sector).collect()
}

#[test]
fn each_incident_is_saved_once_with_its_lead_up_aftermath_sentence_and_hook() {
    needs_root!();
    let (disk, (folder, tape)) = (FaultDisk::new(8 * MIB), shared_folder());
    let hooked = folder.path().join("hooked");
    let options = format!(
        "--keep 2s --save-on-latency 500ms --on-save 'echo $IOTAPE_SAVE >> {}'",
        hooked.display()
    );
    let recorder = start(&tape, &disk, &options);
    disk.slow_region(40_960..45_056, millis(600));
    for block in [1, 10, 10, 2] {
        run(&mut read_once(&disk, block));
    }
    wait_for_saves(&recorder, 1);
    wait_until("the incident has expired", || manifest_in(&tape)["rows"]["block"] == 0);
    // The stop cuts this one's aftermath short.
    for block in [3, 10] {
        run(&mut read_once(&disk, block));
    }
    let said = stop(recorder);

    let saves = saves_of(&tape);
    assert_eq!(
        Vec::from_iter(saves.iter().map(|it| sectors_in(it))),
        [vec![8, 80, 80, 16], vec![24, 80]]
    );
    assert_eq!(fs::read_to_string(hooked).unwrap(), saves.join("\n") + "\n");
    assert_eq!(manifest_in(&saves[0])["ended"]["cause"], "saved");
    assert!(seconds_of(&manifest_in(&saves[0])) > 6.0);
    let report = iotape_json(&["report", &saves[0]]);
    assert!(report["verdict"] == "degraded" && report["recording"]["complete"] == true, "{report}");
    assert!(said.contains(report["summary"].as_str().unwrap()), "{said}");
}

#[test]
fn a_wait_that_has_yet_to_end_is_an_incident_and_its_save_shows_it() {
    needs_root!();
    let (disk, (_folder, tape)) = (ScratchDisk::new(64 * MIB), shared_folder());
    let filesystem = Mount::ext4(disk.path());
    let file = filesystem.path().join("log");
    fs::write(&file, "").unwrap();
    let frozen = filesystem.freeze();
    let mut recorder = start(&tape, &disk, "--keep 1m --save-on-latency 500ms");
    let writer = Child::spawn(&mut script(&format!("echo entry >> {}", file.display())));
    wait_until("the wait is noted", || manifest_in(&tape)["rows"]["waiting"].as_u64() > Some(1));
    recorder.signal(Signal::SIGUSR1);
    wait_for_saves(&recorder, 1);
    let said = stop(recorder);
    drop(frozen);
    writer.wait().success();

    let saves = saves_of(&tape);
    assert!(saves.len() == 2 && said.contains("a wait took 500ms or more"), "{said}");
    for save in saves {
        let summary = iotape_json(&["report", &save])["summary"].to_string();
        assert!(summary.contains("was still frozen") && summary.contains("at least"), "{summary}");
    }
}

#[test]
fn the_oldest_saves_go_and_leave_only_the_files_that_others_put_in_them() {
    needs_root!();
    let disk = ScratchDisk::new(8 * MIB);
    for (limit, expected) in
        [("--max-saves 2", &["0003", "0004"][..]), ("--max-saves-size 1k", &["0004"])]
    {
        let (folder, tape) = shared_folder();
        let mut recorder = start(&tape, &disk, limit);
        for count in 1..=4 {
            recorder.signal(Signal::SIGUSR1);
            wait_for_saves(&recorder, count);
            if count == 1 {
                fs::write(format!("{}/notes.txt", saves_of(&tape)[0]), "keep this").unwrap();
            }
        }
        stop(recorder);
        let saves = saves_of(&tape);
        assert_eq!(
            Vec::from_iter(saves[1..].iter().map(|it| it.rsplit('-').nth(1).unwrap())),
            expected
        );
        assert_eq!(run(Command::new("ls").arg(&saves[0])), "notes.txt\n");
        let reports = iotape_json(&["report", folder.path().to_str().unwrap()]);
        assert_eq!(reports["answers"].as_array().unwrap().len(), expected.len() + 1);
    }
}

#[test]
fn a_save_that_shares_its_segments_does_not_make_it_fill_the_disk() {
    needs_root!();
    let (disk, filesystem) = (ScratchDisk::new(GIB), Mount::tmpfs(12 * MIB));
    let tape = format!("{}/x.tape", filesystem.path().display());
    let mut recorder = start(&tape, &disk, "--keep 1h --save-on-latency 1m --min-free 4MiB");
    let load = endless_load(&disk);
    let segment = |key: &str| manifest_in(&tape)[key].as_u64().unwrap();
    wait_until("it has deleted its past", || segment("first_segment") > 1);
    recorder.signal(Signal::SIGUSR1);
    wait_for_saves(&recorder, 1);
    // By then it has written as much again, which there is no room to keep.
    let far = 2 * segment("next_segment") + 5;
    let is_full = || recorder.stderr().contains("waiting for space");
    wait_until("it has gone on", || segment("next_segment") > far || is_full());
    assert!(!is_full(), "{}", recorder.stderr());
    drop(load);
    stop(recorder);
    assert_eq!(analyzed(&saves_of(&tape)[0]).1["complete"], true);
}

#[test]
fn a_start_on_a_full_disk_does_not_hinder_the_next() {
    needs_root!();
    let (disk, filesystem) = (ScratchDisk::new(8 * MIB), Mount::tmpfs(4 * MIB));
    let (tape, filler) =
        (format!("{}/x.tape", filesystem.path().display()), filesystem.path().join("filler"));
    finish(&mut script(&format!("cat /dev/zero > {}", filler.display())));
    let command = format!(
        "exec $record -o {tape} --force --disk {} --keep 1m --save-on-latency 1m -d 200ms",
        disk.name()
    );
    assert!(finish(&mut script(&command)).stderr.contains("No space left"));
    fs::remove_file(filler).unwrap();
    run(&mut script(&command));
    assert_eq!(
        (analyzed(&tape).1["complete"].as_bool(), named_like("/x.restart-", &tape).len()),
        (Some(true), 0)
    );
}

#[test]
fn a_restart_keeps_what_a_killed_recorder_left_and_only_that() {
    needs_root!();
    let (disk, (_folder, tape)) = (ScratchDisk::new(8 * MIB), shared_folder());
    let options = "--force --keep 1m --save-on-latency 1m --max-saves 1";
    let mut killed = start(&tape, &disk, options);
    killed.signal(Signal::SIGUSR1);
    wait_for_saves(&killed, 1);
    run(&mut read_once(&disk, 1));
    wait_until("the read is written", || manifest_in(&tape)["rows"]["block"] == 1);
    killed.signal(Signal::SIGKILL);
    killed.wait();
    stop(start(&tape, &disk, options));
    stop(start(&tape, &disk, options));
    let kept = named_like("/x.restart-", &tape);
    assert_eq!(Vec::from_iter(kept.iter().map(|it| sectors_in(it))), [[8]]);
    assert_eq!(saves_of(&tape).len(), 1, "it pushed out a save");
}

#[test]
fn it_keeps_less_at_max_size_and_outlasts_a_full_disk() {
    needs_root!();
    let (disk, filesystem) = (ScratchDisk::new(GIB), Mount::tmpfs(64 * MIB));
    let (tape, filler) =
        (format!("{}/x.tape", filesystem.path().display()), filesystem.path().join("filler"));
    let recorder =
        start(&tape, &disk, "--keep 1h --save-on-latency 1m --max-size 4MiB --min-free 0");
    let load = endless_load(&disk);
    wait_until("it has deleted its past", || {
        manifest_in(&tape)["first_segment"].as_u64() > Some(2)
    });
    drop(load);
    wait_until("it finds the disk full", || {
        finish(&mut script(&format!("cat /dev/zero >> {}", filler.display())));
        recorder.stderr().contains("waiting for space")
    });
    assert!(bytes_in(&tape) <= 4 * MIB);
    run(&mut read_once(&disk, 1));
    fs::remove_file(filler).unwrap();
    run(&mut read_once(&disk, 2));
    stop(recorder);

    assert_eq!(manifest_in(&tape)["ended"]["cause"], "signal");
    assert!(sectors_in(&tape).ends_with(&[8, 16]));
    assert_eq!(analyzed(&tape).1["complete"], true);
}

#[test]
fn with_less_free_than_min_free_it_starts_and_saves_an_incident_whole() {
    needs_root!();
    let (disk, filesystem) = (FaultDisk::new(8 * MIB), Mount::tmpfs(32 * MIB));
    let tape = format!("{}/x.tape", filesystem.path().display());
    let recorder = start(&tape, &disk, "--keep 1m --save-on-latency 500ms --min-free 1GiB");
    disk.slow_region(40_960..45_056, millis(600));
    for block in [1, 10, 2] {
        run(&mut read_once(&disk, block));
    }
    stop(recorder);
    assert_eq!(Vec::from_iter(saves_of(&tape).iter().map(|it| sectors_in(it))), [[8, 80, 16]]);
}

#[test]
fn the_units_command_saves_with_the_units_capabilities_and_hands_none_to_a_hook() {
    needs_root!();
    let (disk, (folder, _)) = (ScratchDisk::new(8 * MIB), shared_folder());
    let unit = fs::read_to_string(checkout().join("docs/iotape-flight.service")).unwrap();
    let setting = |name| unit.lines().find_map(|line| line.strip_prefix(name)).unwrap();
    let capabilities =
        setting("AmbientCapabilities=").to_lowercase().replace("cap_", "+").replace(' ', ",");
    fs::copy(program("iotape-record"), folder.path().join("iotape-record")).unwrap();
    let mut command = script(&format!(
        "exec setpriv --reuid {NOBODY} --regid {NOBODY} --clear-groups --inh-caps {capabilities} \
         --ambient-caps {capabilities} ./{} --disk {} --on-save 'grep CapEff /proc/self/status'",
        setting("ExecStart="),
        disk.name()
    ));
    let mut recorder = Child::spawn(
        command.current_dir(&folder).env("STATE_DIRECTORY", folder.path()).env("PATH", "/usr/bin"),
    );
    wait_until_armed(&format!("{}/flight.tape", folder.path().display()));
    recorder.signal(Signal::SIGUSR1);
    wait_for_saves(&recorder, 1);
    let said = stop(recorder);
    assert!(said.contains("CapEff:\t0000000000000000") && !said.contains("warning"), "{said}");
}
