//! The `offcpu` source.

use std::process::Command;

use iotape_tests::*;
use serde_json::{Value, json};

const OFFCPU: [&str; 4] = ["--without", "block", "--with", "offcpu"];

/// The sleeps whose stacks hold this function.
fn sleeps_in(tape: &Tape, function: &str) -> Vec<Value> {
    let mut rows = tape.rows_with_paths("offcpu");
    rows.retain(|row| row["path"].as_str().unwrap().contains(&format!(";{function};")));
    // The first call faults in code.
    rows.retain(|row| row["comm"] == "waits" && row["task_state"] == "interruptible");
    rows
}

#[test]
fn on_every_kernel_known_sleeps_add_up_with_their_stacks_and_wakers() {
    needs_root!();
    let subject = Subject::build("waits.c", &[]);
    let tape = Recorder::run(&[&OFFCPU[..], &["--", subject.path(), "sleep", "20", "40"]].concat());
    let own: Value = serde_json::from_str(&tape.stdout).expect(&tape.stderr);
    let skips = tape.skips();
    assert_eq!(tape.loss_causes(), "");

    let naps = sleeps_in(&tape, "nap");
    let found = naps.len() as u64;
    skips.assert_count(naps.len(), 20);
    let ns = |row: &Value, column: &str| row[column].as_f64().unwrap();
    for nap in &naps {
        assert!(nap["state"] == "done" && nap["waker_tid"].is_null(), "{nap}");
        assert!(ns(nap, "delay_ns") < ns(nap, "duration_ns"), "{nap}");
    }
    let share = naps.iter().map(|nap| ns(nap, "duration_ns")).sum::<f64>() / ns(&own, "slept_ns");
    // An emulator spends milliseconds on the way in and out.
    let least = if in_guest() || found < 20 { 0.8 * found as f64 / 20.0 } else { 0.95 };
    assert!((least..=1.0).contains(&share), "{share}");

    let woken = sleeps_in(&tape, "await_bell");
    let wakers = woken.iter().map(|sleep| (&sleep["waker_comm"], &sleep["waker_pid"]));
    skips.assert_rows(wakers, [(&json!("ringer"), &own["pid"])]);
    let tasks = tape.rows("tasks");
    assert!(!tasks.is_empty());
    assert!(
        tasks.iter().all(|it| it["pid"] == own["pid"] && it["in_command"] == true),
        "{tasks:?}"
    );
}

#[test]
fn a_timer_is_no_waker_even_when_it_interrupts_a_busy_thread() {
    needs_root!();
    let subject = Subject::build("waits.c", &[]);
    let script = format!("{0} share 600 >/dev/null & {0} sleep 40 10; wait", subject.path());
    let pinned = ["--", "taskset", "-c", "0", "sh", "-c", &script];
    let tape = Recorder::run(&[&OFFCPU[..], &pinned].concat());
    let naps = sleeps_in(&tape, "nap");
    assert!(naps.len() as u64 + tape.skips().0 >= 40);
    assert!(naps.iter().all(|nap| nap["waker_tid"].is_null()), "{naps:#?}");
}

#[test]
fn sleeps_under_the_threshold_are_counted_and_the_recording_stays_complete() {
    needs_root!();
    let subject = Subject::build("waits.c", &[]);
    let command = ["--min-offcpu", "10s", "--", subject.path(), "sleep", "10", "10"];
    let tape = Recorder::run(&[&OFFCPU[..], &command].concat());
    assert_eq!(tape.rows("offcpu").len(), 0);
    let short = &tape.manifest()["sources"]["offcpu"]["diagnostics"];
    let Skips(missed) = tape.skips();
    assert!(short["short_sleeps"].as_u64().unwrap() + missed >= 12, "{short}");
    // The subject's longest sleep is 200 ms.
    assert!(short["short_sleeps_ns"].as_u64().unwrap() + missed * 200 * MS >= 490 * MS, "{short}");
    assert_eq!(iotape_json(&["info", tape.path()])["recording"]["complete"], missed == 0);
}

