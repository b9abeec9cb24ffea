//! Recordings that lack something.

use crate::support::{READ, Synthetic, assert_says, fixture, iotape};

#[test]
fn what_was_not_observed_is_not_drawn() {
    let mut browser = browser!();
    let folder = tempfile::tempdir().unwrap();
    let imported = folder.path().join("imported.tape");
    iotape(&fixture("captures/issue-complete"), &["import", "-o", imported.to_str().unwrap()]);
    browser.open(&imported, &["report"]);
    assert_says(&browser.text("#latency-chart h3"), "Device time by start time");
    assert_eq!(browser.text("#depth-chart .legend"), "on the device");
    assert_eq!(browser.text(".split"), "");
    assert_says(&browser.text("#notes"), "Total time is unknown");

    let snooped = folder.path().join("snooped.tape");
    let capture = fixture("captures/biosnoop/libbpf-tools-Q.txt");
    iotape(&capture, &["import", "-o", snooped.to_str().unwrap()]);
    browser.open(&snooped, &["report"]);
    assert!(browser.hover("iops", 0.5).starts_with("+0."), "it has no wall clock");

    let filtered = Synthetic::of([READ]).with(|it| it.options.only_slower_ns = Some(1_000));
    browser.open(filtered.path(), &["report"]);
    assert_eq!(browser.text("#depth-chart"), "");
    assert_says(&browser.text("#timeline"), "an empty stretch need not have been idle");
    assert_says(&browser.hover("iops", 0.5), "read ≥0");
    assert_says(&browser.text("#tails"), "of the kept requests alone");

    browser.open(&fixture("stall-hung.tape"), &["report"]);
    assert_says(&browser.text("#latency-chart .legend"), "unfinished");
    assert_says(&browser.text("#tails"), "1 unfinished, in flight for up to 1.43 s");

    browser.open(&fixture("demo.tape"), &["report", "--comm", "log-writer", "--op", "write"]);
    assert_eq!(browser.text("#filters"), "Only what matches --comm log-writer --op write");

    browser.open(&fixture("demo.tape"), &["report", "--comm", "nobody"]);
    assert_eq!(browser.texts("h2"), ["Notes"]);
    assert_says(&browser.text("#notes"), "reader");
}
