//! Gaps, filters, stacked disks and hostile input.

use std::fs;

use iotape_format::manifest::Source;
use serde_json::json;

use super::causes::flood;
use super::model::*;
use crate::support::{Interval, Io, MS, READ, SECOND, Synthetic, assert_says, disk, pick};

fn losing(block: Vec<Io>, lost_during: std::ops::Range<i64>) -> Synthetic {
    Synthetic::new([Interval { block, lost: 1_000, lost_during, ..Interval::default() }])
}

#[test]
fn lost_rows_never_pass_for_a_pause_or_a_depth() {
    for (ios, cause) in [(blocked_by(READ, 8), "device-pause"), (flood(32), "queue")] {
        let during = losing(ios.clone(), 1_100 * MS..1_200 * MS);
        assert_eq!(stalls(&during, &[], &["cause"]), json!([["unexplained"]]));
        assert_says(&during.text(&["stalls"]), "rows are missing here");
        let later = losing(ios, 3 * SECOND..4 * SECOND);
        assert_eq!(stalls(&later, &[], &["cause"]), json!([[cause]]));
    }
}

#[test]
fn a_missing_segment_is_neither_a_stall_nor_a_pause() {
    let interval = |number: i64| stream(READ, MS, number * LENGTH_NS..(number + 1) * LENGTH_NS);
    let across = Io { at_ns: LENGTH_NS - MS, device_ns: Some(LENGTH_NS + 2 * MS), ..READ };
    for (extra, expected) in [(vec![], json!([])), (vec![across], json!([["unexplained"]]))] {
        let tape = Synthetic::new([interval(0), interval(1), [interval(2), extra].concat()]);
        fs::remove_file(tape.file("block/000001.parquet")).unwrap();
        assert_eq!(stalls(&tape, &[], &["cause"]), expected);
    }
}

#[test]
fn rows_filtered_out_when_recording_never_pass_for_a_pause_or_a_depth() {
    for ios in [blocked_by(READ, 8), flood(32)] {
        let one_task = Synthetic::of(ios.clone()).with(|manifest| {
            manifest.sources.insert("block".into(), Source { filtered: 9, ..Source::default() });
        });
        let is_slow = |io: &&Io| io.queue_ns.unwrap() + io.device_ns.unwrap() >= 20 * MS;
        let only_slow = Synthetic::of(Vec::from_iter(ios.iter().filter(is_slow).copied()))
            .with(|manifest| manifest.options.only_slower_ns = Some(20 * MS));
        for tape in [one_task, only_slow] {
            assert_eq!(stalls(&tape, &[], &["cause"]), json!([["unexplained"]]));
        }
    }
}

#[test]
fn after_a_kill_a_hang_comes_from_inflight() {
    let hang = Io { at_ns: 2 * SECOND, device_ns: Some(3 * SECOND), state: "unfinished", ..READ };
    let block = stream(READ, MS, 0..2 * SECOND);
    let tape = Synthetic::new([Interval { block, inflight: vec![hang; 3], ..Interval::default() }])
        .with(|manifest| manifest.ended = None);
    assert_eq!(stalls(&tape, &[], &["cause", "count"]), json!([["hung", 3]]));
    assert_says(&tape.text(&["stalls"]), "where the recording breaks off");
}

#[test]
fn a_window_does_not_make_the_disk_look_silent_after_it() {
    let hang = Io { at_ns: SECOND, device_ns: Some(59 * SECOND), state: "unfinished", ..READ };
    let interval = |at: i64| stream(READ, 50 * MS, at * LENGTH_NS..(at + 1) * LENGTH_NS);
    let tape = Synthetic::new((0..11).map(interval).chain([[interval(11), vec![hang]].concat()]));
    let evidence =
        "1 request never completed, the oldest hanging for 59.0 s when the recorder gave up.";
    assert_eq!(stalls(&tape, &["--to", "2s"], &["evidence"]), json!([[evidence]]));
}

#[test]
fn filters_choose_the_victims_and_not_the_evidence() {
    let mut ios = blocked_by(BACKUP, 8);
    let victims = ios.iter_mut().filter(|io| io.op == "read" && io.device_ns > Some(100 * MS));
    victims.take(2).for_each(|io| io.comm = Some("other"));
    let tape = Synthetic::of(ios);
    let found = |filters: &[&str]| stalls(&tape, filters, &["cause", "culprit", "count"]);
    assert_eq!(found(&[]), json!([["heavy-writer", "backup", 7]]));
    assert_eq!(found(&["--comm", "other"]), json!([["heavy-writer", "backup", 2]]));
    assert_eq!(found(&["--op", "read", "--from", "1.1s", "--to", "1.2s"]), found(&[]));
    assert_eq!(found(&["--from", "2s"]), json!([]));
    assert_says(&tape.text(&["stalls", "--comm", "absent"]), "holds the comms app");
    let report = tape.json(&["report", "--comm", "other"]);
    assert_eq!(pick(&report["stalls"], &["culprit", "count"]), json!([["backup", 2]]));
    assert_eq!(report["totals"]["ios"], 2);
}

