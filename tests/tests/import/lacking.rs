//! Captures that lack some actions, some events or their end.

use iotape_tests::*;

use crate::records::{self, COMPLETE, Dialect, ISSUE, QUEUE, REMAP, Record};
use crate::support::*;

/// As if blktrace had been given a mask.
pub fn with_only(capture: &str, actions: &[u64]) -> Imported {
    let mut all = records::read(&fixture(capture));
    all.retain(|record| record.is_note() || actions.iter().any(|action| record.is(*action)));
    records::renumber(&mut all);
    import_bytes(records::encode(&all, Dialect::default()))
}

fn sorted<T: Ord>(tape: &Imported, cells: impl Fn(&Request) -> T) -> Vec<T> {
    let mut cells = Vec::from_iter(tape.rows.iter().map(cells));
    cells.sort();
    cells
}

#[test]
fn issues_and_completions_give_every_device_time_and_no_task() {
    for capture in ["merges", "fsync", "splits"] {
        let (whole, tape) = (import(&[&fixture(capture)]), with_only(capture, &[ISSUE, COMPLETE]));
        let cells = |row: &Request| (row.op.clone(), row.sector, row.bytes, row.device_ns);
        assert_eq!(sorted(&tape, cells), sorted(&whole, cells), "{capture}");
        let callers = tape.rows.iter().filter(|row| row.op != "device-flush");
        assert!(callers.clone().all(|row| (row.queue_ns, row.pid, row.bios) == (None, None, None)));
        assert!(callers.filter(|row| row.op == "write").all(|row| row.flush_ns.is_none()));
        assert!(tape.lacks("queue-time") && tape.lacks("tasks") && tape.is_complete());
    }
}

#[test]
fn a_real_capture_of_issues_and_completions_has_a_row_for_each_issue() {
    let tape = import(&[&fixture("issue-complete")]);
    let issues = records::read(&fixture("issue-complete")).into_iter().filter(|it| it.is(ISSUE));
    assert_eq!(tape.count(|row| row.device_ns > Some(0)), issues.count());
    assert_eq!(tape.count(|row| row.state != "done"), 0);
}

#[test]
fn a_request_that_was_requeued_unseen_does_not_seem_to_hang() {
    let [whole, tape] =
        [import(&[&fixture("hard-paths")]), with_only("hard-paths", &[ISSUE, COMPLETE])];
    assert!(whole.count(|row| row.requeues > 0) > 0);
    assert_eq!(tape.count(|row| row.state == "unfinished"), 0);
}

#[test]
fn one_action_alone_gives_rows_with_no_times() {
    let cells = |row: &Request| (row.op.clone(), row.sector, row.bytes);
    for (capture, action) in [("fsync", ISSUE), ("fsync", COMPLETE), ("queueing", QUEUE)] {
        let tape = with_only(capture, &[action]);
        assert_eq!(sorted(&tape, cells), sorted(&import(&[&fixture(capture)]), cells), "{action}");
        assert_eq!(tape.count(|row| row.device_ns.is_some() || row.state != "done"), 0);
        assert!(tape.lacks("device-time") && tape.lacks("queue-time"), "{action}");
    }
}

#[test]
fn without_completions_there_is_still_queue_time() {
    let tape = with_only("merges", &[QUEUE, 2, 4, 12, ISSUE]);
    let cells = |row: &Request| (row.sector, row.bios, row.queue_ns, row.comm.clone());
    assert_eq!(sorted(&tape, cells), sorted(&import(&[&fixture("merges")]), cells));
    assert_eq!(tape.count(|row| row.device_ns.is_none()), 198);
}

#[test]
fn what_the_kernel_dropped_without_a_gap_is_noticed() {
    let tape = import(&[&fixture("dropped")]);
    assert_says(&tape.text("report"), "as when blktrace drops events");
    assert_eq!((tape.count(|row| row.state == "done"), tape.rows.len()), (447, 447));

    let text =
        Scratch::new().sh("blkparse -D $captures/dropped nvme0n1; cat $captures/dropped.txt");
    let reasons = &import_bytes(text).json("info")["recording"]["reasons"];
    assert_eq!(*reasons, serde_json::json!(["blktrace says that it dropped 917 events"]));
}

/// Every read in that capture is of one sector, and 10 ms after the one before.
#[test]
fn a_dropped_completion_shifts_no_later_pairing() {
    let whole = import(&[&fixture("dropped")]).rows;
    for is_numbered in [true, false] {
        let mut all = records::read(&fixture("dropped"));
        let ends = |record: &Record| record.is(COMPLETE) && record.sequence > 300;
        let first = all.iter().position(ends).unwrap();
        all.drain(first..=first + 6 * 50);
        if !is_numbered {
            records::renumber(&mut all);
        }
        let tape = import_bytes(records::encode(&all, Dialect::default()));
        assert_eq!(tape.lost(), if is_numbered { 301 } else { 0 });
        let times =
            |rows: &[Request]| Vec::from_iter(rows.iter().map(|row| (row.time_ns, row.device_ns)));
        let (ours, true_ones) = (times(&tape.rows), times(&whole));
        assert!(ours.len() == 447 - 51 && ours.iter().all(|it| true_ones.contains(it)));
        assert_says(
            &tape.text("report"),
            if is_numbered { "301 events lost" } else { "drops events" },
        );
    }
}

