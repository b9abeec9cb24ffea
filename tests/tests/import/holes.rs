//! Captures that lack all the events of a CPU. Most are synthetic, and in `three-cpus` every request
//! took 1 ms.

use std::ops::Range;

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
    // Not through a pipe, since blkparse begins its clock again if one pauses.
    for command in ["cat sdx.* >all", "cat sdx.* >joined; blkparse -i - <joined >all"] {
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
    assert_eq!(import(&[&scratch.path("sda"), "--all-cpus"]).rows[0].device_ns, Some(5000 * MS));

    scratch.file("sda.blktrace.0", "");
    assert_eq!(import(&[&scratch.path("sda")]).rows[0].device_ns, Some(5000 * MS));
}

#[test]
fn a_lone_disk_without_its_last_cpus_file_is_not_called_hung() {
    let scratch = without(2);
    let tape = import(&[&scratch.path("sdx")]);
    assert_says(&tape.stderr, "either they hung, or the events of some CPU or task are missing");
    assert_invents_nothing(&tape);
    // CPU 1 completed 62 reads, and the first of the two writes.
    let whole = import(&[&fixture("synthetic/three-cpus")]).rows;
    assert_eq!(tape.count(|row| row.state == "done" && whole.contains(row)), 63);

    let vouched = import(&[&scratch.path("sdx"), "--all-cpus"]);
    assert_eq!(vouched.json("stalls")["rows"][0]["cause"], "hung");
    assert!(vouched.is_complete() && !vouched.lacks("cpu-count"));
}

/// A read of its own sector: its issue and its completion, each as a time in ms and a CPU.
type Read = [(u64, u64); 2];

/// The CPU whose file [`capture`] leaves out, and the one that has most events.
const MISSING: u64 = 1;
const PRESENT: u64 = 0;

/// Reads of 2 ms, one each ms.
fn steady(times: Range<u64>) -> Vec<Read> {
    times.map(|ms| [(ms, PRESENT), (ms + 2, PRESENT)]).collect()
}

/// The files of CPUs 0 and 2 with `is_told`, so that one is seen to be missing. Otherwise CPU 0's.
fn capture(reads: &[Read], is_told: bool) -> Imported {
    let events = (0..).zip(reads).flat_map(|(index, read)| {
        [ISSUE, COMPLETE].into_iter().zip(*read).map(move |(action, (ms, cpu))| Record {
            action,
            time_ns: ms * MS,
            sector: 16 * index,
            bytes: 4096,
            device: 8 << 20,
            cpu,
            ..Record::default()
        })
    });
    let mut events = Vec::from_iter(events.filter(|event| event.cpu == PRESENT));
    events.sort_by_key(|event| event.time_ns);
    records::renumber(&mut events);
    let scratch = Scratch::new();
    scratch.file("sda.blktrace.0", records::encode(&events, Dialect::default()));
    if is_told {
        scratch.file("sda.blktrace.2", "");
    }
    import(&[&scratch.path("sda")])
}

fn long_latencies(tape: &Imported) -> Vec<u64> {
    tape.rows.iter().filter_map(|row| row.device_ns).filter(|ns| *ns > 2 * MS).collect()
}

#[test]
fn a_few_requests_or_those_of_one_moment_are_hung_with_a_note() {
    let few = Vec::from_iter([100, 900, 1700].map(|ms| [(ms, PRESENT), (0, MISSING)]));
    for stuck in [few, vec![[(100, PRESENT), (0, MISSING)]; 32]] {
        let tape = capture(&[&steady(0..3000)[..], &stuck].concat(), false);
        assert_eq!(tape.count(|row| row.state == "unfinished"), stuck.len());
        assert_says(&tape.text("stalls"), "may have done so on a CPU whose events are missing");
    }
    assert!(!capture(&steady(0..100), false).lacks("cpu-count"));
}

#[test]
fn a_hole_that_broke_no_request_hides_no_stall() {
    let stall = vec![[(100, PRESENT), (5100, PRESENT)]];
    let reads = [steady(0..100), stall, steady(5200..5300)].concat();
    let tape = capture(&reads, true);
    assert_eq!(long_latencies(&tape), [5000 * MS]);
    assert!(!tape.is_complete() && !tape.stderr.contains("long waits"));

    for broken in [[(50, PRESENT), (52, MISSING)], [(50, MISSING), (52, PRESENT)]] {
        let tape = capture(&[&reads[..], &[broken]].concat(), true);
        assert_eq!(long_latencies(&tape), [0; 0]);
        assert_says(&tape.stderr, "no latency (1 in all, the longest from +0.100s to +5.100s)");
    }
}

#[test]
fn a_pause_that_held_several_requests_keeps_its_latency_in_any_hole() {
    let broken = (0..40).flat_map(|at| {
        let ms = 2 * at;
        [[(ms, PRESENT), (ms + 2, MISSING)], [(ms, MISSING), (ms + 2, PRESENT)]]
    });
    let around = [steady(0..100), broken.collect(), steady(5200..5300)].concat();
    let held = |since_ms| vec![[(since_ms, PRESENT), (since_ms + 5000, PRESENT)]; 6];
    for is_told in [true, false] {
        let tape = capture(&[&around[..], &held(100)].concat(), is_told);
        assert_eq!(long_latencies(&tape), [5000 * MS; 6], "{}", tape.stderr);
        assert_eq!(tape.count(|row| row.state == "unfinished"), 0);
    }
    // These began on an idle disk, as a job that reads the same sectors twice would.
    let tape = capture(&[&around[..], &held(150)].concat(), true);
    assert_eq!(long_latencies(&tape), [0; 0]);
    assert_says(&tape.stderr, "no latency (6 in all");
}

#[test]
fn tracepoints_that_were_cut_or_grepped_show_no_hang() {
    for cut in ["grep -v 'kworker\\|<idle>'", "sed 50,90d", "sed '50,90c...'", "sed '50,90c--'"] {
        let scratch = Scratch::new();
        scratch.sh(&format!("{cut} $captures/tools/6.12/ftrace.txt > cut.txt"));
        let tape = import(&[&scratch.path("cut.txt")]);
        assert!(!tape.is_complete(), "{cut}");
        assert_eq!(tape.count(|row| row.state == "unfinished"), 0, "{cut}");
        assert_ne!(tape.json("report")["verdict"], "degraded", "{cut}");
    }
}

#[test]
fn no_latency_spans_a_place_where_tracepoints_were_left_out() {
    for snip in ["...", "--", "##### CPU 1 buffer started ####"] {
        let tape = import_bytes(format!(
            "app-500 [000] .... 100.000000: block_rq_issue: 8,32 W 4096 () 8000 + 8 [app]
             app-500 [000] .... 100.001000: block_rq_complete: 8,32 W () 8000 + 8 [0]
             app-500 [000] .... 101.000000: block_rq_issue: 8,32 W 4096 () 8000 + 8 [app]
             {snip}
             app-500 [000] .... 103.401000: block_rq_complete: 8,32 W () 8000 + 8 [0]\n"
        ));
        assert_invents_nothing(&tape);
    }
}

#[test]
fn a_request_that_tracepoints_leave_unfinished_is_hung_only_if_the_capture_is_vouched_for() {
    let scratch = Scratch::new();
    scratch.sh("sed 50,90d $captures/tools/6.12/ftrace.txt > cut.txt");
    let verdict = |options: &[&str]| {
        import(&[&[&*scratch.path("cut.txt")], options].concat()).json("report")["verdict"].take()
    };
    assert_eq!([verdict(&[]), verdict(&["--all-cpus"])], ["unknown", "degraded"]);
}