#[test]
fn a_sleep_from_before_the_start_has_no_length_and_one_past_the_stop_is_unfinished() {
    needs_root!();
    let mut sleeper = Child::spawn(Command::new("sleep").arg("600"));
    let pid = sleeper.pid().to_string();
    let is_in = |state: &str| {
        let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
        stat.contains(&format!("(sleep) {state}"))
    };
    wait_until("it sleeps", || is_in("S"));
    let recorder = Recorder::start(&[&OFFCPU[..], &["--pid", &pid]].concat());
    sleeper.signal(Signal::SIGSTOP);
    wait_until("it stops", || is_in("T"));
    std::thread::sleep(millis(100));
    let tape = recorder.stop();

    let columns = "state, task_state, duration_ns >= 90e6 as long, stack is not null as has_stack";
    let expected = [
        json!({"state": "partial", "task_state": "interruptible", "long": null, "has_stack": true}),
        json!({"state": "unfinished", "task_state": "stopped", "long": true, "has_stack": true}),
    ];
    // Only the switch that ends a sleep can be skipped.
    assert_eq!(
        duckdb(&format!("select {columns} from {} order by time_ns", tape.table("offcpu"))),
        expected[tape.skips().0 as usize..]
    );
}

#[test]
fn a_stall_names_the_threads_that_it_blocked_and_no_idle_one() {
    needs_root!();
    let (subject, disk) = (Subject::build("victims.c", &[]), FaultDisk::new(64 * MIB));
    let victims = Child::spawn(Command::new(subject.path()).arg(disk.path()));
    let pid = victims.pid().to_string();
    let recorder = Recorder::start(&["--disk", disk.name(), "--with", "offcpu", "--pid", &pid]);
    std::thread::sleep(millis(500));
    disk.pause(millis(600));
    std::thread::sleep(millis(1100));
    let tape = recorder.stop();

    let view = iotape_json(&["stalls", tape.path()]);
    let stalls = view["rows"].as_array().unwrap();
    let stall = stalls.iter().max_by_key(|stall| stall["worst_ns"].as_u64()).expect("a stall");
    let mut blocked = stall["blocked"].as_array().unwrap().clone();
    blocked.sort_by_key(|thread| thread["comm"].to_string());
    assert_eq!(Vec::from_iter(blocked.iter().map(|thread| &thread["comm"])), ["queuer", "reader"]);
    for (thread, place) in blocked.iter().zip(["queuer", "fetch_page"]) {
        let share = thread["blocked_ns"].as_f64().unwrap() / stall["worst_ns"].as_f64().unwrap();
        assert!(
            share > 0.9 && thread["blocked_ns"].as_u64() <= stall["length_ns"].as_u64(),
            "{stall}"
        );
        assert_eq!(thread["where"]["user"], place, "{stall}");
    }
    let text = iotape(&["stalls", tape.path()]).success().stdout;
    assert!(text.contains("from fetch_page"), "{text}");
}

#[test]
fn a_thread_that_is_woken_while_it_goes_to_sleep_keeps_its_state() {
    needs_root!();
    let subject = Subject::build("pingpong.c", &[]);
    let command = ["--min-offcpu=1ns", "--", subject.path(), "30000", "apart"];
    let rows = Recorder::run(&[&OFFCPU[..], &command].concat()).rows("offcpu");
    let unknown = rows.iter().filter(|row| row["task_state"] == "other" && row["state"] == "done");
    assert_eq!((unknown.count(), rows.len() > 1000), (0, true));
}

#[test]
fn a_sleep_and_its_delay_keep_their_rows_when_the_switch_in_is_skipped() {
    needs_root!();
    let naps = "import time\nfor _ in range(20): time.sleep(0.03)";
    let options = ["--without", "block,system", "--with", "offcpu,sched", "--skip-switch-ins"];
    let tape = Recorder::run(&[&options[..], &["--", "/usr/bin/python3", "-c", naps]].concat());
    let is_nap = |row: &&Value| {
        row["duration_ns"].as_u64().is_some_and(|ns| (29 * MS..1000 * MS).contains(&ns))
    };
    let (sleeps, delays) = (tape.rows("offcpu"), tape.rows("sched"));
    let own = sleeps
        .iter()
        .filter(|row| row["comm"] == "python3" && row["task_state"] == "interruptible");
    assert_eq!(own.filter(is_nap).count(), 20, "{sleeps:#?}");
    tape.skips()
        .assert_count(delays.iter().filter(|row| row["preempted"] == false).count().min(20), 20);
}
