//! What real tracers printed of a load, held against what the recorder saw of it.

use std::fs;

use iotape_tests::*;
use serde_json::{Value, json};

use crate::support::*;

const US: u64 = 1000;
const MS: u64 = 1000 * US;

/// The tracers read the clock in turn, and emulation makes each slow, most of all at its first event.
const USUAL_GAP_NS: u64 = 500 * US;

/// The import, and the recorder's rows.
fn both(kernel: &str, tool: &str) -> (Vec<Request>, Vec<Request>) {
    let tape = import(&[&fixture(&format!("tools/{kernel}/{tool}.txt"))]);
    assert!(tape.is_complete(), "{}", tape.stderr);
    (tape.rows, rows_of(&fixture(&format!("tools/{kernel}/recorded.tape"))))
}

/// Nine in ten of the pairs of times differ by no more than `gap_ns`.
#[track_caller]
fn assert_close(times: impl Iterator<Item = (u64, u64)>, gap_ns: u64) {
    let times = Vec::from_iter(times);
    let close = times.iter().filter(|(ours, theirs)| ours.abs_diff(*theirs) <= gap_ns).count();
    assert!(close * 10 >= times.len() * 9, "{times:?}");
}

#[test]
fn the_tracepoints_give_the_recorders_rows_on_each_kernel() {
    for (kernel, tool) in [
        ("5.10", "trace-cmd"),
        ("6.1", "perf"),
        ("6.12", "perf"),
        ("6.12", "ftrace"),
        ("6.12", "trace-cmd"),
    ] {
        let (ours, theirs) = both(kernel, tool);
        let facts = |row: &Request| {
            let Request { op, rwbs, sector, bytes, bios, tid, comm, state, error, .. } = row;
            format!("{:?}", (op, rwbs, sector, bytes, bios, tid, comm, state, error))
        };
        let [our_facts, their_facts] =
            [&ours, &theirs].map(|it| Vec::from_iter(it.iter().map(facts)));
        assert_eq!(our_facts, their_facts, "{tool} on {kernel}");
        let parts = |row: &Request| [row.queue_ns, row.device_ns, row.flush_ns].map(Option::unwrap);
        assert_close(ours.iter().flat_map(parts).zip(theirs.iter().flat_map(parts)), USUAL_GAP_NS);
    }
}

#[test]
fn iosnoop_gives_the_devices_requests_and_blames_no_worker_that_issued_them() {
    let (ours, mut theirs) = both("6.1", "iosnoop");
    theirs.retain(|row| row.op != "flush");
    // Ctrl-C ends iosnoop before it has printed the last write and its flush.
    assert_eq!(ours.len() + 2, theirs.len());
    for (ours, theirs) in ours.iter().zip(&theirs) {
        let facts = |row: &Request| (row.op.clone(), row.sector, row.bytes);
        assert_eq!(facts(ours), facts(theirs));
        assert!(ours.pid.is_none() || ours.pid == theirs.pid, "{ours:?}");
        assert!(ours.comm.is_none() || ours.comm == theirs.comm, "{ours:?}");
    }
    assert_eq!(ours.iter().filter(|row| row.is_from("dd")).count(), 2);
    let device_ns = |row: &Request| row.device_ns.unwrap();
    assert_close(ours.iter().map(device_ns).zip(theirs.iter().map(device_ns)), 2 * USUAL_GAP_NS);
}

#[test]
fn what_iosnoop_makes_of_a_newer_kernel_is_refused() {
    assert_says(&refusal(&[&fixture("tools/garbled-iosnoop.txt")]), "line 3 has + for its BLOCK");
}

#[test]
fn bpftrace_gives_each_callers_request_its_total_time_to_a_millisecond() {
    for kernel in ["5.10", "6.12"] {
        let (mut ours, mut theirs) = both(kernel, "bpftrace");
        theirs.retain(|row| row.op != "device-flush");
        // Whole milliseconds cannot order requests that were in flight together.
        ours.sort_by_key(|row| (row.pid, row.device_ns));
        theirs.sort_by_key(|row| (row.pid, row.total_ns()));
        let tasks =
            |rows: &[Request]| Vec::from_iter(rows.iter().map(|it| (it.pid, it.comm.clone())));
        assert_eq!(tasks(&ours), tasks(&theirs), "{kernel}");
        let middles = ours.iter().map(|row| row.device_ns.unwrap() + MS / 2);
        assert_close(middles.zip(theirs.iter().map(Request::total_ns)), MS / 2 + USUAL_GAP_NS);
    }
}

#[test]
fn a_latency_of_bpftraces_that_is_cut_gives_no_row() {
    let text = fs::read_to_string(fixture("tools/6.12/bpftrace.txt")).unwrap();
    let tape = import_bytes(text.trim_end().strip_suffix('0').unwrap());
    assert_says(&tape.stderr, "line 24 cannot be read");
    assert_eq!(tape.rows.len(), 20);
}

#[test]
fn without_emulation_the_tracepoints_times_are_within_microseconds_of_the_recorders() {
    let recorded = fs::read(fixture("tracepoints/recorded.json")).unwrap();
    let recorded: Vec<Value> = serde_json::from_slice(&recorded).unwrap();
    for name in ["tracepoints/perf.txt", "tracepoints/ftrace.txt"] {
        let tape = import(&[&fixture(name)]);
        assert!(tape.is_complete() && tape.rows.len() == recorded.len(), "{}", tape.stderr);
        for (row, theirs) in tape.rows.iter().zip(&recorded) {
            let Request { op, rwbs, sector, bytes, bios, tid, comm, state, device_ns, .. } = row;
            let ours = json!({
                "op": op, "rwbs": rwbs, "sector": sector, "bytes": bytes, "bios": bios, "tid": tid,
                "comm": comm, "state": state, "device_ns": theirs["device_ns"],
            });
            assert_eq!(ours, *theirs, "{name}");
            // The three tracers read the clock in turn.
            assert!(device_ns.unwrap().abs_diff(theirs["device_ns"].as_u64().unwrap()) < 20 * US);
        }
    }
}
