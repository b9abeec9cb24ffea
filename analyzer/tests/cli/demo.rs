//! Pins each view of the real recording in fixtures/demo.tape.

use std::path::Path;

use insta::assert_snapshot;

use crate::support::iotape;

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
