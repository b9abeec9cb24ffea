//! What the page says of each kind of incident.

use iotape_format::tables::{SYSTEM, SystemCounter};
use serde_json::{Value, json};

use super::figures::steady;
use crate::support::{Io, MS, READ, SECOND, START_NS, Synthetic, assert_says, fixture, iotape};

#[test]
fn it_opens_with_the_verdict_and_each_findings_chain_and_next_step() {
    let (mut browser, tape) = (browser!(), fixture("incident-saturated.tape"));
    let report: Value =
        serde_json::from_str(&iotape(&tape, &["report", "--format", "json"]).success()).unwrap();
    browser.open(&tape, &["report"]);
    assert_eq!(
        (browser.text("h1"), json!(browser.text("#summary"))),
        ("Degraded".into(), report["summary"].clone())
    );
    let chain = [
        "Who lost time billing 5.37 s slowest fdatasync: 377 ms, normally 15.7 ms",
        "Waiting for journal 4.38 s disk 988 ms in jbd2_log_wait_commit",
        "Because of a disk at its cap of about 660 IOPS cost 5.37 s on loop0 lasted 7.97 s",
        "Culprit archiver cost 5.37 s /tmp/.tmpgZ2jiA/table.dat",
    ];
    assert_eq!(browser.texts(".finding:first-of-type .chain li"), chain);
    assert_says(&browser.text(".next"), report["findings"][0]["advice"].as_str().unwrap());

    assert_says(&browser.text(".finding:first-of-type"), "docs/causes.md#saturated");

    assert_says(&browser.text("#waits-chart .legend"), "disk run-queue journal");
    assert_says(&browser.text("#submitted-chart .legend"), "ceiling: 659 IOPS on average");
    assert_says(&browser.hover("host-cpu", 0.7), "user");
    // The chart's rate for a stretch is that of `top`.
    let tooltip = browser.hover("submitted", 0.7);
    assert!(tooltip.starts_with("10:50:48.805, for 200 ms"), "{tooltip}");
    let top =
        iotape(&tape, &["top", "--from", "8.6s", "--to", "8.8s", "--format", "json"]).success();
    let top: Value = serde_json::from_str(&top).unwrap();
    assert_says(&tooltip, &format!("archiver {} ", top["rows"][0]["iops"].as_f64().unwrap()));
}

#[test]
fn every_unfinished_request_is_listed_as_such_with_its_sector_and_pid() {
    let mut browser = browser!();
    let hung = |number: i64| Io {
        at_ns: SECOND + number * MS,
        device_ns: Some(4 * SECOND - number * MS),
        state: "unfinished",
        sector: Some(8 * number),
        pid: 700 + number,
        ..READ
    };
    let with = |count| {
        Synthetic::of([&steady(0, READ)[..1_000], &Vec::from_iter((0..count).map(hung))].concat())
    };
    browser.open(with(30).path(), &["report"]);
    assert_says(&browser.text("#unfinished h3"), "30 requests had not finished");
    let rows = browser.texts("#unfinished tr.failed");
    assert_eq!(rows.len(), 30);
    for (number, row) in rows.iter().enumerate() {
        assert!(
            row.contains(&format!(" {} {} ≥", 700 + number, 8 * number))
                && row.ends_with("unfinished"),
            "{row}"
        );
    }
    assert_eq!(browser.texts("#requests-table tr.failed").len(), 10);
    browser.open(with(170).path(), &["report"]);
    assert_says(&browser.text("#unfinished"), "and 20 more");

    // A busy disk has young requests in flight at any stop.
    let young = Io { at_ns: 4_999 * MS, state: "unfinished", ..READ };
    browser.open(Synthetic::of([READ, young]).path(), &["report"]);
    assert_eq!(browser.text("#unfinished"), "");
}

#[test]
fn a_slow_region_is_marked_on_an_axis_of_sectors() {
    let mut browser = browser!();
    browser.open(&fixture("stall-slow-region.tape"), &["report"]);
    let legend = browser.text("#sector-chart .legend");
    assert_says(&browser.texts(".finding p")[0], legend.split_once("slow region: ").unwrap().1);
    // The region lies just above the middle of the disk, where the cursor starts.
    let is_inside = |_| {
        browser.press("#sector-chart canvas", "ArrowUp");
        browser.text("#tooltip").contains("In the slow region")
    };
    let mut passed = Vec::from_iter((0..5).map(is_inside));
    passed.dedup();
    assert_eq!(passed, [true, false]);
}

#[test]
fn missed_readings_are_no_loss_a_nameless_host_has_no_name_and_commands_are_code() {
    let mut browser = browser!();
    let tape = Synthetic::of([READ]).with(|it| it.host = "(none)".into()).table(
        &SYSTEM,
        [0, 1, 4],
        |w, second| {
            let [file, counter] = ["pressure/io", "some"].map(|it| w.text(it));
            SystemCounter {
                time_ns: START_NS + second * SECOND,
                file,
                counter,
                value: Some(second),
                ..Default::default()
            }
        },
    );
    let tape =
        tape.source(SYSTEM.name, |it| it.warnings.push("Missed: see `iotape stalls`.".into()));
    browser.open(tape.path(), &["report"]);
    assert_says(&browser.text("#host-pressure-chart .legend"), "no reading");
    assert_says(
        &browser.text("#notes"),
        "No events were lost. The host's charts come from readings",
    );
    assert_eq!(browser.texts("#timeline code"), ["iotape stalls"]);
    let all = browser.text("body") + browser.eval("document.title").as_str().unwrap();
    for odd in ["(none)", "`", "nothing was lost", "missing"] {
        assert!(!all.contains(odd), "{odd}");
    }
}
