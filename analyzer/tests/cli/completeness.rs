use std::fs;
use std::path::Path;

use iotape_format::manifest::{Reconciliation, Source};
use serde_json::json;

use crate::support::{Interval, Io, READ, SECOND, Synthetic, assert_says, pick};

const VIEWS: &[&[&str]] = &[
    &["report"],
    &["latency"],
    &["stages"],
    &["events"],
    &["top"],
    &["sizes"],
    &["info"],
    #[cfg(feature = "sql")]
    &["sql", "select op from block"],
];

/// Leaves the footer whole, so that the damage is found only in mid-scan.
pub fn corrupt_pages(path: &Path) {
    let mut bytes = fs::read(path).unwrap();
    let trailer = bytes.len() - 8;
    let footer = trailer - u32::from_le_bytes(bytes[trailer..][..4].try_into().unwrap()) as usize;
    bytes[4..footer].fill(0xff);
    fs::write(path, bytes).unwrap();
}

#[track_caller]
fn assert_incomplete(tape: &Synthetic, reason: &str) {
    for &view in VIEWS {
        let recording = &tape.json(view)["recording"];
        assert_eq!(recording["complete"], false, "{view:?}");
        assert_says(&recording["reasons"].to_string(), reason);
        assert_says(&tape.text(view), reason);
        assert_says(&tape.run(&[view, &["--format", "csv"]].concat()).stderr, reason);
    }
}

fn reconciled(diskstats: u64) -> Synthetic {
    let counts = Reconciliation {
        unit: "requests".into(),
        diskstats,
        recorded: 10,
        tolerance: 2,
        ..Default::default()
    };
    Synthetic::of([READ; 10]).with(|manifest| manifest.disks[0].reconciliation = Some(counts))
}

#[test]
fn a_whole_recording_is_complete_in_every_view() {
    let tape = reconciled(12);
    for &view in VIEWS {
        assert_eq!(
            tape.json(view)["recording"],
            json!({"complete": true, "reasons": [], "lost": 0})
        );
        assert_says(&tape.text(view), "nothing was lost");
    }
}

#[test]
fn lost_rows() {
    let tape = Synthetic::new([1_000, 234].map(|lost| Interval { lost, ..[READ].into() }));
    assert_incomplete(&tape, "lost 1,234 rows");
    assert_eq!(tape.json(&["latency"])["recording"]["lost"], 1234);
    let loss = pick(&tape.json(&["info"])["loss"], &["disk", "cause", "count"]);
    assert_eq!(loss, json!([["sda", "ring-full", 1234]]));
}

#[test]
fn a_view_does_not_call_a_recording_whole_if_other_sources_lack_rows() {
    let tape = Synthetic::of([READ]).losing("sched", 6).source("offcpu", |it| it.filtered = 2);
    let folder = tempfile::tempdir().unwrap();
    let page = folder.path().join("report.html");
    let others = [&["compare", tape.argument()][..], &["report", "--html", page.to_str().unwrap()]];
    for view in VIEWS.iter().copied().filter(|view| *view != ["info"]).chain(others) {
        let text = tape.run(view).stdout;
        assert_says(&text, "Only rows of other sources are missing (offcpu, sched)");
        assert!(!text.to_lowercase().contains("nothing was lost"), "{view:?}");
    }
    assert_says(&fs::read_to_string(page).unwrap(), "<dt>recording</dt><dd>incomplete</dd>");
    assert_eq!(
        tape.json(&["report"])["recording"],
        json!({"complete": true, "reasons": [], "lost": 0})
    );
    assert_eq!(tape.json(&["info"])["recording"]["lost"], 6);
}

#[test]
fn an_ending_that_is_absent_or_not_clean() {
    let tape =
        Synthetic::of([READ]).with(|manifest| manifest.ended.as_mut().unwrap().clean = false);
    assert_incomplete(&tape, "did not end cleanly");
    assert_incomplete(&tape.with(|manifest| manifest.ended = None), "killed, or is still running");
}

#[test]
fn rows_that_recording_filters_dropped() {
    let tape = Synthetic::of([READ]).with(|manifest| {
        manifest.sources.insert("block".into(), Source { filtered: 9, ..Source::default() });
        manifest.options.only_slower_ns = Some(500_000);
    });
    assert_incomplete(&tape, "filters dropped 9 block rows");
    for view in ["report", "latency"] {
        assert_says(&tape.text(&[view]), "cover the kept rows alone");
    }
}

#[test]
fn diskstats_beyond_the_tolerance() {
    assert_incomplete(&reconciled(13), "has 3 requests more on sda");
}

#[test]
fn missing_and_damaged_segments_count_towards_neither_rows_nor_time() {
    let tape =
        Synthetic::new([1, 2, 3, 4, 5].map(|ms| vec![Io { device_ns: Some(ms), ..READ }; 1_000]));
    fs::remove_file(tape.file("block/000001.parquet")).unwrap();
    fs::write(tape.file("block/000002.parquet"), "PAR1").unwrap();
    corrupt_pages(&tape.file("block/000004.parquet"));
    assert_incomplete(&tape, "missing: block/000001.parquet");
    assert_incomplete(&tape, "block/000004.parquet is damaged");
    let rows = pick(&tape.json(&["report"])["rows"], &["count", "iops", "p50_ns", "max_ns"]);
    assert_eq!(rows, json!([[2_000, 200.0, 1, 4]]));
    let tables = pick(&tape.json(&["info"])["rows"], &["table", "rows", "missing", "damaged"]);
    assert_eq!(tables[0], json!(["block", 2_000, 1, 2]));
}

fn hanging_for(seconds: i64) -> Io {
    Io { device_ns: Some(seconds * SECOND), state: "unfinished", ..READ }
}

fn unfinished(tape: &Synthetic) -> serde_json::Value {
    pick(&tape.json(&["report"])["rows"], &["unfinished", "oldest_unfinished_ns"])
}

#[test]
fn after_a_kill_the_last_inflight_rows_were_last_seen_hanging() {
    let hanging = |inflight| Interval { inflight, ..[READ].into() };
    let tape = Synthetic::new([vec![hanging_for(4); 2], vec![hanging_for(9)]].map(hanging));
    assert_eq!(unfinished(&tape), json!([[0, null]]));

    let tape = tape.with(|manifest| manifest.ended = None);
    assert_eq!(unfinished(&tape), json!([[1, 9 * SECOND]]));
    assert_says(&tape.text(&["report"]), "1 request last seen hanging, the oldest for 9.00 s");

    fs::remove_file(tape.file("inflight/000001.parquet")).unwrap();
    assert_eq!(unfinished(&tape), json!([[0, null]]), "the earlier ones may have finished");
}

#[test]
fn a_hanging_request_in_both_tables_counts_once() {
    let both = Interval { inflight: vec![hanging_for(4)], ..[hanging_for(4)].into() };
    let tape = Synthetic::new([both]).with(|manifest| manifest.ended = None);
    assert_eq!(unfinished(&tape), json!([[1, 4 * SECOND]]));
}
