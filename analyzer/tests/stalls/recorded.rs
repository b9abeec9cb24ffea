//! The real recordings in fixtures/, one of each cause.

use std::path::PathBuf;

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::support::{iotape, pick};

const CAUSES: [&str; 6] = ["hung", "flush", "heavy-writer", "slow-region", "device-pause", "queue"];

/// Relative, since the report's commands repeat it.
fn fixture(cause: &str) -> PathBuf {
    format!("../fixtures/stall-{cause}.tape").into()
}

fn view(cause: &str, arguments: &[&str]) -> String {
    iotape(&fixture(cause), arguments).success()
}

fn json(cause: &str, name: &str) -> Value {
    serde_json::from_str(&view(cause, &[name, "--format", "json"])).unwrap()
}

#[test]
fn each_recording_shows_its_cause_and_no_other() {
    for cause in CAUSES {
        let found = pick(&json(cause, "stalls")["rows"], &["cause"]);
        let found = found.as_array().unwrap();
        assert!(!found.is_empty() && found.iter().all(|row| *row == json!([cause])), "{found:?}");
    }
}

#[test]
fn a_steady_load_is_a_stall_only_if_it_starves_another() {
    for (load, expected) in [("saturated", json!([["saturated", "scanner"]])), ("mixed", json!([]))]
    {
        let tape = PathBuf::from(format!("../fixtures/steady-{load}.tape"));
        let answer = iotape(&tape, &["stalls", "--format", "json"]).success();
        let rows = &serde_json::from_str::<Value>(&answer).unwrap()["rows"];
        assert_eq!(pick(rows, &["cause", "culprit"]), expected, "{load}");
    }
}

#[test]
fn each_recording_reads_as_pinned() {
    for cause in CAUSES {
        for name in ["stalls", "report"] {
            assert_snapshot!(format!("{name}_{cause}"), view(cause, &[name]));
        }
    }
    for format in ["json", "csv"] {
        assert_snapshot!(format, view("heavy-writer", &["stalls", "--format", format]));
    }
}

#[test]
fn the_command_of_every_finding_runs_and_finds_rows() {
    for cause in CAUSES {
        let report = json(cause, "report");
        assert_eq!(report["findings"][0]["cause"], cause);
        for finding in report["findings"].as_array().unwrap() {
            let words: Vec<_> = finding["command"].as_str().unwrap().split(' ').collect();
            assert_eq!(PathBuf::from(words[2]), fixture(cause));
            let answer = view(cause, &[&words[1..2], &words[3..], &["--format", "json"]].concat());
            let answer: Value = serde_json::from_str(&answer).unwrap();
            assert!(!answer["rows"].as_array().unwrap().is_empty(), "{finding}");
        }
    }
}
