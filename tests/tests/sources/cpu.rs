//! The `cpu` source, against a program that spends 3:1 in two functions, and against perf.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use iotape_tests::*;

use crate::symbols::{Profile, sample, spinning, warnings};

const HEAVY: &str = ";main;work;heavy";
const LIGHT: &str = ";main;work;light";

/// Also checks that the two make up nearly all of the program, with the right callers.
#[track_caller]
fn heavy_percent(tape: &Tape) -> f64 {
    let profile = Profile::of(tape, "cpu", "comm = 'spin'");
    let (heavy, light) = (profile.through(HEAVY), profile.through(LIGHT));
    assert!(heavy + light >= profile.through("") * 9 / 10 && light > 0, "{profile:#?}");
    100.0 * heavy as f64 / (heavy + light) as f64
}

/// Has perf sample the same run, at a rate that does not keep step with the recorder's.
#[track_caller]
fn assert_agrees_with_perf(spin: &Subject, options: &[&str]) -> Tape {
    let folder = tempfile::tempdir().unwrap();
    let data = format!("{}/perf.data", folder.path().display());
    let perf = ["perf", "record", "-qBN", "--no-bpf-event", "-F", "1103", "-o", &data];
    let tape = sample(options, &[&perf[..], &[spin.path(), "800"]].concat());
    let symbols = run(Command::new("perf").args(["script", "-F", "ip,sym", "-i", &data]));
    let count = |name| symbols.lines().filter(|line| line.ends_with(name)).count() as f64;
    let by_perf = 100.0 * count(" heavy") / (count(" heavy") + count(" light"));

    let percent = heavy_percent(&tape);
    assert!(
        (percent - 75.0).abs() < 5.0 && (percent - by_perf).abs() < 5.0,
        "{percent}, {by_perf}"
    );
    tape
}

#[test]
fn shares_agree_with_the_program_and_with_perf() {
    needs_root!();
    let tape = assert_agrees_with_perf(&Subject::build("spin.c", &[]), &[]);
    let manifest = tape.manifest();
    let settings = &manifest["sources"]["cpu"]["settings"];
    assert!(settings["frequency"] == "999" && settings["unwind"] == "dwarf", "{settings}");
    assert!(settings["event"] == "cycles" || settings["event"] == "cpu-clock");
    assert_eq!(manifest["sources"]["stacks"]["settings"]["of"], "cpu");
    assert_eq!(tape.lost(), 0);

    let rows = tape.rows("cpu");
    let span = manifest["start_ns"].as_i64().unwrap()..manifest["end_ns"].as_i64().unwrap();
    assert!(rows.iter().all(|row| span.contains(&row["time_ns"].as_i64().unwrap())));
    assert!(rows.iter().all(|row| row["stack"].as_i64() > Some(0)));
    let spun = Vec::from_iter(rows.iter().filter(|row| row["comm"] == "spin"));
    assert!((700..2400).contains(&spun.len()), "{} samples in 800 ms", spun.len());
    assert!(spun.last().unwrap()["cgroup"].as_str().unwrap().starts_with('/'));
    let tasks = tape.rows("tasks");
    let task = tasks.iter().rfind(|task| task["pid"] == spun[0]["pid"]).unwrap();
    assert!(task["comm"] == "spin" && task["in_command"] == true && task["kernel"] == false);
    assert!(span.contains(&task["time_ns"].as_i64().unwrap()), "{task}");
}

#[test]
fn unwind_tables_give_the_callers_of_code_without_frame_pointers() {
    needs_root!();
    let spin = Subject::build("spin.c", &["-fomit-frame-pointer"]);
    assert_agrees_with_perf(&spin, &[]);

    let by_pointers = sample(&["--unwind", "fp"], &[spin.path(), "100"]);
    let warnings = warnings(&by_pointers, "stacks");
    assert!(warnings.contains("are truncated"), "{warnings}");
}

#[test]
fn frame_pointers_alone_give_the_callers_of_code_that_has_them() {
    needs_root!();
    let tape = assert_agrees_with_perf(&Subject::build("spin.c", &[]), &["--unwind", "fp"]);
    let profile = Profile::of(&tape, "cpu", "comm = 'spin'");
    assert!(profile.through("[truncated]") * 20 < profile.through(""), "{profile:#?}");
}

