//! Pins each view of the real recording in fixtures/demo.tape.

use std::path::Path;

use insta::assert_snapshot;

use crate::support::{fixture, iotape};

fn view(arguments: &[&str]) -> String {
    iotape(Path::new("../fixtures/demo.tape"), arguments).success()
}

#[test]
fn info() {
    assert_snapshot!(view(&["info"]));
}

#[test]
fn latency() {
    assert_snapshot!(view(&["latency"]));
}

#[test]
fn report() {
    assert_snapshot!(view(&["report"]));
}

#[test]
fn report_as_json() {
    assert_snapshot!(view(&["report", "--format", "json"]));
}

#[test]
fn the_readme_shows_what_report_prints() {
    let readme = include_str!("../../../README.md");
    let shown = readme.split_once("$ iotape report fixtures/incident-saturated.tape\n").unwrap().1;
    let shown = shown.split_once("```").unwrap().0;
    let printed = iotape(&fixture("incident-saturated.tape"), &["report"]).success();
    shown.split("...\n").for_each(|part| assert!(printed.contains(part), "{part}\n{printed}"));
}
