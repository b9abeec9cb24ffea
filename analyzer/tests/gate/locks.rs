//! The `futex` source.

use super::model::*;
use super::threads::*;
use crate::support::{MS, SECOND, Synthetic};

fn all(count: i64, wait: Wait) -> Synthetic {
    waits(count, |_| wait)
}

fn lasting(count: i64, ns: i64) -> Synthetic {
    all(count, Wait { ns, ..WAIT })
}

#[test]
fn longer_waits_and_more_waits_are_contention() {
    let base = all(1_000, WAIT);
    compare(&base, &all(1_000, WAIT), &[]).is("pass");
    let longer = compare(&base, &lasting(500, 2 * MS), &[]).is("regression, contention");
    assert_eq!(longer.row(&["table_lock", "p50"])["verdict"], "regression");
    assert_eq!(longer.row(&["table_lock", "wait_time"])["verdict"], "pass");
    let more = compare(&base, &all(2_000, WAIT), &[]).is("regression, contention");
    assert_eq!(more.row(&["table_lock", "p50"])["verdict"], "pass");
    assert_eq!(more.row(&["table_lock", "wait_time"])["verdict"], "regression");
}

#[test]
fn one_run_a_side_needs_a_larger_rise_than_several_or_a_named_row() {
    let [base, new] = [MS, 13 * MS / 10].map(|ns| [(); 3].map(|()| lasting(1_000, ns)));
    let lone = compare(&base[0], &new[0], &[]).is("pass");
    assert_eq!(lone.row(&["table_lock", "p50"])["verdict"], "noise");
    compare_runs(&base, &new, &[]).is("regression, contention");
    let named = "[[row]]\nlock = 'table_lock'\nmetric = 'p50'\nthreshold = '20%'";
    compare_by(&base[0], &new[0], named).is("regression, contention");
}

#[test]
fn contention_where_there_was_none_is_seen() {
    let (calm, contended) = (all(0, WAIT), all(1_000, WAIT));
    compare(&calm, &calm, &[]).is("pass");
    let answer = compare(&calm, &contended, &[]).is("regression, contention");
    let row = answer.row(&["table_lock", "wait_time"]);
    assert!(row["base_ns"] == 0 && row["new_count"] == 1_000 && row["verdict"] == "regression");
    assert_eq!(compare(&contended, &calm, &[]).is("pass").row(&["*"])["verdict"], "better");
    compare_by(&calm, &contended, "[[row]]\nlock = '*'\nthreshold = 'off'").is("inconclusive");

    let symbols = Vec::from_iter((0..10).map(|n| &*format!("lock_{n}").leak()));
    let scattered = waits(1_000, |n| Wait { symbol: Some(symbols[n as usize % 10]), ..WAIT });
    let answer = compare(&calm, &scattered, &[]).is("regression, contention");
    assert_eq!(answer.row(&["lock_0", "wait_time"])["verdict"], "pass");
}

#[test]
fn waits_that_cost_little_fail_nothing() {
    let (base, new) = (lasting(1_000, MS / 100), lasting(1_000, MS / 10));
    let answer = compare(&base, &new, &[]).is("pass");
    assert_eq!(answer.row(&["table_lock", "p50"])["verdict"], "worse");
    let finer = "[[row]]\nlock = '*'\nmetric = 'wait_time'\nmin_delta = '20ms'";
    compare_by(&base, &new, finer).is("regression, contention");
    compare_by(&all(0, WAIT), &all(0, WAIT), &finer.replace('*', "table_lock")).is("pass");
    compare(&lasting(4_000, MS), &lasting(1_000, 3 * MS), &[]).is("pass");
}

#[test]
fn parking_is_never_contention() {
    let parked = |ns| {
        waits(1_000, |n| Wait {
            expected: 0,
            ns,
            state: ["done", "unfinished"][n as usize % 2],
            ..WAIT
        })
    };
    let answer = compare(&parked(MS), &parked(SECOND), &[]).is("pass");
    assert_eq!(answer.0["rows"].as_array().unwrap().len(), 1);
    check(&parked(SECOND), "[[budget]]\nlock = '*'\nwaits = 0").is("pass");
}

#[test]
fn a_lock_without_a_symbol_goes_by_its_threads_and_a_renamed_one_is_not_new() {
    let heap = |comm, ns| all(1_000, Wait { symbol: None, comm, ns, ..WAIT });
    let (base, new) = (heap("worker-1", MS), heap("worker-12", 2 * MS));
    let answer = compare(&base, &new, &[]).is("regression, contention");
    assert_eq!(answer.row(&["(unnamed)", "worker-*", "p50"])["verdict"], "regression");
    let renamed = compare(&base, &all(1_000, WAIT), &[]).is("pass");
    assert_eq!(renamed.row(&["table_lock", "wait_time"])["verdict"], "unmatched");
    compare(&base, &lasting(1_000, 2 * MS), &[]).is("regression, contention");
}

