//! Pins the verdicts on the real recordings in fixtures/.

use std::process::Command;

use insta::assert_snapshot;
use serde_json::{Value, from_str};

fn compare([base, new]: [&str; 2], options: &[&str], status: i32) -> String {
    let mut iotape = Command::new(env!("CARGO_BIN_EXE_iotape"));
    iotape.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../fixtures"));
    iotape.args(["compare", &format!("compare-{base}.tape"), &format!("compare-{new}.tape")]);
    let output = iotape.args(options).output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(status), Vec::new()));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn tables() {
    for (new, status) in [("again", 0), ("device", 1), ("queue", 1)] {
        assert_snapshot!(new, compare(["base", new], &[], status));
    }
}

#[test]
fn other_formats() {
    for format in ["json", "markdown", "junit"] {
        let options = ["--op=read", "--format", format];
        assert_snapshot!(format, compare(["base", "device"], &options, 1));
    }
}

#[test]
fn each_change_is_put_down_to_its_cause() {
    for (pair, status, cause) in [
        (["base", "device"], 1, "device"),
        (["base", "queue"], 1, "queue"),
        (["flush-base", "flush"], 1, "flush"),
        (["tail-base", "tail"], 1, "device"),
        (["mix-base", "mix"], 0, "workload"),
    ] {
        let answer: Value = from_str(&compare(pair, &["--format=json"], status)).unwrap();
        assert_eq!(answer["cause"], cause, "{pair:?}");
    }
}

#[test]
fn more_work_is_the_cause_under_a_budget_on_it_too() {
    let rules = super::model::policy("[[budget]]\nios = '+5%'\nbytes = '+5%'\nflushes = '+5%'");
    let [base, new] =
        ["main", "change"].map(|it| format!("../fixtures/walkthroughs/gate-{it}.tape"));
    let mut iotape = Command::new(env!("CARGO_BIN_EXE_iotape"));
    iotape.args(["compare", &base, &new, "--format=json", "--policy"]).arg(rules.path());
    let answer: Value = serde_json::from_slice(&iotape.output().unwrap().stdout).unwrap();
    assert_eq!([&answer["verdict"], &answer["cause"]], ["regression", "workload"]);
}
