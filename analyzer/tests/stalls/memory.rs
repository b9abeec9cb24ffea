//! A program that reclaims memory in turns, each too short to matter alone.

use iotape_format::tables::{WAITS, Wait};
use serde_json::{Value, json};

use crate::support::{MS, SECOND, START_NS};
use crate::system::model::with_block;

/// Reclaim takes 50 ms at each of 3, 5, 7 and 9 s. The pressure lasts from 6 s to 12 s.
fn report(pressure_percent: i64) -> Value {
    let stalled_us = |second: i64| 10_000 * pressure_percent * (second.clamp(6, 12) - 6);
    let tape = with_block(Vec::new(), |second| vec![("pressure/memory some", stalled_us(second))]);
    let tape = tape.source("waits", |_| ()).table(&WAITS, [3, 5, 7, 9], |w, second| {
        let [comm, call, reason, state] =
            ["ledger", "write", "memory", "done"].map(|it| w.text(it));
        let (time_ns, duration_ns, call) = (START_NS + second * SECOND, 50 * MS, Some(call));
        Wait { time_ns, pid: 1, tid: 1, comm, call, reason, state, duration_ns, ..Wait::default() }
    });
    tape.json(&["report"])
}

#[test]
fn under_pressure_they_are_one_episode_from_the_first_until_a_second_after_the_last() {
    let report = report(40);
    let first = &report["findings"][0];
    assert_eq!(
        json!([report["verdict"], first["cause"], first["start_ns"], first["end_ns"]]),
        json!(["degraded", "memory", START_NS + 3 * SECOND, START_NS + 10 * SECOND + 50 * MS])
    );
    assert_eq!(first.to_string().matches("Memory pressure").count(), 1, "{first}");
}

#[test]
fn without_pressure_they_are_nothing() {
    assert_ne!(report(5)["verdict"], "degraded");
}
