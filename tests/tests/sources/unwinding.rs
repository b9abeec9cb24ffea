//! Whole stacks and their names, from programs that are built and stripped as distributions do it.

use std::fs;
use std::process::Command;

use iotape_tests::*;

use crate::symbols::{Profile, sample, warnings};

const TRUNCATED: &str = ";[truncated]";

fn frames(flags: &[&str]) -> Subject {
    Subject::build("frames.c", &[&["-O2", "-fomit-frame-pointer"], flags].concat())
}

#[track_caller]
fn assert_whole(profile: &Profile) {
    assert!(profile.through(TRUNCATED) * 20 <= profile.through(""), "{profile:#?}");
}

#[test]
fn stacks_are_whole_through_libc_and_by_either_kind_of_table() {
    needs_root!();
    for flags in [&[][..], &["-fno-asynchronous-unwind-tables"]] {
        let tape = sample(&[], &[frames(flags).path(), "callback"]);
        let profile = Profile::of(&tape, "cpu", "comm = 'frames'");
        profile.assert_mostly(";compare;burn");
        profile.assert_mostly(";main;");
        assert_whole(&profile);
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn on_every_kernel_a_handler_stands_on_the_code_that_its_signal_interrupted() {
    needs_root!();
    let tape = Recorder::run(&[
        "--with=cpu",
        "--without=block,system",
        "--",
        frames(&[]).path(),
        "signal",
    ]);
    let profile = Profile::of(&tape, "cpu", "comm = 'frames'");
    profile.assert_mostly(";main;interrupted;");
    profile.assert_mostly(";on_signal;burn");
}

#[test]
fn a_stack_that_does_not_reach_its_root_says_so_unless_frame_pointers_do() {
    needs_root!();
    let tape = sample(&[], &[frames(&[]).path(), "vast"]);
    Profile::of(&tape, "cpu", "comm = 'frames'").assert_mostly(";[truncated];vast;burn");
    assert!(warnings(&tape, "stacks").contains("are truncated"));
    let folder = tempfile::tempdir().unwrap();
    let redacted = format!("{}/redacted.tar.zst", folder.path().display());
    iotape(&["redact", tape.path(), "-o", &redacted]).success();
    assert!(iotape(&["flame", &redacted, "--folded"]).success().stdout.contains(TRUNCATED));

    let tape = sample(&[], &[frames(&["-fno-omit-frame-pointer"]).path(), "vast"]);
    Profile::of(&tape, "cpu", "comm = 'frames'").assert_mostly(";main;vast;burn");
}

#[test]
fn an_inlined_call_is_a_frame_with_its_line_also_when_it_is_named_later() {
    needs_root!();
    let subject = frames(&[]);
    let source = fs::read_to_string(checkout().join("tests/subjects/frames.c")).unwrap();
    let line = |mark| 1 + source.lines().position(|line| line.contains(mark)).unwrap();
    let stripped = format!("{}-stripped", subject.path());
    run(Command::new("strip").args([subject.path(), "-o", &stripped]));
    for (program, options) in
        [(subject.path(), &[][..]), (&stripped, &["--symbols", subject.path()])]
    {
        let tape = sample(&[], &[program, "callback"]);
        let flame = iotape(&[&["flame", tape.path(), "--folded"], options].concat()).success();
        assert!(flame.stdout.contains(";compare;burn;tally "), "{flame:?}");
        for (function, mark) in [("tally", "the inlined line"), ("burn", "the inlining line")] {
            let lines =
                iotape_json(&[&["profile", tape.path(), "--lines", function], options].concat());
            assert_eq!(lines["rows"][0]["line"], line(mark), "{lines:#}");
        }
    }
}

#[test]
fn symbols_are_found_wherever_gdb_finds_them_for_samples_and_for_probes() {
    needs_root!();
    let linked =
        "objcopy --only-keep-debug $0 $0.debug; strip $0; objcopy --add-gnu-debuglink=$0.debug $0";
    let embedded = "objcopy --only-keep-debug $0 $0.mini; strip -g $0.mini; xz $0.mini; strip $0; \
                    objcopy --add-section .gnu_debugdata=$0.mini.xz $0";
    for (build_id, script) in [("sha1", linked), ("none", linked), ("sha1", embedded)] {
        let subject = frames(&[&format!("-Wl,--build-id={build_id}")]);
        run(Command::new("sh").args(["-ec", script, subject.path()]));
        let tape =
            sample(&[&format!("--func={}:burn", subject.path())], &[subject.path(), "callback"]);
        Profile::of(&tape, "cpu", "comm = 'frames'").assert_mostly(";compare;burn");
        assert_eq!(tape.rows("funcs").len(), 1, "{script}");
    }
}

#[test]
fn the_debug_file_of_another_build_is_not_used() {
    needs_root!();
    for build_id in ["-Wl,--build-id=sha1", "-Wl,--build-id=none"] {
        let (subject, other) = (frames(&[build_id]), frames(&[build_id, "-Dburn=roast"]));
        let script = "objcopy --only-keep-debug $0 $0.debug; strip $0; \
                      objcopy --add-gnu-debuglink=$0.debug $0; objcopy --only-keep-debug $1 $0.debug";
        run(Command::new("sh").args(["-ec", script, subject.path(), other.path()]));
        let profile = Profile::of(&sample(&[], &[subject.path(), "callback"]), "cpu", "true");
        assert!(profile.through("") > 100 && profile.through("roast") == 0, "{profile:#?}");
    }
}

#[test]
fn a_process_whose_first_thread_has_left_has_names_and_calls() {
    needs_root!();
    let subject = frames(&[]);
    let running = Child::spawn(Command::new(subject.path()).arg("leave"));
    wait_until("the first thread has left", || running.stderr().contains("ready"));
    let pid = format!("--pid={}", running.pid());
    let tape = Recorder::run(&[
        "--with=cpu",
        "--without=block,system",
        "--func=frames:burn",
        &pid,
        "-d1s",
    ]);
    assert!(tape.status.success(), "{}", tape.stderr);
    Profile::of(&tape, "cpu", "cgroup is not null").assert_mostly(";survivor;burn");
    assert!(tape.rows("funcs").len() >= 10, "{}", tape.stderr);
}

#[test]
fn debians_python_has_whole_stacks() {
    needs_root!();
    let script = "import json, zlib\nfor _ in range(40): zlib.compress(json.dumps(list(range(20000))).encode())";
    let profile =
        Profile::of(&sample(&[], &["/usr/bin/python3", "-c", script]), "cpu", "comm = 'python3'");
    profile.assert_mostly(";Py_BytesMain;");
    assert_whole(&profile);
}

#[test]
fn a_stripped_go_program_has_names_and_whole_stacks() {
    needs_root!();
    let script = tempfile::NamedTempFile::new().unwrap();
    fs::write(&script, "if true; then echo \"$a\" | cat; fi\n".repeat(100_000)).unwrap();
    let tape = sample(&[], &["shfmt", "-w", script.path().to_str().unwrap()]);
    let profile = Profile::of(&tape, "cpu", "comm = 'shfmt'");
    assert!(profile.through(";runtime.main;main.main;") > 20, "{profile:#?}");
    assert_whole(&profile);
}

#[test]
fn a_function_that_has_moved_into_libc_is_pointed_to() {
    needs_root!();
    let options = ["--without=block,system", "--func=libpthread:pthread_create", "--", "true"];
    let tape = Recorder::run(&options);
    assert!(tape.stderr.contains("name libc instead"), "{}", tape.stderr);
}

#[test]
fn on_every_kernel_all_records_each_source_that_needs_no_argument() {
    needs_root!();
    let disk = FaultDisk::new(16 * MIB);
    let tape = Recorder::run(&[
        "--with=all",
        "--with",
        "system,waits",
        "--disk",
        disk.path(),
        "--",
        "sleep",
        "0.2",
    ]);
    assert!(tape.status.success(), "{}", tape.stderr);
    let manifest = tape.manifest();
    let sources = Vec::from_iter(manifest["sources"].as_object().unwrap().keys());
    assert_eq!(
        sources,
        [
            "block", "counters", "cpu", "futex", "klocks", "offcpu", "sched", "stacks", "system",
            "waits"
        ]
    );
}

#[test]
fn a_loop_in_a_programs_unwind_tables_holds_nothing_up() {
    needs_root!();
    let tape = sample(&[], &[frames(&["-DLOOPING_TABLES"]).path(), "callback"]);
    Profile::of(&tape, "cpu", "comm = 'frames'").assert_mostly(";burn");
}
