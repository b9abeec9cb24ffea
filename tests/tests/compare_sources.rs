//! `iotape compare` on live recordings of functions and locks.

use std::collections::BTreeMap;
use std::env;
use std::path::Path;
use std::process::Command;

use iotape_tests::pairs::{compare, outcome};
use iotape_tests::*;
use serde_json::Value;

/// `job` is the subject's arguments, and `options` the recorder's. `--func` gets `prepare`.
fn record(subject: &Subject, options: &str, job: &str) -> Tape {
    let options = options.replace("--func", &format!("--func={}:prepare", subject.path()));
    let command = ["--without=block", "--", subject.path()];
    Recorder::run(&Vec::from_iter(options.split(' ').chain(command).chain(job.split(' '))))
}

/// Each side is a build of its own, at another path.
fn judged(options: &str, jobs: [&str; 2]) -> Value {
    let [base, new] = jobs.map(|job| record(&Subject::build("gated.c", &[]), options, job));
    compare(&[base.path()], &[new.path()], &[])
}

#[track_caller]
fn row<'a>(answer: &'a Value, name: &str, metric: &str) -> &'a Value {
    let is_it =
        |row: &&Value| (row["function"] == name || row["lock"] == name) && row["metric"] == metric;
    let found = answer["rows"].as_array().unwrap().iter().find(is_it);
    found.unwrap_or_else(|| panic!("{name} has no {metric}: {answer:#}"))
}

/// A busy machine can truly slow one of two identical runs, so `how_often_it_is_right` scores the
/// verdict.
#[test]
fn a_function_and_a_lock_are_matched_between_two_builds() {
    needs_root!();
    let answer = judged("--func --with=futex", ["sleep 4 80 1000 1000 shared"; 2]);
    let calls = row(&answer, "prepare", "p50");
    assert!(calls["base_count"] == 320 && calls["new_count"] == 320, "{calls}");
    assert!(row(&answer, "table_lock", "p50")["change"].is_number(), "{answer:#}");
}

#[test]
fn a_slower_function_is_caught() {
    needs_root!();
    let jobs = ["sleep 1 100 1000 0 private", "sleep 1 100 10000 0 private"];
    let answer = judged("--func", jobs);
    assert_eq!(outcome(&answer), "regression, function", "{answer:#}");
    assert!(row(&answer, "prepare", "p50")["new_ns"].as_u64().unwrap() >= 10 * MS);
}

#[test]
fn new_contention_is_caught_in_a_sample_too_and_parking_is_not_counted() {
    needs_root!();
    let jobs = ["sleep 4 100 1000 1000 private", "sleep 4 100 1000 1000 shared"];
    let answer = judged("--with=futex --sample=2", jobs);
    assert_eq!(outcome(&answer), "regression, contention", "{answer:#}");
    assert_eq!(row(&answer, "table_lock", "wait_time")["verdict"], "regression");
    // The idle thread and the main one are parked for over 200 ms each.
    assert!(row(&answer, "*", "wait_time")["base_ns"].as_u64().unwrap() < 100 * MS, "{answer:#}");
}

#[test]
fn budgets_agree_with_duckdb() {
    needs_root!();
    let subject = Subject::build("gated.c", &[]);
    let tape = record(&subject, "--func --with=futex", "sleep 4 40 1000 1000 shared");
    let policy = tempfile::NamedTempFile::new().unwrap();
    let rules = "[[budget]]\nfunction = 'prep*'\ncalls = 160\n\
                 [[budget]]\nlock = 'table_lock'\nwaits = 0\nwait_time = '1h'";
    std::fs::write(&policy, rules).unwrap();
    let path = policy.path().to_str().unwrap();
    let answer = iotape(&["check", tape.path(), "--format=json", "--policy", path]).json();
    assert_eq!(outcome(&answer), "regression, contention");
    assert_eq!(row(&answer, "prep*", "calls")["new"], 160);
    let truth = duckdb(&format!(
        "select count(*) as n, sum(wait_ns)::bigint as ns from {} where op = 'wait' and result = 'ok'
         and lock in (select lock from {} where symbol = 'table_lock')",
        tape.table("futex"),
        tape.table("locks")
    ));
    assert_eq!(row(&answer, "table_lock", "waits")["new"], truth[0]["n"]);
    assert_eq!(row(&answer, "table_lock", "wait_time")["new_ns"], truth[0]["ns"]);
}

/// Each is a name, the recorder's options, the base's job, and the jobs that are worse. The base is
/// also held against other runs of itself.
const SCENARIOS: [(&str, &str, &str, &[&str]); 6] = [
    (
        "computing",
        "--func",
        "compute 1 2000 60 0 private",
        &["compute 1 2000 75 0 private", "compute 1 2000 60 0 private 50"],
    ),
    ("sleeping", "--func", "sleep 4 300 500 0 private", &["sleep 4 300 650 0 private"]),
    ("saturated", "--with=futex", "sleep 4 100 500 500 shared", &["sleep 4 100 500 1000 shared"]),
    ("light", "--with=futex", "compute 4 1000 80 10 shared", &["compute 4 1000 10 80 shared"]),
    ("hot", "--with=futex", "compute 4 40000 1 1 shared", &[]),
    ("calm", "--with=futex", "sleep 4 100 500 1000 private", &["sleep 4 100 500 1000 shared"]),
];

/// Prints the figures of docs/performance.md. Recordings that are in the folder already are used again.
#[test]
#[ignore = "a measurement, for the folder that IOTAPE_PAIRS names"]
fn how_often_it_is_right() {
    const RUNS: usize = 18;
    let folder = env::var("IOTAPE_PAIRS").expect("IOTAPE_PAIRS names a folder");
    let subject = Subject::build("gated.c", &[]);
    for (name, options, base, changed) in SCENARIOS {
        let jobs = [&[base, base], changed].concat();
        let mut sides = vec![Vec::new(); jobs.len()];
        for number in 0..RUNS {
            for (side, job) in jobs.iter().enumerate() {
                let path = format!("{folder}/{name}-{side}-{number}.tape");
                if !Path::new(&path).exists() {
                    run(Command::new("cp").args([
                        "-rT",
                        record(&subject, options, job).path(),
                        &path,
                    ]));
                }
                sides[side].push(path);
            }
        }
        for (job, new) in jobs.iter().zip(&sides).skip(1) {
            let tally = |runs: usize| {
                let mut outcomes = BTreeMap::<_, usize>::new();
                for pair in sides[0].chunks(runs).zip(new.chunks(runs)) {
                    let [base, new] = [pair.0, pair.1]
                        .map(|side| Vec::from_iter(side.iter().map(String::as_str)));
                    *outcomes.entry(outcome(&compare(&base, &new, &[]))).or_default() += 1;
                }
                outcomes
            };
            println!("{name}, against {job}: one run a side {:?}, three {:?}", tally(1), tally(3));
        }
    }
}
