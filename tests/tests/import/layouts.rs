//! The layouts of other tools and older versions, in synthetic lines.

use std::fs;

use iotape_tests::*;
use serde_json::json;

use crate::support::*;

const US: u64 = 1000;

fn synthetic(name: &str) -> String {
    fs::read_to_string(fixture(&format!("synthetic/{name}.txt"))).unwrap()
}

#[track_caller]
fn only_row(text: impl AsRef<[u8]>) -> Request {
    let [row] = import_bytes(text).rows.try_into().unwrap();
    row
}

#[test]
fn a_barrier_is_a_write_with_flushes() {
    let text = synthetic("barrier");
    let row = only_row(&text);
    assert_eq!((row.total_ns(), row.device_ns), (30_000 * US, Some(100 * US)));
    assert_eq!(row.flush_ns, Some(29_899 * US));

    let completes_once = text[..text.trim_end().rfind('\n').unwrap()].replace(" WS", "WBS");
    let row = only_row(completes_once);
    assert_eq!((&*row.state, row.total_ns()), ("done", 20_100 * US));
}

#[test]
fn letters_that_are_not_understood_are_counted_and_named() {
    let tape = import_bytes(synthetic("barrier").replace("WBS", "WYS").replace(" D ", " K "));
    assert_says(&tape.text("top"), "`WYS` is not understood (3 in all)");
    assert_says(&tape.text("top"), "`K` is not understood (1 in all)");
}

#[test]
fn a_line_may_end_in_cr_alone_and_lines_that_ran_together_give_no_row() {
    let text = synthetic("cr-line-ends");
    let tape = import_bytes(&text);
    assert_eq!(tape.count(|row| row.is_from("app") && row.total_ns() == 3000 * US), 2);
    for text in [text.replace('\r', " "), synthetic("biosnoop-no-header").replace('\n', " ")] {
        assert_says(&refusal(&[&Scratch::new().file("joined", text)]), "line 1 is not understood");
    }
}

#[test]
fn one_sectors_lines_give_a_whole_row() {
    let row = only_row(synthetic("one-sector"));
    assert!(row.is_from("app") && row.state == "done" && row.total_ns() == 8000 * US, "{row:?}");
}

#[test]
fn blkparse_without_its_last_column_has_no_names_or_errors() {
    let tape = import_bytes(synthetic("blkparse-no-comm"));
    let [row] = &tape.rows[..] else { panic!("{:?}", tape.rows) };
    assert_eq!((row.queue_ns, row.device_ns, &row.comm), (Some(10 * US), Some(1990 * US), &None));
    assert!(tape.lacks("errors") && tape.is_complete());
}

#[test]
fn a_line_that_was_cut_is_not_taken_for_one_without_a_last_column() {
    let cut = synthetic("one-sector").replace("+ 8", "+ 16").replace("6 [0]", "");
    let tape = import_bytes(cut);
    assert_says(&tape.stderr, "line 5 cannot be read");
    assert_eq!(tape.count(|row| row.device_ns.is_some()), 0);
}

#[test]
fn biosnoop_is_read_without_its_header_and_from_bpftrace() {
    let rows = "100 DISK app 500 2\n110 DISK app 500 4\n";
    for (text, disk) in [
        (synthetic("biosnoop-no-header"), "sdc"),
        (synthetic("biosnoop-bpftrace"), "8:32"),
        (format!("TIME(ms) DISK COMM PID LAT(ms)\n{}", rows.replace("DISK", "sdc")), "sdc"),
        (format!("TIME(ms) COMM PID LAT(ms)\n{}", rows.replace("DISK", "")), "?"),
    ] {
        let tape = import_bytes(&text);
        let times = Vec::from_iter(tape.rows.iter().map(|row| row.device_ns));
        assert_eq!(times, [Some(2000 * US), Some(4000 * US)], "{text}");
        assert_eq!(tape.count(|row| row.is_from("app") && row.disk == disk), 2, "{text}");
        assert!(tape.is_complete(), "{text}");
    }
    let tape = import_bytes(synthetic("biosnoop-bpftrace"));
    assert_eq!(tape.count(|row| row.bytes.is_none() && row.sector.is_none()), 2);
    assert_says(&tape.text("latency"), "no operation or size");
}

#[test]
fn tracepoints_and_iosnoop_give_the_same_write() {
    let [perf, ftrace, iosnoop] = ["perf-script", "ftrace", "iosnoop"].map(synthetic);
    for text in [
        perf.replace("   500 [000]", " 499/500")
            .replace("[0]\n", "[0]\n\tffff81 blk_end (vmlinux)\n"),
        perf,
        format!("cpus=2\n{}", ftrace.replace("....", "").replace("..s.", "")),
        ftrace.replace("app-500 ", "my app: 2-500 (  499)"),
        ftrace,
        iosnoop.replace("STARTs", "").replace("100.000000", ""),
        iosnoop.replace("ENDs", "").replace("100.002000", ""),
        iosnoop.lines().nth(1).unwrap().into(),
        iosnoop,
    ] {
        let row = only_row(&text);
        let cells = (&*row.op, &*row.disk, row.sector, row.bytes, row.device_ns);
        assert_eq!(cells, ("write", "8:32", Some(8000), Some(4096), Some(2000 * US)), "{text}");
    }
    let untimed = Scratch::new();
    let untimed = untimed.file("untimed", "COMM PID TYPE DEV BLOCK BYTES LATms\n");
    assert_says(&refusal(&[&untimed]), "run iosnoop with -ts");
}

#[test]
fn what_a_tracer_says_it_lost_makes_the_recording_incomplete() {
    for line in [
        "CPU:1 [LOST 5 EVENTS]",
        "CPU:1 [5 EVENTS DROPPED]",
        "# entries-in-buffer/entries-written: 2/7   #P:2",
    ] {
        let tape = import_bytes(format!("{line}\n{}", synthetic("ftrace")));
        let reasons = &tape.json("info")["recording"]["reasons"];
        assert_eq!(*reasons, json!(["the tracer says that it dropped 5 events"]));
    }
}
