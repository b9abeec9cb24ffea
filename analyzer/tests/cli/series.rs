use serde_json::json;

use crate::support::{Io, MS, READ, SECOND, Synthetic, assert_says, pick};

#[test]
fn a_histogram_counts_every_value_in_its_power_of_two() {
    let times = [0, 1023, 1024].into_iter().chain([2047; 600]);
    let tape = Synthetic::of(Vec::from_iter(times.map(|ns| Io { device_ns: Some(ns), ..READ })));
    let histogram = &tape.json(&["latency", "--hist"])["rows"][0]["histogram"];
    assert_eq!(
        pick(histogram, &["low_ns", "high_ns", "count"]),
        json!([[0, 1, 1], [512, 1024, 1], [1024, 2048, 601]])
    );
}

#[test]
fn a_request_counts_in_the_interval_in_which_it_began_or_else_the_first() {
    let io = |at_ns| Io { at_ns, device_ns: Some(1_500 * MS), ..READ };
    let tape = Synthetic::of([0, SECOND, 3_400 * MS].map(io));
    let rows = &tape.json(&["latency", "--interval", "1s", "--from", "1s"])["rows"];
    assert_eq!(
        pick(rows, &["start", "count"]),
        json!([["2023-11-14T22:13:21.000000000Z", 2], ["2023-11-14T22:13:23.000000000Z", 1]])
    );
}

#[test]
fn a_heat_map_fits_the_terminal_at_any_interval() {
    let tape = Synthetic::of([READ, Io { at_ns: 4 * SECOND, ..READ }]);
    for options in [&[][..], &["--interval", "10ms"]] {
        let text = tape.text(&[&["latency", "--heatmap"], options].concat());
        assert!(text.lines().all(|line| line.chars().count() <= 100), "{text}");
        assert_eq!(text.matches('·').count(), 3, "two requests and the legend: {text}");
    }
}

#[test]
fn an_interval_that_is_too_short_is_an_error() {
    let tape = Synthetic::of([READ]);
    for view in ["latency", "counters", "funcs", "system"] {
        assert_says(&tape.run(&[view, "--interval", "0s"]).failure(), "longer than 0");
    }
    assert_says(&tape.run(&["latency", "--interval", "1us"]).failure(), "of 50.0 µs or more");
}
