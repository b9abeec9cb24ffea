//! Two programs that go by one name.

use serde_json::json;

use super::model::*;
use crate::support::{Io, MS, READ, SECOND, Synthetic, assert_says};

/// The disk does 500 IOPS. `pid` gives the submitter of each request, from a number below 1,000.
fn capped(pid: fn(i64) -> i64) -> Synthetic {
    Synthetic::of(
        closed_loop(64, |now, luck| {
            (
                if now < SECOND { MS / 50 } else { 2 * MS },
                Io { pid: pid(luck), comm: Some("python3"), ..READ },
            )
        })
        .into_iter()
        .filter(|io| io.at_ns >= SECOND)
        .collect::<Vec<_>>(),
    )
}

#[test]
fn a_process_that_did_little_of_its_namesakes_load_is_its_victim() {
    let report = capped(|luck| if luck < 20 { 7 } else { 8 }).json(&["report"]);
    let first = &report["findings"][0];
    assert_eq!(
        json!([report["verdict"], first["cause"], first["culprit"]]),
        json!(["degraded", "saturated", "python3"])
    );
    assert_says(report["summary"].as_str().unwrap(), "I/O in another python3 took up to");
    assert_says(first["text"].as_str().unwrap(), "PID 8");
}

#[test]
fn the_like_processes_of_one_benchmark_are_no_victims() {
    assert_eq!(capped(|luck| luck % 16).json(&["report"])["verdict"], "healthy");
}
