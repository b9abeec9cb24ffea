//! `-- COMMAND`.

use iotape_tests::*;

use crate::support::*;

fn with_command(disk: &Disk, options: &[&str], command: &str) -> Tape {
    Recorder::run(&[&["--disk", disk.name()], options, &["--", "sh", "-c", command]].concat())
}

#[test]
fn its_first_io_is_recorded_and_its_output_and_status_pass_through() {
    needs_root!();
    let disk = ScratchDisk::new(8 * MIB);
    let command = format!(
        "dd if={} of=/dev/null iflag=direct count=7 status=none; echo out; exit 3",
        disk.path()
    );
    let tape = with_command(&disk, &[], &command);
    assert_eq!((tape.status.code(), tape.stdout.as_str()), (Some(3), "out\n"));
    tape.skips().assert_count(tape.block().len(), 7);
    assert_eq!(tape.manifest()["ended"]["cause"], "command");
    assert_eq!(with_command(&disk, &[], "kill -TERM $$").status.code(), Some(128 + 15));
    assert_eq!(with_command(&disk, &[], "kill -40 $$").status.code(), Some(128 + 40));
    assert_eq!(
        Recorder::run(&["--disk", disk.name(), "--", "no-such-program"]).status.code(),
        Some(127)
    );
}

#[test]
fn a_limit_stops_the_recording_and_never_the_command() {
    needs_root!();
    let disk = ScratchDisk::new(8 * MIB);
    let tape = with_command(&disk, &["--duration", "100ms"], "sleep 2; echo finished; exit 4");
    assert_eq!((tape.status.code(), tape.stdout.as_str()), (Some(4), "finished\n"));
    assert_eq!(tape.manifest()["ended"]["cause"], "duration");
}

#[test]
fn a_signal_to_the_recorder_reaches_the_command() {
    needs_root!();
    let disk = ScratchDisk::new(8 * MIB);
    let mut recorder = Recorder::start(&["--disk", disk.name(), "--", "sleep", "100"]);
    recorder.signal(Signal::SIGTERM);
    let tape = recorder.wait();
    assert_eq!(
        (tape.status.code(), &tape.manifest()["ended"]["clean"]),
        (Some(128 + 15), &true.into())
    );
}

#[test]
fn the_recorders_own_failure_is_125_and_the_command_does_not_run() {
    for bad in ["--disk=no-such-disk", "--duration=soon"] {
        let tape = Recorder::run(&[bad, "--", "echo", "ran"]);
        assert_eq!((tape.status.code(), tape.stdout.as_str()), (Some(125), ""));
    }
}

#[test]
fn user_runs_it_as_that_user() {
    needs_root!();
    let disk = ScratchDisk::new(8 * MIB);
    assert_eq!(
        with_command(&disk, &["--user", "nobody"], "id -u; id -G").stdout,
        format!("{NOBODY}\n{NOBODY}\n")
    );
}

#[test]
fn options_that_cannot_work_are_refused_by_name() {
    let cases: [(&[&str], &str); 7] = [
        (&["--max-size", "1k"], "--max-size"),
        (&["--segment", "1ms"], "--segment"),
        (&["--only-slower", "2s", "--stop-on-latency", "1s"], "--only-slower"),
        (&["--without", "block", "--stop-on-latency", "1s"], "--stop-on-latency"),
        (&["--without", "block", "--disk", "sda"], "--disk"),
        (&["--user", "no-such-user"], "no-such-user"),
        (&["--without", "block,system"], "nothing to record"),
    ];
    let (_folder, tape) = shared_folder();
    for (args, word) in cases {
        assert_refused(&finish(recorder(&["-o", &tape]).args(args)), 2, &[word]);
    }
    assert_refused(&finish(&mut recorder(&["-o", "-", "--keep", "1m"])), 2, &["--keep"]);
}

#[test]
fn no_argument_variable_or_title_of_the_command_is_recorded() {
    needs_root!();
    let (disk, (_folder, tape)) = (ScratchDisk::new(8 * MIB), shared_folder());
    let options = ["-o", &tape, "--force", "--disk", disk.name(), "--with=stacks,cpu,offcpu,futex"];
    let job =
        format!("exec -a title-hunter2 dd if={} of=/dev/null iflag=direct count=7", disk.path());
    for (command, program) in [
        (&["/bin/bash", "-c", &job, "--password=hunter2"][..], "bash"),
        (&["./job --password=hunter2"], "job"),
        (&["TOKEN=hunter2", "./job"], "TOKEN"),
    ] {
        let mut recorder = recorder(&options);
        finish(recorder.arg("--").args(command).env("SECRET", "hunter2"));
        let manifest = manifest_in(&tape);
        assert_eq!(manifest["options"]["command"], serde_json::json!([program]));
        assert!(!manifest.to_string().contains("hunter2"));
        for table in manifest["tables"].as_array().unwrap() {
            let rows = read_table::<serde_json::Value>(&tape, table.as_str().unwrap());
            assert!(!rows.iter().any(|row| row.to_string().contains("hunter2")), "{table}");
        }
    }
}