/// The volumes' rows have no stages and name the tasks. The disk's name a kernel thread.
fn stacked(ios: &[Io], volumes: &[&'static str]) -> Synthetic {
    let callers = ios.iter().filter(|io| io.op != "device-flush");
    let upper = callers.zip(volumes.iter().cycle()).map(|(io, disk)| Io {
        disk,
        leaf: false,
        queue_ns: Some(0),
        device_ns: Some(io.queue_ns.unwrap() + io.device_ns.unwrap()),
        ..*io
    });
    let lower = ios.iter().map(|io| Io { comm: Some("kworker"), pid: io.pid + 1, ..*io });
    Synthetic::of(Vec::from_iter(upper.chain(lower)))
        .with(|manifest| manifest.disks.extend(volumes.iter().map(|name| disk(name, &["sda"]))))
}

#[test]
fn a_stall_on_a_volume_and_on_its_disk_is_one_with_the_disks_cause() {
    for (ios, cause, culprit, victims) in [
        (blocked_by(DEVICE_FLUSH, 8), "flush", None, json!([["app", 7]])),
        (blocked_by(BACKUP, 8), "heavy-writer", Some("backup"), json!([["app", 7]])),
        (flood(32), "queue", Some("app"), json!([])),
    ] {
        let found =
            stalls(&stacked(&ios, &["dm-0"]), &[], &["disk", "also_on", "cause", "culprit"]);
        assert_eq!(found, json!([["dm-0", ["sda"], cause, culprit]]));
        let found = stalls(&stacked(&ios, &["dm-0"]), &[], &["victims"]);
        assert_eq!(pick(&found[0][0], &["comm", "count"]), victims);
    }
}

#[test]
fn volumes_that_share_a_disk_share_its_stall() {
    let tape = stacked(&blocked_by(READ, 8), &["dm-0", "dm-1"]);
    assert_eq!(stalls(&tape, &[], &["count"]), json!([[8]]));
    let of = |disk| stalls(&tape, &["--disk", disk], &["disk", "count", "cause"]);
    assert_eq!(of("dm-1"), json!([["dm-1", 4, "device-pause"]]));
    assert_eq!(of("sda"), json!([["sda", 8, "device-pause"]]));
}

#[test]
fn unrelated_disks_that_stall_together_are_two_stalls() {
    let first = blocked_by(READ, 8);
    let second = Vec::from_iter(first.iter().map(|io| Io { disk: "sdb", ..*io }));
    let tape = Synthetic::of([first, second].concat());
    assert_eq!(stalls(&tape, &[], &["disk"]), json!([["sda"], ["sdb"]]));
}

#[test]
fn the_order_of_rows_does_not_matter() {
    let ios =
        [blocked_by(BACKUP, 8), flood(32).iter().map(|io| Io { disk: "sdb", ..*io }).collect()];
    let mut ios = ios.concat();
    let in_order = Synthetic::of(ios.clone()).json(&["stalls"]);
    assert_eq!(in_order["rows"].as_array().unwrap().len(), 2);
    ios.sort_by_key(|io| io.at_ns.reverse_bits());
    assert_eq!(Synthetic::of(ios).json(&["stalls"]), in_order);
}

#[test]
fn hostile_names_stay_text() {
    const NAME: &str = "=x'; rm y\x1b[2J\n\u{202e}";
    let ios = blocked_by(Io { comm: Some(NAME), cgroup: Some(NAME), ..BACKUP }, 8);
    let tape = Synthetic::of(Vec::from_iter(ios.into_iter().map(|io| Io { disk: NAME, ..io })));
    for view in ["stalls", "report"] {
        for format in ["table", "json", "csv"] {
            let text = tape.run(&[view, "--format", format]).stdout;
            assert!(text.contains("rm y") && !text.contains(['\x1b', '\u{202e}']), "{text}");
        }
    }
    assert_eq!(stalls(&tape, &[], &["culprit"]), json!([[NAME]]));
    assert_says(&tape.text(&["report"]), r"--disk '=x'\''; rm y");
    let csv = tape.text(&["stalls", "--format", "csv"]);
    let row = csv::Reader::from_reader(csv.as_bytes()).into_records().next().unwrap().unwrap();
    assert!(row.iter().all(|cell| !cell.starts_with('=')), "{row:?}");
}

#[test]
fn extreme_numbers_overflow_nothing() {
    let times = [-i64::MAX, 0, i64::MAX].into_iter().flat_map(|at_ns| {
        let long = Some(i64::MAX);
        let io = Io { at_ns, sector: long, bytes: i64::MAX, device_ns: long, ..BACKUP };
        let longer = Io { queue_ns: long, flush_ns: long, postflush_ns: long, ..io };
        [io, longer, Io { state: "unfinished", ..longer }, Io { op: "read", bytes: 1, ..io }]
    });
    let tape = Synthetic::of([blocked_by(READ, 8), times.collect()].concat());
    for options in [&[][..], &["--slower", "0s"], &["--slower", "500years", "--from", "1s"]] {
        assert!(tape.json(&[&["stalls"], options].concat())["slow"].as_u64() > Some(0));
    }
    assert_says(&tape.text(&["report"]), "Findings");
}
