//! A window of a long recording opens only the intervals that it needs.

use std::fs;

use iotape_format::tables::{Call, FUNCS};

use crate::support::{INTERVAL_NS, Interval, Io, READ, SECOND, START_NS, Synthetic, assert_says};

const INTERVALS: i64 = 120;
const MINUTE: [&str; 4] = ["--from", "2m", "--to", "3m"];

/// Ten minutes, with a read in each interval. `change` is given each interval and its number.
fn long(change: impl Fn(&mut Interval, i64)) -> Synthetic {
    Synthetic::new((0..INTERVALS).map(|number| {
        let mut interval = Interval::from([Io { at_ns: number * INTERVAL_NS, ..READ }]);
        change(&mut interval, number);
        interval
    }))
}

/// The rows in the minute, and whether the answer is complete.
fn count(tape: &Synthetic, view: &[&str]) -> (u64, bool) {
    let answer = tape.json(&[view, &["--by", "all"], &MINUTE].concat());
    (answer["rows"][0]["count"].as_u64().unwrap(), answer["recording"]["complete"] == true)
}

fn ruin(tape: &Synthetic, table: &str, number: u64) {
    fs::write(tape.file(&format!("{table}/{number:06}.parquet")), "no Parquet").unwrap();
}

#[test]
fn segments_far_from_the_window_are_not_read() {
    let tape = long(|_, _| {});
    (0..10).chain(50..120).for_each(|number| ruin(&tape, "block", number));
    assert_eq!(count(&tape, &["latency"]), (12, true));
    assert_eq!(tape.json(&["latency"])["recording"]["complete"], false);
    ruin(&tape, "block", 30);
    assert_eq!(count(&tape, &["latency"]), (11, false));
}

#[test]
fn a_request_that_began_in_the_window_is_found_however_late_it_ended() {
    let hung = Io { at_ns: 150 * SECOND, device_ns: Some(352 * SECOND), ..READ };
    let tape = long(|interval, number| match number {
        30..100 => interval.inflight.push(Io { state: "unfinished", ..hung }),
        100 => interval.block.push(hung),
        _ => {}
    });
    ruin(&tape, "block", 101);
    assert_eq!(count(&tape, &["latency"]), (13, true));
}

#[test]
fn so_is_a_call_which_nothing_announces() {
    let tape = long(|_, _| {}).table(&FUNCS, [()], |writer, ()| Call {
        time_ns: START_NS + 150 * SECOND,
        duration_ns: Some(448 * SECOND),
        state: writer.text("done"),
        ..Call::default()
    });
    assert_eq!(count(&tape, &["latency", "--of", "funcs"]).0, 1);
}

#[test]
fn footers_that_cannot_be_read_hide_no_row() {
    for table in ["loss", "inflight"] {
        let tape = long(|_, _| {});
        (0..120).step_by(3).for_each(|number| ruin(&tape, table, number));
        assert_eq!(count(&tape, &["latency"]), (12, false), "{table}");
    }
}

#[test]
fn an_idle_window_does_not_pass_for_an_idle_recording() {
    let tape = long(|interval, number| interval.block.retain(|_| number == 0));
    let text = tape.text(&[&["latency", "--comm", "app"][..], &MINUTE].concat());
    assert_says(&text, "Nothing matches the filters. The recording holds 600 s from");
}

#[test]
fn what_is_said_of_loss_and_names_is_said_of_the_window() {
    let tape = long(|interval, number| {
        if number == 0 {
            (interval.lost, interval.block[0].comm) = (5, Some("backup"));
        }
    });
    let text = tape.text(&[&["top", "--comm", "backup"][..], &MINUTE].concat());
    assert_says(&text, "Near that time, the recording holds the comms app.");
    assert_says(&text, "Nothing was lost in or near this time.");
}

#[test]
fn a_host_pid_that_is_idle_in_the_window_is_not_taken_for_a_containers() {
    let tape = long(|interval, number| {
        interval.tasks = vec![(READ.pid, 7)];
        interval.block[0].pid = if number == 0 { 7 } else { READ.pid };
    });
    let answer = tape.json(&[&["top", "--pid", "7"][..], &MINUTE].concat());
    assert_eq!(answer["rows"], serde_json::json!([]));
}

#[test]
fn the_start_of_a_request_that_hung_into_the_window_is_opened_too() {
    let hung = Io { at_ns: 12 * SECOND, device_ns: Some(140 * SECOND), ..READ };
    let tape = long(|interval, number| match number {
        2..30 => interval.inflight.push(Io { state: "unfinished", ..hung }),
        30 => interval.block.push(hung),
        _ => {}
    });
    ruin(&tape, "block", 1);
    assert_eq!(count(&tape, &["latency"]), (13, true));
    ruin(&tape, "block", 2);
    assert_eq!(count(&tape, &["latency"]), (13, false));
}

#[test]
fn the_last_rate_of_a_series_has_the_requests_that_outlast_the_window() {
    let slow = Io { at_ns: SECOND, device_ns: Some(3 * SECOND), ..READ };
    let answer = Synthetic::of([slow; 4]).json(&["top", "--to", "2s", "--interval", "1s"]);
    assert_eq!((&answer["rows"][0]["ios"], &answer["rows"][0]["iops"]), (&4.into(), &4.0.into()));
}