#[test]
fn a_sampled_row_stands_for_many() {
    let (whole, sample) = (all(2_000, WAIT), all(200, Wait { weight: 10, ..WAIT }));
    let answer = compare(&sample, &whole, &[]).is("pass").says("One call in 10");
    let row = answer.row(&["table_lock", "wait_time"]);
    assert!(row["base_count"] == 2_000 && row["change"].as_f64().unwrap().abs() < 0.01, "{row}");
    assert_eq!(answer.row(&["table_lock", "p99"])["verdict"], "too-few-samples");
    compare(&all(200, WAIT), &sample, &[]).is("regression, contention");
    let budget = |limit| format!("[[budget]]\nlock = '*'\n{limit}");
    check(&sample, &budget("waits = 1999")).is("regression, contention");
    check(&sample, &budget("max = '1s'")).is("inconclusive").says("--sample");
}

#[test]
fn loss_a_wait_that_never_ends_and_another_scope_are_doubts() {
    let calm = all(0, WAIT);
    compare(&calm, &all(0, WAIT).losing("futex", 9), &[]).is("inconclusive").says("futex rows");
    let stuck = all(1, Wait { ns: 4 * SECOND, state: "unfinished", ..WAIT });
    compare(&calm, &stuck, &[]).is("inconclusive").says("a wait had not ended");
    for limit in ["wait_time", "max", "p99"] {
        check(&stuck, &format!("[[budget]]\nlock = '*'\n{limit} = '1s'")).is("inconclusive");
    }
    let followed = all(0, WAIT).with(|manifest| {
        manifest.options.command = vec!["job".into()];
        manifest.ended.as_mut().unwrap().cause = "command".into();
    });
    compare(&followed, &calm, &[]).is("inconclusive").says("following a COMMAND");
}

#[test]
fn budgets_name_locks() {
    let tape = all(100, WAIT);
    let budget = |name, limit| format!("[[budget]]\nlock = '{name}'\n{limit}");
    check(&tape, &budget("table_*", "wait_time = '110ms'\nwaits = 100\np99 = '2ms'")).is("pass");
    for limit in ["wait_time = '90ms'", "waits = 99", "p50 = '500us'", "max = '1ms'"] {
        check(&tape, &budget("table_lock", limit)).is("regression, contention");
    }
    check(&tape, &budget("table_lock", "p99 = '1ms'")).is("inconclusive").says("100 waits");
    check(&tape, &budget("log_lock", "waits = 0")).is("pass").says("never contended");
    compare_by(&tape, &all(110, WAIT), &budget("*", "waits = '+5%'")).is("regression, contention");
}

#[test]
fn a_budget_for_a_comm_covers_its_pool() {
    let comms = ["worker-1", "worker-12", "other"];
    let tape = waits(30, |n| Wait { symbol: None, comm: comms[n as usize % 3], ..WAIT });
    for comm in ["worker-*", "worker-1"] {
        let budget =
            |most| format!("[[budget]]\nlock = '(unnamed)'\ncomm = '{comm}'\nwaits = {most}");
        check(&tape, &budget(20)).is("pass");
        check(&tape, &budget(19)).is("regression, contention");
    }
    let budget = |key| format!("[[budget]]\nlock = '*'\n{key}\nwaits = 0");
    check(&tape, &budget("comm = 'wroker-*'")).is("inconclusive").says("comm wroker-*");
    check(&tape, &budget("cgroup = '(command)'")).is("inconclusive").says("--own-cgroup");
}

#[test]
fn absurd_numbers_cause_no_panic() {
    let tape = |wait: Wait| all(50, wait).and_calls(50, |_| Call { ns: Some(wait.ns), ..CALL });
    let rules = "[[budget]]\nlock = '*'\nwaits = '+5%'\nwait_time = '1s'\np50 = '1s'";
    for (ns, weight) in [(i64::MAX, i64::MAX), (-1, -1), (0, 0), (i64::MIN, i64::MAX)] {
        let runs = || [(); 2].map(|()| tape(Wait { ns, weight, ..WAIT }));
        let answer = compare_runs(&runs(), &runs(), &["--policy", text(policy(rules).path())]);
        assert!(answer.row(&["*", "wait_time"])["new_ns"].is_u64());
    }
}
