use super::model::*;
use crate::support::{Io, MS, READ, Synthetic, disk};

/// 1,000 reads, 1,000 writes of 3 ms of which 10 have FUA and one fails, and 100 flushes.
fn job() -> Synthetic {
    let write = |n| Io {
        rwbs: if n < 10 { "WFS" } else { "WS" },
        error: if n == 500 { 5 } else { 0 },
        queue_ns: Some(2 * MS),
        ..WRITE
    };
    let commands = ios(100, |_| Io { op: "device-flush", rwbs: "FF", ..READ });
    Synthetic::of([ios(1_000, |_| READ), ios(1_000, write), ios(100, |_| FLUSH), commands].concat())
}

#[test]
fn each_budget_is_met_at_its_limit_and_exceeded_below_it() {
    let tape = job();
    let p99 = tape.json(&["latency", "--op", "write"])["rows"][0]["p99_ns"].as_u64().unwrap();
    let cases = [
        ("ios = {}", 2_100, "workload"),
        ("op = 'read'\nios = {}", 1_000, "workload"),
        ("bytes = {}", 1_999 * 4096, "workload"),
        ("flushes = {}", 110, "workload"),
        ("errors = {}", 1, "device"),
        ("op = 'write'\np99 = '{}ns'", p99, "queue"),
        ("op = 'flush'\npart = 'flush'\nmax = '{}ns'", MS as u64, "flush"),
    ];
    for (budget, value, cause) in cases {
        let limit =
            |limit: u64| format!("[[budget]]\n{}", budget.replace("{}", &limit.to_string()));
        check(&tape, &limit(value)).is("pass");
        check(&tape, &limit(value - 1)).is(&format!("regression, {cause}"));
    }
}

#[test]
fn a_rise_is_measured_from_the_base_whatever_the_speed() {
    let rules = "threshold = 'off'\n[[budget]]\nios = '+5%'\nbytes = '+5%'\nflushes = '+5%'";
    let (base, slow) = (run(100, |_| READ), slowed(READ, 3.0));
    compare_by(&base, &run(105, |_| slow), rules).is("pass");
    compare_by(&base, &run(106, |_| slow), rules).is("regression, workload");
    compare_by(&base, &run(100, |n| if n == 0 { FLUSH } else { READ }), rules)
        .is("regression, workload");
    check(&base, rules).is("inconclusive").says("needs a baseline");
}

#[test]
fn a_budget_that_matches_nothing_passes_only_for_an_op_that_never_occurred() {
    let tape = job();
    check(&tape, "[[budget]]\nop = 'discard'\nios = 0").is("pass");
    for budget in ["op = 'discard'\np50 = '1s'", "disk = 'sdz'\nerrors = 0", "comm = 'x'\nios = 9"]
    {
        check(&tape, &format!("[[budget]]\n{budget}")).is("inconclusive").says("no I/O matches");
    }
}

#[test]
fn stacked_disks_count_each_io_once() {
    let tape =
        run(200, |n| if n % 2 == 0 { Io { disk: "dm-0", leaf: false, ..READ } } else { READ });
    let tape = tape.with(|manifest| manifest.disks.push(disk("dm-0", &["sda"])));
    assert_eq!(check(&tape, "[[budget]]\nios = 100").is("pass").row(&["ios"])["new"], 100);
}

fn compare_by_budget(new: &[Synthetic], budget: &str) -> Answer {
    let rules = policy(format!("threshold = 'off'\n[[budget]]\n{budget}"));
    compare_runs(&[steady(READ)], new, &["--policy", text(rules.path())])
}

#[test]
fn the_worst_run_decides_a_maximum_and_its_cause() {
    let slow = Io { queue_ns: Some(300 * MS), ..READ };
    let new = [steady(READ), run(2_000, |n| if n == 7 { slow } else { READ }), steady(READ)];
    let answer = compare_by_budget(&new, "max = '50ms'").is("regression, queue");
    assert_eq!(answer.row(&["max"])["new_ns"].as_i64().unwrap() / (10 * MS), 30);
    compare_by_budget(&new, "part = 'queue'\nmax = '50ms'").is("regression, queue");
    compare_by_budget(&new, "max = '302ms'").is("pass");
}

#[test]
fn a_run_with_no_time_in_a_part_does_not_excuse_the_others() {
    let new = [steady(READ), steady(Io { queue_ns: Some(300 * MS), ..READ })];
    compare_by_budget(&new, "part = 'queue'\np99 = '50ms'").is("regression, queue");
}

#[test]
fn a_request_whose_start_or_end_was_not_seen_can_exceed_a_maximum() {
    let slow = Io { device_ns: Some(300 * MS), ..READ };
    for io in [Io { state: "unfinished", ..slow }, Io { state: "partial", queue_ns: None, ..slow }]
    {
        let tape = run(100, |n| if n == 7 { io } else { READ });
        for part in ["total", "device"] {
            let budget = |limit| format!("[[budget]]\npart = '{part}'\nmax = '{limit}'");
            check(&tape, &budget("50ms")).is("regression, device");
            check(&tape, &budget("1s")).is("pass");
        }
    }
}
