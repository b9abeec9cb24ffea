//! `compare` and `check` judge what a capture saw, and nothing else.

use std::fmt::Write;

use iotape_tests::*;
use serde_json::Value;

use crate::lacking::with_only;
use crate::records::{COMPLETE, ISSUE};
use crate::support::*;

/// Synthetic: 2,000 reads of about `ms` each, as biosnoop prints them.
fn snooped(ms: f64, queue_ms: Option<f64>) -> Imported {
    let heading = if queue_ms.is_some() { "QUE(ms)" } else { "" };
    let mut text = format!("TIME(s) COMM PID DISK T SECTOR BYTES {heading} LAT(ms)\n");
    let queue = queue_ms.map(|ms| format!("{ms:.3}")).unwrap_or_default();
    for line in 0..2000 {
        let (time, ms) = (f64::from(line) / 100.0, ms * (1.0 + f64::from(line % 7) / 100.0));
        writeln!(text, "{time:.6} db 7 sda R {} 4096 {queue} {ms:.3}", line * 64).unwrap();
    }
    import_bytes(text)
}

fn judge(arguments: &[&str]) -> Value {
    serde_json::from_str(&iotape(&[arguments, &["--format=json"]].concat()).stdout).unwrap()
}

fn rows<'a>(answer: &'a Value, metric: &str) -> Vec<&'a Value> {
    answer["rows"].as_array().unwrap().iter().filter(|row| row["metric"] == metric).collect()
}

#[test]
fn without_queue_time_device_time_is_gated() {
    let (base, slower) = (snooped(1.0, None), snooped(1.3, None));
    assert_eq!(judge(&["compare", &base.path, &base.path])["verdict"], "pass");
    let answer = judge(&["compare", &base.path, &slower.path]);
    assert!(answer["verdict"] == "regression" && answer["cause"] == "device", "{answer:#}");
    assert_says(&answer["notes"].to_string(), "device time is gated");
    let errors = rows(&answer, "errors")[0];
    assert!(errors["verdict"] == "unobserved" && errors["new"].is_null(), "{errors}");

    let scratch = Scratch::new();
    let lenient = scratch.file("io.toml", "[[row]]\nop = 'read'\nthreshold = '50%'");
    let answer = judge(&["compare", &base.path, &slower.path, "--policy", &lenient]);
    assert_eq!(answer["verdict"], "pass", "{answer:#}");
}

#[test]
fn with_queue_time_on_both_sides_the_total_is_gated_and_flush_time_left_out() {
    let (base, queued) = (snooped(1.0, Some(0.01)), snooped(1.0, Some(0.5)));
    let answer = judge(&["compare", &base.path, &queued.path]);
    assert!(answer["verdict"] == "regression" && answer["cause"] == "queue", "{answer:#}");
    let parts = Vec::from_iter(rows(&answer, "p50").iter().map(|row| &row["part"]));
    assert_eq!(parts, ["total", "queue", "device"]);
}

#[test]
fn queue_time_that_only_one_side_saw_is_no_regression() {
    let (less, whole) =
        (with_only("queueing", &[ISSUE, COMPLETE]), import(&[&fixture("queueing")]));
    let answer = judge(&["compare", &less.path, &whole.path]);
    let medians = rows(&answer, "p50");
    assert!(answer["verdict"] == "pass" && medians.len() == 1, "{answer:#}");
    assert!(medians[0]["part"] == "device" && medians[0]["change"] == 0.0, "{answer:#}");
    assert_eq!(rows(&answer, "stall_time")[0]["verdict"], "unobserved");
    assert!(answer["cause"].is_null(), "{answer:#}");
    let by_comm = iotape(&["compare", &less.path, &whole.path, "--by=comm"]);
    assert_says(&by_comm.stderr, "--by needs tasks");
}

#[test]
fn a_budget_on_what_was_not_seen_is_inconclusive() {
    let (snooped, timeless) = (snooped(1.0, Some(0.01)), with_only("queueing", &[COMPLETE]));
    for (tape, budget, verdict) in [
        (&snooped, "errors = 0", "inconclusive"),
        (&snooped, "flushes = 0", "inconclusive"),
        (&snooped, "part = 'flush'\np50 = '1ms'", "inconclusive"),
        (&snooped, "p50 = '2ms'\nios = 2000", "pass"),
        (&timeless, "stall_time = '1s'", "inconclusive"),
        (&timeless, "p50 = '1s'", "inconclusive"),
        (&timeless, "errors = 0", "pass"),
    ] {
        let scratch = Scratch::new();
        let policy = scratch.file("io.toml", format!("[[budget]]\n{budget}"));
        let answer = judge(&["check", &tape.path, "--policy", &policy]);
        assert_eq!(answer["verdict"], verdict, "{budget}: {answer:#}");
    }
    assert_eq!(judge(&["compare", &timeless.path, &timeless.path])["verdict"], "inconclusive");
    let only_errors = judge(&["compare", &snooped.path, &snooped.path, "--threshold=off"]);
    assert_eq!(only_errors["verdict"], "inconclusive");
}

#[test]
fn a_capture_that_is_cut_off_never_passes() {
    let text = std::fs::read(fixture("fsync/sda.blkparse.txt")).unwrap();
    let (whole, cut) = (import_bytes(&text), import_bytes(&text[..text.len() * 9 / 10]));
    let answer = judge(&["compare", &whole.path, &cut.path]);
    assert_eq!(answer["verdict"], "inconclusive");
    assert_says(&answer["reasons"].to_string(), "the capture lacks events");
}

#[test]
fn slower_flushes_show_in_the_devices_commands() {
    let [base, slower] = [1, 5].map(|ms| {
        let mut text = String::from("TIME(s) COMM PID DISK T SECTOR BYTES LAT(ms)\n");
        for time in (0..500).map(|line| f64::from(line) / 50.0) {
            writeln!(text, "{time:.6} db 7 sda W 64 4096 1.000").unwrap();
            writeln!(text, "{:.6} ? 0 sda FF -1 0 {ms}.000", time + 0.011).unwrap();
        }
        import_bytes(text)
    });
    let answer = judge(&["compare", &base.path, &slower.path]);
    assert!(answer["verdict"] == "regression" && answer["cause"] == "flush", "{answer:#}");
}

#[test]
fn settings_that_a_capture_does_not_hold_are_no_differences() {
    let imported = import(&[&fixture("hard-paths")]);
    let answer = judge(&["compare", &imported.path, &fixture("hard-paths.tape")]);
    let differences = answer["differences"].as_array().unwrap();
    assert_eq!(Vec::from_iter(differences.iter().map(|one| &one["setting"])), ["recorder"]);
}
