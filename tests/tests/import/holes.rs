//! Captures that lack all the events of a CPU. In the synthetic one, every request took 1 ms.

use crate::records::{self, COMPLETE, Dialect, ISSUE, Record};
use crate::support::*;

const MS: u64 = 1_000_000;

fn without(cpu: u32) -> Scratch {
    let scratch = Scratch::new();
    scratch.sh(&format!("cp $captures/synthetic/three-cpus/* .; rm sdx.blktrace.{cpu}"));
    scratch
}

#[track_caller]
fn assert_invents_nothing(tape: &Imported) {
    assert!(!tape.is_complete());
    assert_eq!(tape.count(|row| row.state == "unfinished"), 0);
    assert_eq!(tape.count(|row| row.queue_ns.max(row.device_ns) > Some(MS)), 0);
}

#[test]
fn a_missing_file_is_named_and_no_latency_spans_its_events() {
    let whole = import(&[&fixture("synthetic/three-cpus")]);
    assert!(whole.is_complete() && whole.rows.iter().all(|row| row.total_ns() == MS));
    for cpu in [0, 1] {
        let tape = import(&[&without(cpu).path("sdx")]);
        assert_says(&tape.stderr, &format!("sdx.blktrace.{cpu} is missing"));
        assert_invents_nothing(&tape);
    }
    // CPU 2 completed 38 reads, and the second of two writes to one sector.
    let tape = import(&[&without(1).path("sdx")]);
    assert_eq!(tape.count(|row| row.state == "done" && whole.rows.contains(row)), 39);
}

#[test]
fn joined_files_and_text_show_the_hole_by_what_never_completes() {
    for command in ["cat sdx.* >all", "blkparse -i - >all < <(cat sdx.*)"] {
        let scratch = without(1);
        scratch.sh(command);
        let tape = import(&[&scratch.path("all")]);
        assert_says(&tape.text("report"), "events of some CPU or task are missing");
        assert_invents_nothing(&tape);
    }
}

#[test]
fn another_disks_files_show_that_the_last_cpus_is_missing() {
    let scratch = Scratch::new();
    scratch.sh("cp $captures/dm-delay/*.blktrace.* .; rm dm-0.blktrace.1");
    assert_says(&import(&[&scratch.path("")]).stderr, "dm-0.blktrace.1 is missing");
}

#[test]
fn an_idle_disks_writes_to_one_sector_are_not_joined_across_a_hole() {
    let event = |sequence, action, time_ns| Record {
        sequence,
        action,
        time_ns,
        bytes: 4096,
        device: 8 << 20,
        cpu: 1,
        ..Record::default()
    };
    let events = [event(1, ISSUE, 0), event(2, COMPLETE, 5000 * MS)];
    let scratch = Scratch::new();
    scratch.file("sda.blktrace.1", records::encode(&events, Dialect::default()));
    assert_invents_nothing(&import(&[&scratch.path("sda")]));

    scratch.file("sda.blktrace.0", "");
    assert_eq!(import(&[&scratch.path("sda")]).rows[0].device_ns, Some(5000 * MS));
}
