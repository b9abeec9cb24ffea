use serde_json::json;

use super::model::{Call, call};
use crate::support::{MS, Synthetic, assert_says, pick};

fn of(calls: &[Call]) -> Synthetic {
    Synthetic::of([]).calls(calls)
}

#[test]
fn percentiles_are_of_the_calls_that_returned() {
    let mut calls = Vec::from_iter((1..=100).map(|ms| call(ms, ms)));
    calls.extend([
        Call { state: "unfinished", ending: "stop", ..call(200, 4800) },
        Call { state: "unfinished", ending: "unwound", duration_ns: None, ..call(300, 0) },
        Call { state: "partial", duration_ns: None, ..call(0, 0) },
        Call { function: "other", ..call(0, 7) },
    ]);
    let tape = of(&calls);
    let answer = tape.json(&["funcs", "--slowest", "3"]);
    assert_eq!(
        pick(&answer["rows"], &["function", "count", "mean_ns", "p99_ns", "unfinished", "partial"]),
        json!([["other", 1, 7 * MS, 7 * MS, 0, 0], ["work", 100, 50_500_000, 99 * MS, 2, 1]])
    );
    assert_eq!(
        pick(&answer["slowest"], &["duration_ns", "state"]),
        json!([[4800 * MS, "unfinished"], [100 * MS, "done"], [99 * MS, "done"]])
    );
    let buckets = pick(&answer["rows"][1]["histogram"], &["count"]);
    assert_eq!(buckets, json!([[1], [1], [2], [4], [8], [17], [34], [33]]));

    let text = tape.text(&["funcs"]);
    for phrase in
        ["≥4.80 s", "1 call still open", "1 call left by an exception", "1 call begun", "█"]
    {
        assert_says(&text, phrase);
    }
    let csv = tape.run(&["funcs", "--format", "csv", "--function", "oth"]).stdout;
    assert!(csv.starts_with("function,binary,count,") && csv.lines().count() == 2, "{csv}");
}

#[test]
fn a_series_marks_where_calls_were_lost() {
    let calls = [call(100, 1), call(900, 3), call(1500, 5), call(4000, 7)];
    let series =
        |source| of(&calls).losing_during(source, 1900..2100).json(&["funcs", "--interval", "1s"]);
    let columns = ["function", "count", "max_ns", "gap"];
    assert_eq!(
        pick(&series("funcs")["rows"], &columns),
        json!([
            ["work", 2, 3 * MS, false],
            ["work", 1, 5 * MS, true],
            [null, 0, null, true],
            ["work", 1, 7 * MS, false]
        ])
    );
    assert_eq!(series("funcs")["recording"]["lost"], 9);
    assert_eq!(pick(&series("block")["rows"], &["gap"]), json!([[false], [false], [false]]));
}

#[test]
fn an_empty_result_says_why() {
    assert_says(&Synthetic::of([]).run(&["funcs"]).failure(), "record with --func");
    assert_says(&of(&[]).text(&["funcs"]), "inlined");
    assert_says(&of(&[call(0, 1)]).text(&["funcs", "--comm", "x"]), "Nothing matches the filters");
}

#[test]
fn hostile_rows_are_survived_and_stay_text() {
    let calls = [i64::MAX, -5, 0].map(|ns| Call {
        function: "\x1b[2J",
        duration_ns: Some(ns),
        ..call(1, 0)
    });
    let tape = of(&calls).sleeps(&[]).delays(&[]);
    assert!(!tape.text(&["funcs", "--interval", "1s", "--hist"]).contains('\x1b'));
    assert_eq!(tape.json(&["funcs"])["rows"][0]["count"], 2);
}
