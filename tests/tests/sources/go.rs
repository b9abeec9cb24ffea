//! The waits for Go's locks, which `futex` finds by probes in the runtime.

use std::fs;
use std::process::Command;
use std::thread::sleep;

use iotape_tests::*;
use serde_json::Value;

const FUTEX: [&str; 4] = ["--without", "block", "--with", "futex"];

fn record(command: &[&str]) -> Tape {
    Recorder::run(&[&FUTEX[..], &["--"], command].concat())
}

/// Lets the subject begin once its probes are set.
fn probed(gophers: &Subject, arguments: &str) -> (Child, Recorder) {
    let mut child =
        Child::spawn(Command::new(gophers.path()).args(arguments.split(' ')).arg("knock"));
    wait_until("it takes signals", || child.stderr().contains("ready"));
    let options = ["--segment", "500ms", "--pid", &child.pid().to_string()];
    let recorder = Recorder::start(&[&FUTEX[..], &options].concat());
    wait_until("it is probed", || iotape(&["futex", recorder.path()]).stdout.contains("main.door"));
    child.signal(Signal::SIGUSR1);
    (child, recorder)
}

/// Without those for `door`, which come first.
fn waits(tape: &Tape) -> Vec<Value> {
    let mut all =
        Vec::from_iter(tape.rows("futex").into_iter().filter(|it| it["op"] == "semacquire"));
    let door = all[0]["lock"].clone();
    all.retain(|wait| wait["lock"] != door);
    all
}

#[track_caller]
fn assert_concludes(tape: &Tape, verdict: &str, words: &str) {
    let report = iotape_json(&["report", tape.path()]);
    assert_eq!(report["verdict"], verdict, "{report:#}");
    assert!(report["summary"].to_string().contains(words), "{report:#}");
}

#[test]
fn on_every_kernel_the_waits_are_those_that_go_counts() {
    needs_root!();
    let gophers = Subject::build("gophers.go", &[]);
    let (child, recorder) = probed(&gophers, "profile 4 20000 5000 1");
    let counted: u64 = child.wait().success().stdout.trim().parse().unwrap();
    let tape = recorder.stop();

    let view = iotape_json(&["futex", tape.path()]);
    let table =
        view["rows"].as_array().unwrap().iter().find(|it| it["symbol"] == "main.table").unwrap();
    assert_eq!([&table["count"], &table["wakes"]], [counted, counted], "{table:#}");
    assert_eq!([&table["kind"], &table["waited_in"]], ["lock", "main.lookup"], "{table:#}");
    assert!(table["held_in"].to_string().contains("main.compact"), "{table:#}");
    assert_eq!(tape.lost(), 0);
}

#[test]
fn a_stripped_and_position_independent_program_is_probed_too() {
    needs_root!();
    let gophers = Subject::build("gophers.go", &["-buildmode=pie", "-ldflags=-s"]);
    let tape = record(&[gophers.path(), "rwmutex", "4", "30000", "5000", "2"]);
    assert_concludes(
        &tape,
        "degraded",
        "in main.lookup, waiting for a lock that is held in main.compact",
    );
}

#[test]
fn waits_for_a_condition_or_a_group_have_no_rows() {
    needs_root!();
    let gophers = Subject::build("gophers.go", &[]);
    // With one thread, nothing contends for the condition's own lock unless its holder is preempted.
    let (child, recorder) = probed(&gophers, "idle 1 0 2000 1");
    child.wait().success();
    let tape = recorder.stop();
    assert!(waits(&tape).len() < 20, "{:#?}", waits(&tape));
    assert_concludes(&tape, "healthy", "locks");
}

#[test]
fn a_deadlock_is_stuck_at_the_stop_and_ends_with_its_process() {
    needs_root!();
    let gophers = Subject::build("gophers.go", &[]);
    let (_hung, recorder) = probed(&gophers, "deadlock 2 0 0 60");
    sleep(millis(2500));
    assert_concludes(&recorder.stop(), "unknown", "2 goroutines had waited");

    let (child, recorder) = probed(&gophers, "deadlock 2 0 0 2");
    child.wait().success();
    let waits = waits(&recorder.stop());
    let endings = Vec::from_iter(waits.iter().map(|it| [&it["state"], &it["result"]]));
    assert_eq!(endings, [["done", "interrupted"]; 2]);
}

#[test]
fn the_gate_holds_go_to_its_budget_for_a_lock() {
    needs_root!();
    let gophers = Subject::build("gophers.go", &[]);
    let tape = record(&[gophers.path(), "mutex", "4", "30000", "5000", "2"]);
    let policy = format!("{}.toml", tape.path());
    fs::write(&policy, "[[budget]]\nlock = \"main.table\"\nwait_time = \"100ms\"\n").unwrap();
    let check = iotape(&["check", tape.path(), "--policy", &policy]);
    assert_eq!(check.status.code(), Some(1), "{}{}", check.stdout, check.stderr);
}

#[test]
fn a_program_that_cannot_be_probed_is_not_called_healthy() {
    needs_root!();
    let gophers = Subject::build("gophers.go", &[]);
    // As if a build had inlined the function.
    run(Command::new("sed").args([
        "-i",
        "s/runtime.readyWithTime/runtime.readyInlinedX/g",
        gophers.path(),
    ]));
    let tape = record(&[gophers.path(), "mutex", "4", "30000", "5000", "1"]);
    let notes = &iotape_json(&["report", tape.path()])["notes"];
    assert!(notes.to_string().contains("a Go program's locks are missing"), "{notes}");
    assert_concludes(&tape, "unknown", "they waited for a lock in main.");
}
