//! Pins the verdicts on the real recordings in fixtures/.

use std::process::Command;

use insta::assert_snapshot;

fn against_the_base(new: &str, options: &[&str], status: i32) -> String {
    let mut iotape = Command::new(env!("CARGO_BIN_EXE_iotape"));
    iotape.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../fixtures"));
    iotape.args(["compare", "compare-base.tape", &format!("compare-{new}.tape")]);
    let output = iotape.args(options).output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(status), Vec::new()));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn tables() {
    for (new, status) in [("again", 0), ("device", 1), ("queue", 1)] {
        assert_snapshot!(new, against_the_base(new, &[], status));
    }
}

#[test]
fn other_formats() {
    for format in ["json", "markdown", "junit"] {
        assert_snapshot!(format, against_the_base("device", &["--op=read", "--format", format], 1));
    }
}
