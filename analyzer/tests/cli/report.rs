use serde_json::json;

use crate::support::{Io, MS, READ, SECOND, Synthetic, assert_says, pick};

fn eventful() -> Synthetic {
    let flush = Io { op: "flush", bytes: 0, device_ns: Some(0), flush_ns: Some(8 * MS), ..READ };
    let ios = [
        &[READ; 10][..],
        &[flush; 2],
        &[Io { op: "device-flush", bytes: 0, device_ns: Some(8 * MS), comm: None, ..READ }],
        &[Io { op: "discard", bytes: 1 << 30, comm: Some("fstrim"), ..READ }],
        &[Io { op: "write", pid: 55, comm: Some("iotape-record"), ..READ }],
        &[Io { op: "write", error: 5, ..READ }],
        &[Io { queue_ns: None, device_ns: Some(2 * MS), state: "partial", ..READ }],
        &[Io { device_ns: Some(3 * SECOND), state: "unfinished", ..READ }],
        &[Io { op: "from-the-future", state: "also-new", ..READ }],
    ];
    Synthetic::of(ios.concat()).with(|manifest| manifest.recorder.pid = Some(55))
}

#[test]
fn the_synthetic_report_reads_as_pinned() {
    let tape = eventful();
    let report = tape.text(&["report"]).replace(tape.path().to_str().unwrap(), "TAPE");
    insta::assert_snapshot!(report);
}

#[test]
fn totals_leave_out_device_flushes_unfinished_requests_and_bytes_that_did_not_move() {
    let totals = &eventful().json(&["report"])["totals"];
    let figures = ["ios", "bytes", "cleared_bytes", "errors", "unfinished"].map(|key| &totals[key]);
    assert_eq!(figures, [17, 12 * 4096, 1 << 30, 1, 1]);
    assert_eq!(totals["iops"], 3.4);
}

#[test]
fn times_that_were_not_observed_stay_out_of_that_part_alone() {
    let tape = eventful();
    let figures = |part| {
        let answer = tape.json(&["latency", "--op", "read", "--part", part]);
        pick(&answer["rows"], &["count", "unobserved", "unfinished", "max_ns"])
    };
    assert_eq!(figures("total"), json!([[10, 1, 1, MS]]));
    assert_eq!(figures("device"), json!([[11, 0, 1, 2 * MS]]));
    assert_says(&tape.text(&["latency", "--op", "read"]), "leave out 1 request whose total time");
}

#[test]
fn device_flushes_show_only_by_op_or_when_asked_for() {
    let tape = eventful();
    let count =
        |ops| pick(&tape.json(&["latency", "--by", "disk", "--op", ops])["rows"], &["count"]);
    assert_eq!(count("flush,device-flush"), json!([[2]]));
    assert_eq!(count("device-flush"), json!([[1]]));
}

#[test]
fn the_worst_findings_and_requests_come_first() {
    let report = eventful().json(&["report"]);
    let kinds = json!([["hung"], ["errors"]]);
    assert_eq!(pick(&report["findings"], &["kind"]), kinds);
    assert_eq!(pick(&report["slowest"], &["state", "lower_bound"])[0], json!(["unfinished", true]));
    assert_eq!(pick(&report["errors"], &["op", "name", "count"]), json!([["write", "EIO", 1]]));
}

#[test]
fn long_names_do_not_widen_the_report() {
    let long: &str = "a-long-name-".repeat(12).leak();
    let io = Io { disk: long, comm: Some(long), op: "device-flush", error: 95, ..READ };
    let tape = Synthetic::of([io, Io { op: "passthrough", ..io }])
        .with(|manifest| manifest.host = long.into());
    for view in ["report", "info"] {
        let text = tape.text(&[view]);
        let wrapped = text.lines().filter(|line| !line.starts_with("    $ iotape"));
        assert!(wrapped.map(|line| line.chars().count()).max().unwrap() <= 100, "{text}");
    }
}

#[test]
fn csv_has_the_keys_of_json_and_a_header_even_without_rows() {
    let tape = Synthetic::of([READ]);
    let header = "disk,op,count,min_ns,mean_ns,p50_ns,p90_ns,p95_ns,p99_ns,p999_ns,max_ns,unobserved,unfinished,errors\n";
    let row = format!("sda,read,1,{}0,0,0\n", "1000000,".repeat(8));
    assert_eq!(tape.text(&["latency", "--format", "csv"]), format!("{header}{row}"));
    assert_eq!(tape.run(&["latency", "--format", "csv", "--op", "write"]).stdout, header);
    assert_says(
        &tape.text(&["report", "--format", "csv"]),
        ",queue_share,queue_count,queue_min_ns,",
    );
}
