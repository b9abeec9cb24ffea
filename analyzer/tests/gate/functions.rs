//! The `funcs` source.

use std::fs;

use super::model::*;
use super::threads::*;
use crate::support::{MS, READ, SECOND, Synthetic, assert_says};

const SLOW: Call = Call { ns: Some(13 * MS / 10), ..CALL };
const PUT: Call = Call { function: "db::put(int)", ..CALL };

fn all(call: Call) -> Synthetic {
    calls(2_000, |_| call)
}

fn halves(one: Call, other: Call) -> Synthetic {
    calls(4_000, |n| if n % 2 == 0 { one } else { other })
}

#[test]
fn a_function_gets_the_figures_of_a_disk_with_the_same_times() {
    let of_disk = compare(&steady(READ), &steady(slowed(READ, 1.3)), &[]);
    let of_function = compare(&all(CALL), &all(SLOW), &[]).is("regression, function");
    for metric in ["p50", "p99", "p999"] {
        let rows = [&of_disk, &of_function].map(|answer| answer.row(&[metric, "total"]));
        for key in ["base_ns", "change", "change_low", "change_high", "base_count", "verdict"] {
            assert_eq!(rows[0][key], rows[1][key], "{metric} {key}");
        }
    }
    assert_eq!(of_function.row(&[CALL.function])["table"], "funcs");
}

#[test]
fn thresholds_and_rows_of_the_policy_apply_to_each_function() {
    let (base, new) = (halves(CALL, PUT), halves(SLOW, PUT));
    compare(&base, &base, &[]).is("pass");
    let answer = compare(&base, &new, &["--op=read"]).is("regression, function");
    assert_eq!(answer.row(&[PUT.function, "p50"])["verdict"], "pass");
    assert_eq!(compare(&new, &base, &[]).row(&[CALL.function, "p50"])["verdict"], "better");
    compare(&base, &new, &["--threshold=40%"]).is("pass");
    compare(&base, &new, &["--min-delta=1ms"]).is("pass");
    compare(&base, &new, &["--threshold=off"]).is("inconclusive");
    let rule = |name| format!("[[row]]\nfunction = '{name}'\nthreshold = 'off'");
    compare_by(&base, &new, &rule("db::get")).is("pass");
    compare_by(&base, &new, &rule("*put")).is("regression, function");
    compare_by(&base, &new, "[[row]]\nthreshold = 'off'").is("regression, function").says("no row");
    let tail = "[[row]]\nfunction = 'db::*'\nmetric = 'p999'\nthreshold = '5%'";
    compare_by(&base, &base, tail).is("inconclusive").says("the policy names it");
}

#[test]
fn a_slower_tail_and_the_spread_between_runs_count() {
    let tail =
        calls(5_000, |n| if n % 30 == 0 { Call { ns: Some(10 * MS), ..CALL } } else { CALL });
    let answer = compare(&all(CALL), &tail, &[]).is("regression, function");
    assert_eq!(answer.row(&["p50"])["verdict"], "pass");
    let runs = |tenths: [i64; 3]| tenths.map(|n| all(Call { ns: Some(n * MS / 10), ..CALL }));
    compare_runs(&runs([8, 10, 14]), &runs([9, 13, 15]), &[]).is("pass");
    compare_runs(&runs([10; 3]), &runs([13; 3]), &[]).is("regression, function");
}

#[test]
fn more_calls_from_a_slow_caller_are_a_change_of_workload() {
    let scan = Call { comm: "scan-1", ns: Some(5 * MS), ..CALL };
    let mixed = |fifths| calls(5_000, |n| if n % 5 < fifths { scan } else { CALL });
    compare(&mixed(1), &mixed(4), &[]).is("pass, workload");
    let split = compare(&mixed(1), &mixed(4), &["--by=comm"]).is("pass");
    assert_eq!(split.row(&["scan-*", "p50"])["new_count"], 4_000);
}

#[test]
fn what_one_side_lacks_is_said() {
    let answer = compare(&halves(CALL, PUT), &all(CALL), &[]).is("pass");
    let answer = answer.says("only the base has calls: function db::put(int)");
    assert_eq!(answer.row(&[PUT.function])["verdict"], "unmatched");
    compare(&all(CALL), &halves(CALL, PUT), &[]).is("pass").says("only the new side has calls");
    compare(&all(CALL), &all(PUT), &[]).is("inconclusive").says("the base has function db::get");

    let (disk, both) = (steady(READ), steady(READ).and_calls(2_000, |_| CALL));
    compare(&disk, &both, &[]).is("pass").says("has the funcs source");
    compare(&both, &disk, &[]).is("inconclusive").says("record with --func");
    compare(&both, &all(SLOW), &[]).is("regression, function").says("has the block source");
    compare(&disk, &all(CALL), &[]).is("inconclusive");
    assert_says(&without_block().run(&["compare", text(disk.path())]).failure(), "no block table");
}

#[test]
fn a_quiet_disk_is_no_obstacle_but_an_uncalled_function_is() {
    let job = |ios, calls| run(ios, |_| READ).and_calls(calls, |_| CALL);
    for ios in [0, 5] {
        compare(&job(ios, 100), &job(ios, 100), &[]).is("pass").says("too little block I/O");
    }
    compare(&job(100, 100), &job(0, 100), &[]).is("inconclusive");
    compare(&job(100, 0), &job(100, 0), &[]).is("inconclusive").says("0% of the calls");
    compare_by(&job(100, 0), &job(100, 0), "[[budget]]\nerrors = 0").is("pass").says("No function");
    compare(&job(100, 5), &job(100, 5), &[]).is("inconclusive").says("of the calls");
}

