//! `iotape futex` on synthetic recordings, for corner cases whose figures are known exactly.
//! tests/tests/sources/futex.rs has the real ones.

mod model;
mod recorded;

use crate::support::{READ, Synthetic, assert_says, pick};
use model::{Call, Delay, WAIT, WAKE, tape};
use serde_json::json;

#[test]
fn contention_ranks_above_longer_parking() {
    let counter = |expected| Call { lock: 2, expected, after: expected + 1, ns: 9_000, ..WAIT };
    let calls = [
        Call { lock: 1, ns: 10, ..WAIT },
        counter(1),
        counter(2),
        counter(3),
        Call { lock: 3, result: "timeout", after: 2, ns: 500, ..WAIT },
        Call { lock: 4, op: "lock-pi", ns: 20, ..WAIT },
        Call { lock: 5, expected: 0x8000_1234, ns: 30, ..WAIT },
        Call { lock: 6, expected: u32::MAX.into(), ns: 40, ..WAIT },
        Call { lock: 7, ..WAKE },
    ];
    let rows = &tape(&calls, &[]).json(&["futex"])["rows"];
    let expected = json!([
        [5, "lock"],
        [4, "pi"],
        [1, "lock"],
        [2, "idle"],
        [3, "idle"],
        [6, "idle"],
        [7, "wake-only"]
    ]);
    assert_eq!(pick(rows, &["address", "kind"]), expected);
}

#[test]
fn only_whole_waits_that_slept_are_in_the_distribution() {
    let ended = |result, ns| Call { result, ns, ..WAIT };
    let seen = |state| Call { state, ns: 9_000, ..WAIT };
    let calls = [
        ended("ok", 100),
        ended("timeout", 200),
        ended("interrupted", 300),
        ended("again", 1),
        ended("error", 1),
        seen("partial"),
        seen("unfinished"),
    ];
    let calls = calls.map(|call| Call { weight: 10, ..call });
    let rows = &tape(&calls, &[]).json(&["futex"])["rows"];
    let times = ["count", "min_ns", "p50_ns", "max_ns", "total_ns", "run_queue_ns"];
    assert_eq!(pick(rows, &times), json!([[30, 100, 200, 300, 6_000, null]]));
    let others = ["timeouts", "interrupted", "again", "errors", "partial", "unfinished"];
    assert_eq!(pick(rows, &others), json!([[10, 10, 10, 10, 10, 10]]));
}

#[test]
fn run_queue_delay_is_the_waiters_last_wake_within_the_wait() {
    let delay = |at_ns, ns| Delay { tid: WAIT.tid, at_ns, ns, preempted: false };
    let calls = [Call { at_ns: 1_000, ns: 1_000, ..WAIT }, Call { at_ns: 3_000, ns: 500, ..WAIT }];
    let earlier = [delay(900, 50), delay(1_100, 70)];
    let later = [
        delay(1_800, 100),
        Delay { preempted: true, ..delay(1_950, 20) },
        Delay { tid: 9, ..delay(1_960, 30) },
        delay(2_500, 40),
        delay(3_400, 11),
    ];
    let rows = &tape(&calls, &[&earlier, &later]).json(&["futex"])["rows"];
    assert_eq!(pick(rows, &["total_ns", "run_queue_ns"]), json!([[1_500, 111]]));
}

#[test]
fn the_join_holds_across_batches_of_waits() {
    let starts = (0..300_000).map(|turn| (turn % 7, turn * 100));
    let calls = Vec::from_iter(starts.map(|(tid, at_ns)| Call { tid, at_ns, ns: 600, ..WAIT }));
    let wake = |it: &Call| Delay { tid: it.tid, at_ns: it.at_ns + 550, ns: 3, preempted: false };
    let delays = Vec::from_iter(calls.iter().map(wake));
    let rows = &tape(&calls, &Vec::from_iter(delays.chunks(40_000))).json(&["futex"])["rows"];
    assert_eq!(pick(rows, &["count", "run_queue_ns"]), json!([[300_000, 900_000]]));
}

#[test]
fn impossible_numbers_print_in_every_format() {
    let extremes = [i64::MAX, i64::MIN + 1, -1].into_iter().flat_map(|n| {
        let call = Call { at_ns: n, ns: n, weight: n, lock: n, tid: n, other: n, ..WAIT };
        ["wait", "wake", "lock-pi", "newer"].map(|op| Call { op, ..call })
    });
    let delay = Delay { tid: i64::MAX, at_ns: i64::MAX, ns: i64::MAX, preempted: false };
    let tape = tape(&Vec::from_iter(extremes).repeat(2), &[&[delay]]);
    for by in ["lock", "thread", "lock,thread"] {
        assert_says(&tape.text(&["futex", "--by", by]), "Priority-inheritance locks");
        assert!(tape.json(&["futex", "--by", by])["rows"][0]["count"].is_u64());
        let csv = tape.run(&["futex", "--by", by, "--format", "csv"]);
        let widths = Vec::from_iter(csv.stdout.lines().map(|line| line.split(',').count()));
        assert!(widths.len() > 1 && widths.iter().all(|it| *it == widths[0]), "{}", csv.stderr);
    }
}

#[test]
fn an_empty_result_says_why() {
    assert_says(&tape(&[], &[]).text(&["futex"]), "Uncontended locking never reaches the kernel");
    assert_says(&Synthetic::of([READ]).run(&["futex"]).failure(), "record with --with futex");
}