#[test]
fn a_deleted_binary_has_its_names_and_lines() {
    needs_root!();
    let spin = Subject::build("spin.c", &[]);
    let tape = sample(&["--segment", "200ms"], &[spin.path(), "800", "delete"]);
    assert!(!fs::exists(spin.path()).unwrap());
    assert!((heavy_percent(&tape) - 75.0).abs() < 5.0);
    assert_eq!(warnings(&tape, "stacks"), "");

    let source = fs::read_to_string(checkout().join("tests/subjects/spin.c")).unwrap();
    let line = |mark| 1 + source.lines().position(|line| line.contains(mark)).unwrap();
    let found = &duckdb(&format!(
        "select mode(line) filter (function = 'heavy') as line, mode(file) as file,
                mode(\"binary\") filter (function = 'heavy') as path,
                mode(line) filter (function = 'main') as of_caller from {} join {} using (stack)",
        tape.table("stacks"),
        tape.table("cpu")
    ))[0];
    assert!(
        found["line"] == line("the heavy loop") && found["of_caller"] == line("work(atol"),
        "{found}"
    );
    assert!(found["file"].as_str().unwrap().ends_with("/spin.c") && found["path"] == spin.path());
}

#[test]
fn samples_that_found_no_room_are_counted() {
    needs_root!();
    let spin = Subject::build("spin.c", &[]);
    // The recorder is the shell's parent, and sees nothing of the first run until the second.
    let script = format!("kill -STOP $PPID; {0} 300; kill -CONT $PPID; {0} 300", spin.path());
    let tape = sample(&["--buffer", "16k"], &["sh", "-c", &script]);
    let (rows, lost) = (tape.rows("cpu").len() as u64, tape.lost());
    assert!(lost >= 250 && (550..1800).contains(&(rows + lost)), "{rows} rows, {lost} lost");
    assert!(
        tape.rows("loss").iter().all(|row| row["source"] == "cpu" && row["cause"] == "ring-full")
    );
}

#[test]
fn without_root_it_samples_what_it_may_and_says_so() {
    needs_root!();
    let folder = tempfile::tempdir().unwrap();
    fs::set_permissions(folder.path(), fs::Permissions::from_mode(0o777)).unwrap();
    let spin = Subject::build("spin.c", &[]);
    run(Command::new("cp").arg(program("iotape-record")).arg(spin.path()).arg(folder.path()));
    let mut nobody = Command::new("setpriv");
    nobody.current_dir(folder.path()).args([
        "--reuid",
        "65534",
        "--regid",
        "65534",
        "--clear-groups",
    ]);
    nobody.args(["./iotape-record", "-o", "x.tape", "--with", "cpu", "--without", "block,system"]);
    let ended = Child::spawn(nobody.args(["--", "./spin", "200"])).wait();

    let level = fs::read_to_string("/proc/sys/kernel/perf_event_paranoid").unwrap();
    let level: i32 = level.trim().parse().unwrap();
    assert_eq!(ended.stderr.contains("perf_event_paranoid"), level >= 2, "{ended:?}");
    // Some distributions' kernels refuse everything above 2.
    if level <= 2 {
        ended.success();
        let frames = format!("{}/x.tape/stacks/*.parquet", folder.path().display());
        let sql = format!(
            "select bool_or(kernel) as kernel, bool_or(function = 'heavy') as named from '{frames}'"
        );
        let found = &duckdb(&sql)[0];
        assert!(found["named"] == true && (level < 2 || found["kernel"] == false), "{found}");
        let profile = iotape_json(&["profile", &format!("{}/x.tape", folder.path().display())]);
        assert_eq!(profile["kernel_share"].is_null(), level == 2, "{profile}");
    }
}

#[test]
fn options_that_cannot_work_are_refused() {
    needs_root!();
    let own = std::process::id().to_string();
    let cases = [
        (&["--frequency", "0", "--pid", &own][..], "--frequency"),
        (&["--pid", "2147483647"], "no process or thread 2147483647"),
        (&["--pid", &own, "--cgroup", "/"], "give only one"),
    ];
    for (options, complaint) in cases {
        let tape =
            Recorder::run(&[&["--with", "cpu", "--without", "block,system"], options].concat());
        assert!(
            tape.status.code() == Some(2) && tape.stderr.contains(complaint),
            "{}",
            tape.stderr
        );
    }
}

/// In a guest this samples the whole host, and then a cgroup with the kernel's addresses hidden.
#[test]
fn on_every_kernel_running_and_new_programs_are_sampled() {
    needs_root!();
    let spin = Subject::build("spin.c", &[]);
    let mut running = spinning(spin.path());
    let pid = running.pid().to_string();
    let record = |targets: &[&str], meanwhile: &mut dyn FnMut()| {
        let recorder =
            Recorder::start(&[&["--with", "cpu", "--without", "block,system"], targets].concat());
        meanwhile();
        recorder.stop()
    };
    let mut run_another = || drop(run(Command::new(spin.path()).arg("400")));
    let targets = if in_guest() { vec![] } else { vec!["--pid", &pid] };
    let tape = record(&targets, &mut run_another);
    running.signal(Signal::SIGKILL);
    assert_eq!(tape.lost(), 0, "{}", tape.stderr);
    let (rows, frames) = (tape.rows("cpu"), tape.rows("stacks"));
    let in_work = frames.iter().filter(|frame| frame["function"] == "work");
    let in_work = BTreeSet::from_iter(in_work.map(|frame| frame["stack"].as_i64()));
    let working = rows.iter().filter(|row| in_work.contains(&row["stack"].as_i64()));
    let pids = BTreeSet::from_iter(working.map(|row| row["pid"].to_string()));
    let expected = 1 + usize::from(in_guest());
    assert!(pids.contains(&pid) && pids.len() == expected, "{pids:?}\n{}", tape.stderr);
    assert!(rows.iter().all(|row| row["pid"] != 0));
    if !in_guest() {
        return;
    }
    let entry = if cfg!(target_arch = "x86_64") { "do_syscall_64" } else { "do_el0_svc" };
    assert!(frames.iter().any(|it| it["binary"] == "[kernel]" && it["function"] == entry));

    let (cgroup, restrict) = ("/sys/fs/cgroup/sampled", "/proc/sys/kernel/kptr_restrict");
    let before = fs::read(restrict).unwrap();
    // Until some controller is enabled, new cgroups lack perf's.
    fs::write("/sys/fs/cgroup/cgroup.subtree_control", "+pids").unwrap();
    fs::create_dir(cgroup).unwrap();
    fs::write(restrict, "2").unwrap();
    let script = format!(
        "echo $$ >{cgroup}/cgroup.procs; exec dd if=/dev/urandom of=/dev/null bs=1M count=8"
    );
    let tape = record(&["--cgroup", "/sampled"], &mut || {
        drop(run(Command::new("sh").args(["-c", &script])))
    });
    fs::write(restrict, before).unwrap();
    let rows = tape.rows("cpu");
    assert!(rows.iter().all(|row| row["pid"] == rows[0]["pid"]));
    assert!(
        rows.iter()
            .any(|row| row["comm"] == "dd" && row["cgroup"] == "/sampled" && row["kernel"] == true)
    );
    assert!(warnings(&tape, "stacks").contains("kptr_restrict"));
    assert!(tape.rows("stacks").iter().all(|it| it["kernel"] == false || it["function"].is_null()));
}

#[test]
fn on_every_kernel_a_profile_is_shown_live_and_then_annotated() {
    needs_root!();
    let program = Subject::build("two_loops.c", &[]);
    let options =
        ["--without=block,system", "--live=profile", "--", program.path(), "1500", "9", "1"];
    let tape = Recorder::run(&options);
    assert!(tape.stderr.lines().any(|line| line.ends_with("  first")), "{}", tape.stderr);
    let listing = iotape_json(&["profile", tape.path(), "--annotate", "first"]);
    let rows = listing["rows"].as_array().unwrap().iter();
    let shares = rows.map(|row| row["function_share"].as_f64().unwrap_or(0.0));
    assert!((shares.sum::<f64>() - 1.0).abs() < 0.01, "{listing}");
}