#[test]
fn a_request_that_never_completes_hangs_if_nothing_else_is_amiss() {
    let mut all = records::read(&fixture("fsync"));
    all.remove(all.iter().position(|record| record.is(COMPLETE)).unwrap());
    records::renumber(&mut all);
    let tape = import_bytes(records::encode(&all, Dialect::default()));
    assert_eq!(tape.json("stalls")["rows"][0]["cause"], "hung");
    assert_eq!(tape.count(|row| row.state == "unfinished" && row.bios == Some(2)), 1);
}

#[test]
fn text_shows_the_same_gaps_though_it_prints_remaps_under_other_devices() {
    let (scratch, mut all) = (Scratch::new(), records::read(&fixture("dm-delay")));
    all.retain(|record| record.device >> 20 == 259);
    let partition = (259u32 << 20 | 7).to_be_bytes();
    all.iter_mut()
        .filter(|it| it.is(REMAP))
        .for_each(|it| it.payload[4..8].copy_from_slice(&partition));
    all.retain(|record| record.cpu != 1 || !(102..109).contains(&record.sequence));
    for cpu in [0, 1] {
        let bytes = records::encode(all.iter().filter(|it| it.cpu == cpu), Dialect::default());
        scratch.file(&format!("disk.blktrace.{cpu}"), bytes);
    }
    let text = import_bytes(scratch.sh("blkparse disk"));
    let binary = import(&[&scratch.path("disk")]);
    assert_eq!(essence(&text.rows), essence(&binary.rows));
    assert_eq!((binary.lost(), text.lost()), (7, 7));
}

#[test]
fn a_capture_that_was_filtered_afterwards_says_so_and_claims_no_count_of_loss() {
    let text = Scratch::new().sh("blkparse -a issue -a complete -D $captures/queueing nullb0");
    let tape = import_bytes(text);
    assert_eq!((tape.count(|row| row.device_ns.is_some()), tape.lost()), (400, 0));
    assert_says(&tape.text("latency"), "as after blkparse -a or grep");
}

#[test]
fn requests_that_were_out_at_either_end_are_partial_or_unfinished() {
    let all = records::read(&fixture("queueing"));
    let part = &all[500..1500];
    let has =
        |action, record: &Record| part.iter().any(|it| it.is(action) && it.sector == record.sector);
    let lone = |seen, unseen| part.iter().filter(|it| it.is(seen) && !has(unseen, it)).count();
    let tape = import_bytes(records::encode(part, Dialect::default()));
    let counts = ["partial", "unfinished"].map(|state| tape.count(|row| row.state == state));
    assert_eq!(counts, [lone(COMPLETE, QUEUE), lone(QUEUE, COMPLETE)]);
    assert!(counts[0] > 0 && counts[1] > 0 && tape.is_complete());
    assert_eq!(tape.count(|row| row.state == "partial" && row.queue_ns.is_some()), 0);
}

#[test]
fn a_file_that_is_cut_off_or_damaged_is_read_as_far_as_it_goes() {
    let whole = import(&[&fixture("queueing")]).rows;
    for (harm, words) in [
        ("truncate -s 40010 *.0", "nullb0.blktrace.0 is cut off"),
        ("gzip *.0; truncate -s 9000 *.gz", "nullb0.blktrace.0.gz is cut off"),
        (
            "dd if=/dev/zero of=nullb0.blktrace.0 bs=4k seek=10 count=1 conv=notrunc",
            "is damaged from byte",
        ),
    ] {
        let scratch = Scratch::new();
        scratch.sh(&format!("cp $captures/queueing/*.[01] .; {harm}"));
        let tape = import(&[&scratch.path("nullb0")]);
        assert_says(&tape.text("report"), words);
        assert!(tape.count(|row| whole.contains(row)) > 100, "{harm}");
        assert_eq!(tape.count(|row| row.state == "unfinished"), 0, "{harm}");
    }
}

#[test]
fn a_missing_cpu_is_no_hang() {
    for file in
        ["queueing/nullb0.blktrace.0", "merges/nullb0.blktrace.0", "dm-delay/dm-0.blktrace.0"]
    {
        let tape = import_bytes(std::fs::read(fixture(file)).unwrap());
        assert!(!tape.is_complete(), "{file}");
        assert!(!tape.json("stalls")["rows"].to_string().contains("hung"), "{file}");
    }
    let scratch = Scratch::new();
    scratch.sh("cp $captures/merges/*.1 .");
    assert_says(&import(&[&scratch.path("nullb0")]).stderr, "nullb0.blktrace.0 is missing");
}

#[test]
fn a_disk_that_alone_lacks_completions_is_not_shown_as_idle() {
    let mut all = records::read(&fixture("dm-delay"));
    all.retain(|record| record.device >> 20 == 259 || !record.is(COMPLETE));
    records::renumber(&mut all);
    let tape = import_bytes(records::encode(&all, Dialect::default()));
    let stages = tape.json("stages");
    let busy = stages["queues"].as_array().unwrap().iter().map(|it| it["busy_ns"].is_null());
    assert_eq!(Vec::from_iter(busy), [true, false]);
    assert_says(&tape.text("stalls"), "stalls are unknown on 25");
    assert!(!tape.text("report").contains("began before"));
}