#[test]
fn the_lowest_layer_that_regressed_is_the_cause() {
    let job = |disk, ns| {
        let tape = steady(slowed(READ, disk)).and_waits(1_000, |_| Wait { ns, ..WAIT });
        tape.and_calls(2_000, |_| Call { ns: Some(ns * ns / MS), ..CALL })
    };
    compare(&job(1.0, MS), &job(1.2, 3 * MS), &[]).is("regression, device");
    compare(&job(1.0, MS), &job(1.0, 3 * MS), &[]).is("regression, contention");
}

#[test]
fn loss_spoils_only_its_own_source() {
    let job = |disk, call| steady(slowed(READ, disk)).and_calls(2_000, |_| call);
    let base = job(1.0, CALL);
    let lossy = job(1.0, SLOW).losing("funcs", 100);
    let answer = compare(&base, &lossy, &[]).is("inconclusive").says("100 of 2,100 funcs rows");
    assert_eq!(answer.0["recording"]["lost"], 100);
    check(&lossy, "[[budget]]\nerrors = 0").is("pass");
    compare(&base, &job(1.0, CALL).losing("funcs", 10), &[]).is("pass");
    compare(&base, &job(2.0, CALL).losing("funcs", 100), &[]).is("regression, device");
    compare(&base, &job(1.0, SLOW).losing("block", 100), &[]).is("regression, function");
    let damaged = job(1.0, CALL);
    fs::write(damaged.file("funcs/000000.parquet"), "PAR1").unwrap();
    compare(&base, &damaged, &[]).is("inconclusive").says("funcs segments");
}

#[test]
fn calls_that_never_return_are_a_doubt_if_the_base_had_none_like_them() {
    let with = |count, ns| {
        calls(2_000, |n| if n < count { Call { ns, state: "unfinished", ..CALL } } else { CALL })
    };
    compare(&all(CALL), &with(4, Some(MS)), &[]).is("pass");
    let (hung, unwound) = (with(1, Some(4 * SECOND)), with(200, None));
    compare(&all(CALL), &hung, &[]).is("inconclusive").says("a call had not ended");
    compare(&all(CALL), &unwound, &[]).is("inconclusive").says("were not seen to return");
    compare(&hung, &hung, &[]).is("pass");
    compare(&unwound, &unwound, &[]).is("pass");
    check(&hung, "[[budget]]\nfunction = '*'\nmax = '1s'").is("regression, function");
    check(&unwound, "[[budget]]\nfunction = '*'\np99 = '1s'").says("200 calls never finished");
}

#[test]
fn calls_that_jump_out_of_sight_are_a_doubt_even_if_the_base_has_them() {
    let jumping = Call { state: "unfinished", cut_by: "tail-call", ..CALL };
    let tape = calls(2_000, |n| if n % 5 == 0 { jumping } else { CALL });
    compare(&tape, &tape, &[]).is("inconclusive").says("they ended in a jump");
    check(&tape, "[[budget]]\nfunction = '*'\nmax = '1s'").is("inconclusive").says("in a jump");
}

#[test]
fn budgets_name_functions() {
    let tape = halves(SLOW, PUT).with(|manifest| {
        let settings = &mut manifest.sources.entry("funcs".into()).or_default().settings;
        settings.insert("functions".into(), "db::get(int); db::put(int); abort".into());
    });
    let budget = |name, limit| format!("[[budget]]\nfunction = '{name}'\n{limit}");
    check(&tape, &budget("db::put", "p99 = '1.1ms'\ncalls = 2000")).is("pass");
    check(&tape, &budget("db::get", "p99 = '1.1ms'")).is("regression, function");
    let together = check(&tape, &budget("db::*", "calls = 3999")).is("regression, workload");
    assert_eq!(together.row(&["db::*", "calls"])["new"], 4_000);
    check(&tape, &budget("abort", "calls = 0")).is("pass");
    check(&tape, &budget("abrot", "calls = 0")).is("inconclusive").says("no call matches");
    check(&tape, &budget("db::get", "p999 = '1s'")).is("inconclusive").says("2,000 calls");
    check(&tape, "[[budget]]\nerrors = 0").is("inconclusive").says("block source is missing");
    check(&steady(READ), &budget("*", "calls = 1")).is("inconclusive").says("--func");
    compare_by(&all(SLOW), &tape, &budget("*", "calls = '+5%'")).is("regression, workload");
}

#[test]
fn every_format_names_the_function() {
    let [base, new] = [CALL, SLOW].map(|call| all(Call { function: "Vec<T>::a|b", ..call }));
    let shown = |format| base.run(&["compare", text(new.path()), "--format", format]).stdout;
    assert_says(&shown("table"), "function Vec<T>::a|b: 2,000 calls in the base, 2,000 new");
    assert_says(&shown("markdown"), r"- function Vec\<T\>::a\|b: total p50 went from");
    assert_says(
        &shown("junit"),
        r#"classname="function Vec&lt;T&gt;::a|b" name="total p50"><failure"#,
    );
}
