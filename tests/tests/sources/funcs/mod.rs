//! The `funcs` source. Every probe goes into a program that the test built, or one process of its own.

mod budget;
mod choosing;
mod confinement;
mod pairing;
mod safety;

use std::collections::BTreeMap;
use std::process::Command;

use iotape_tests::*;
use serde_json::Value;

/// Runs the subject under the recorder. It must end well, with no row lost.
#[track_caller]
fn record(program: &str, symbols: &[&str], options: &[&str], words: &[&str]) -> Tape {
    let tape = attempt(program, symbols, options, words);
    assert!(tape.status.success(), "{}: {}", tape.status, tape.stderr);
    assert_eq!(tape.lost(), 0);
    tape
}

fn attempt(program: &str, symbols: &[&str], options: &[&str], words: &[&str]) -> Tape {
    let funcs = Vec::from_iter(symbols.iter().map(|symbol| format!("--func={program}:{symbol}")));
    let funcs = Vec::from_iter(funcs.iter().map(String::as_str));
    Recorder::run(
        &[&["--without", "block,system"], &funcs[..], options, &["--", program], words].concat(),
    )
}

fn start(command: &mut Command) -> Child {
    let server = Child::spawn(command);
    wait_until("the subject is ready", || server.stderr().contains("ready"));
    server
}

/// Why the recorder would not start.
#[track_caller]
fn refusal(options: &[&str]) -> String {
    let tape = Recorder::run(&[&["--without", "block,system"], options, &["--", "true"]].concat());
    assert_eq!(tape.status.code(), Some(125), "{}", tape.stderr);
    tape.stderr
}

/// Lines of `function state ending: count`, in order.
fn census(tape: &Tape) -> Vec<String> {
    let mut counts = BTreeMap::<String, u32>::new();
    for row in tape.rows("funcs") {
        let words = ["function", "state", "ending"].map(|column| row[column].as_str().unwrap());
        *counts.entry(words.join(" ")).or_default() += 1;
    }
    counts.iter().map(|(kind, count)| format!("{kind}: {count}")).collect()
}

/// One column of one function's rows, in the order in which the calls began.
fn column(tape: &Tape, function: &str, name: &str) -> Vec<u64> {
    let mut rows = tape.rows("funcs");
    rows.retain(|row| row["function"] == function);
    rows.sort_by_key(|row| row["time_ns"].as_u64());
    rows.iter().map(|row| row[name].as_u64().unwrap()).collect()
}

fn own_account(tape: &Tape) -> Value {
    serde_json::from_str(&tape.stdout).expect(&tape.stderr)
}

fn numbers(list: &Value) -> Vec<u64> {
    list.as_array().unwrap().iter().map(|number| number.as_u64().unwrap()).collect()
}

#[test]
fn on_every_kernel_each_call_and_each_level_is_one_row() {
    needs_root!();
    let subject = Subject::build("calls.c", &[]);
    let tape = record(subject.path(), &["work", "descend"], &[], &["timed", "100", "80", "100000"]);
    assert_eq!(census(&tape), ["descend done return: 80", "work done return: 100"]);
    assert_eq!(column(&tape, "descend", "depth"), Vec::from_iter(0..80));

    // The program's own timing encloses each call, and each level encloses the next.
    let own = own_account(&tape);
    let works = column(&tape, "work", "duration_ns").into_iter().zip(numbers(&own["work_ns"]));
    for ((ns, own_ns), number) in works.zip(1..) {
        assert!(
            (if number % 50 == 0 { 40 * MS } else { MS }..=own_ns).contains(&ns),
            "{number}: {ns}"
        );
    }
    let own_ns = [numbers(&own["level_ns"]), vec![0]].concat();
    for (level, ns) in column(&tape, "descend", "duration_ns").iter().enumerate() {
        assert!((own_ns[level + 1] + 100_000..=own_ns[level]).contains(ns), "{level}: {ns}");
    }
}

#[test]
fn the_mean_and_p99_are_within_5_percent_of_the_programs_own() {
    needs_root!();
    let subject = Subject::build("calls.c", &["-no-pie"]);
    let tape = record(subject.path(), &["work"], &[], &["timed", "500", "1", "0"]);
    let mut own_ns = numbers(&own_account(&tape)["work_ns"]);
    own_ns.sort_unstable();
    let row = &iotape_json(&["funcs", tape.path()])["rows"][0];
    assert_eq!((&row["function"], &row["count"]), (&"work".into(), &500.into()));
    for (figure, own_ns) in [("mean_ns", own_ns.iter().sum::<u64>() / 500), ("p99_ns", own_ns[494])]
    {
        let share = row[figure].as_f64().unwrap() / own_ns as f64;
        assert!((0.95..=1.0).contains(&share), "{figure} is {share} of {own_ns}");
    }
    let series = iotape_json(&["funcs", tape.path(), "--interval", "200ms"]);
    let counts =
        series["rows"].as_array().unwrap().iter().map(|row| row["count"].as_u64().unwrap());
    assert!(counts.len() >= 4 && counts.sum::<u64>() == 500, "{series}");
}

#[test]
fn a_slow_call_splits_into_what_the_program_says_it_did() {
    needs_root!();
    let (subject, disk) = (Subject::build("calls.c", &[]), FaultDisk::new(16 * MIB));
    disk.service_time(millis(45));
    let func = format!("{}:request", subject.path());
    let options = ["--disk", disk.name(), "--with", "offcpu,sched,futex", "--without", "system"];
    let command = ["--func", &func, "--", subject.path(), "mixed", disk.path()];
    let tape = Recorder::run(&[&options[..], &command].concat());
    let own = own_account(&tape);
    let call = &iotape_json(&["funcs", tape.path()])["slowest"][0];
    let ns = |of: &Value, part: &str| of[part].as_u64().unwrap_or_else(|| panic!("{part}: {of}"));

    // If the kernel skipped a switch during the call, the parts that need that source are unknown.
    let is_whole = ns(call, "unsplit_ns") == 0;
    let losses = tape.rows("loss");
    let lacks = |source: &str| {
        !is_whole
            && losses.iter().any(|it| it["source"] == source && it["cause"] == "missed-switch")
    };
    let part = |name: &str, sources: &[&str]| match call[name].is_null() {
        true if sources.iter().any(|source| lacks(source)) => None,
        _ => Some(ns(call, name)),
    };

    // The program counts its delays in the run queue as part of each wait.
    let delay_ns = part("run_queue_ns", &["sched"]).unwrap_or(0);
    let mut sum = delay_ns + ns(call, "unsplit_ns");
    for (name, sources) in
        [("block_ns", &[][..]), ("futex_ns", &[]), ("other_wait_ns", &["offcpu"])]
    {
        let Some(found) = part(name, sources) else { continue };
        assert!(found.abs_diff(ns(&own, name)) < delay_ns + 10 * MS, "{call} against {own}");
        sum += found;
    }
    if let Some(found) = part("on_cpu_ns", &["sched", "offcpu"]) {
        // It leaves out what the hypervisor took, which nothing else sees.
        assert!(is_whole && found + 5 * MS > ns(&own, "on_cpu_ns"), "{call} against {own}");
        sum += found;
    }
    assert_eq!(sum, ns(call, "duration_ns"), "{call}");
}
