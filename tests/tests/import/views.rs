//! The views say what a capture lacked, and show nothing in its place.

use std::fmt::Write;

use iotape_tests::*;
use serde_json::Value;

use crate::lacking::with_only;
use crate::records::{COMPLETE, ISSUE};
use crate::support::*;

const VIEWS: [&str; 9] = [
    "report",
    "info",
    "stalls",
    "latency --interval 1s",
    "latency --heatmap",
    "stages",
    "events",
    "top",
    "sizes",
];

#[test]
fn without_a_wall_clock_no_view_shows_a_date() {
    let tape = import(&[&fixture("fsync/sda.blkparse.txt")]);
    for view in VIEWS {
        let table = tape.text(view);
        assert_says(&table, "with no wall clock or cgroups. Times count from the start.");
        assert!(!table.contains("UTC") && !table.contains("00:00:"), "{table}");
        for format in ["json", "csv"] {
            let text = tape.text(&format!("{view} --format {format}"));
            assert!(!text.contains("1970-"), "{text}");
        }
    }
    assert_says(&tape.text("events --from 6s"), "+6.072221s fio");
    assert_eq!(tape.json("events")["rows"][0]["time"], Value::Null);
    assert_says(&iotape(&["sql", &tape.path, "select 1 from block"]).stdout, "no wall clock");
    let by_clock = iotape(&["events", &tape.path, "--from", "00:00:06"]);
    assert_says(&by_clock.stderr, "no wall clock: give --from and --to as offsets");
}

#[test]
fn without_queue_time_the_views_go_by_device_time() {
    let tape = with_only("queueing", &[ISSUE, COMPLETE]);
    VIEWS.iter().for_each(|view| assert_says(&tape.text(view), "go by device time"));
    let latency = tape.json("latency");
    assert!(latency["part"] == "device" && latency["rows"][0]["mean_ns"] == 3_477_877);
    assert_eq!(tape.json("top")["rows"][0]["mean_ns"], 3_477_877);
    assert_eq!(tape.json("report")["comms"][0]["mean_ns"], 3_477_877);
    assert!(!tape.text("report").contains("device 100%"));
    for part in ["queue", "total", "flush"] {
        let row = &tape.json(&format!("latency --part {part}"))["rows"][0];
        assert!(row["p50_ns"].is_null() && row["unobserved"] == 400, "{row}");
    }
    let queue = &tape.json("stages")["queues"][0];
    assert!(queue["kernel_depth_max"].is_null() && queue["bios"].is_null(), "{queue}");
    assert_eq!(queue["device_depth_max"], 4);
}

#[test]
fn without_times_no_view_shows_zero_or_calm() {
    let tape = with_only("queueing", &[COMPLETE]);
    VIEWS
        .iter()
        .for_each(|view| assert_says(&tape.text(view), "Latencies, depth and stalls are unknown"));
    assert_says(&tape.text("stalls"), "cannot show stalls");
    assert_says(&tape.text("events"), "4096 - - - - ");
    let report = tape.json("report");
    assert!(report["totals"]["ios"] == 400 && report["slowest"] == serde_json::json!([]));
    assert_eq!(tape.json("stages")["queues"][0]["busy_share"], Value::Null);
}

#[test]
fn a_recorded_stall_is_found_again_in_what_biosnoop_would_have_printed() {
    let recorded = format!("{}/fixtures/stall-device-pause.tape", checkout().display());
    let mut rows = rows_of(&recorded);
    rows.retain(|row| row.state == "done" && row.sector.is_some());
    let start_ns = rows[0].time_ns;
    let end_s = |row: &Request| (row.time_ns - start_ns + row.total_ns() as i64) as f64 / 1e9;
    rows.sort_by(|a, b| end_s(a).total_cmp(&end_s(b)));
    let mut text = String::from("TIME(s) COMM PID DISK T SECTOR BYTES LAT(ms)\n");
    for row in &rows {
        let [sector, bytes, ns] = [row.sector, row.bytes, row.device_ns].map(Option::unwrap);
        let (time, rwbs, ms) = (end_s(row), &row.rwbs, ns as f64 / 1e6);
        writeln!(text, "{time:.6} db 7 sda {rwbs} {sector} {bytes} {ms:.3}").unwrap();
    }
    let causes = |stalls: Value| {
        Vec::from_iter(stalls["rows"].as_array().unwrap().iter().map(|it| it["cause"].clone()))
    };
    let found = causes(import_bytes(text).json("stalls"));
    assert_eq!(found, ["device-pause"; 2]);
    assert_eq!(found, causes(iotape_json(&["stalls", &recorded])));
}
