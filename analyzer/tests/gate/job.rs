//! A COMMAND's work and times, and the runner beside it.

use iotape_format::manifest::Usage;
use iotape_format::tables::{CPU, TASKS, Task, WAITS, Wait};
use serde_json::json;

use super::model::*;
use crate::support::{Io, MS, READ, SECOND, START_NS, Synthetic, assert_says, sample};
use crate::system::model::with_block;

const MIB: u64 = 1 << 20;
const DATA: Io = Io { pid: 1, comm: Some("ledger"), rwbs: "WS", file: Some("/new/wal"), ..WRITE };
const OWN_READ: Io = Io { pid: 1, comm: Some("ledger"), ..READ };
const COMMIT: Io = Io { pid: 3, comm: Some("jbd2/sda1-8"), rwbs: "FWFS", ..WRITE };
const NEIGHBOUR: Io = Io { pid: 2, comm: Some("other"), file: None, ..DATA };

fn usage(run_ms: u64, cpu_ms: u64, written_bytes: u64) -> Usage {
    Usage {
        run_ns: run_ms * MS as u64,
        cpu_ns: cpu_ms * MS as u64,
        written_bytes,
        dirtied_bytes: written_bytes,
    }
}

/// PID 1 is the command, 2 a neighbour and 3 the journal.
fn of_command(tape: Synthetic, usage: Usage) -> Synthetic {
    let task = |pid| Task {
        pid,
        time_ns: START_NS,
        in_command: pid == 1,
        kernel: pid == 3,
        ..Task::default()
    };
    tape.table(&TASKS, [1, 2, 3], |_, pid| task(pid)).with(|manifest| {
        manifest.options.command = vec!["job".into()];
        let ending = manifest.ended.as_mut().unwrap();
        (ending.cause, ending.usage) = ("command".into(), Some(usage));
    })
}

fn job(rows: Vec<Io>, usage: Usage) -> Synthetic {
    of_command(Synthetic::of(rows), usage)
}

/// Writes 8 MiB, with so many fsyncs, each of which makes the journal commit.
fn export_rows(fsyncs: i64) -> Vec<Io> {
    ios(2 * fsyncs, |n| if n % 2 == 0 { Io { bytes: (8 << 20) / fsyncs, ..DATA } } else { COMMIT })
}

fn export(fsyncs: i64) -> Synthetic {
    job(export_rows(fsyncs), usage(100 + 2 * fsyncs as u64, 50, 8 * MIB))
}

/// Adds the command's sleeps in fdatasync, each ended by a commit of its own.
fn sleeping(tape: Synthetic, count: i64, duration_ns: i64) -> Synthetic {
    let tape =
        tape.source("waits", |it| _ = it.settings.insert("shortest_ns".into(), "100000".into()));
    tape.table(&WAITS, 0..count, |w, n| {
        let [comm, call, file, disk, reason, state] =
            ["ledger", "fdatasync", "/new/wal", "sda", "journal", "done"].map(|it| w.text(it));
        let (time_ns, [call, file, disk]) = (START_NS + n * 10 * MS, [call, file, disk].map(Some));
        let request_time_ns = Some(time_ns);
        Wait {
            time_ns,
            pid: 1,
            tid: 1,
            comm,
            call,
            file,
            disk,
            reason,
            state,
            duration_ns,
            request_time_ns,
            ..Wait::default()
        }
    })
}

/// Reads one at a time for 5 s, with a pause after each.
fn timed(service_ns: i64, pause_ns: i64) -> Synthetic {
    let read = Io { device_ns: Some(service_ns), ..OWN_READ };
    job(ios(5 * SECOND / (service_ns + pause_ns), |_| read), usage(5_010, 200, 0))
}

#[test]
fn more_fsyncs_are_a_regression_that_names_the_call_and_the_file() {
    let [base, new] = [64, 256].map(|fsyncs| sleeping(export(fsyncs), fsyncs, 3 * MS));
    let answer = compare(&base, &new, &[]).is("regression, workload");
    let sentence = "ledger flushes the disk 4.0 times as often (64 to 256), mostly in fdatasync on wal, \
                    and waits 576 ms longer.";
    assert_eq!(answer.0["summary"], sentence);
    let row = answer.row(&["flushes"]);
    assert_eq!(json!([row["table"], row["threshold"], row["floor"]]), json!(["command", 0.1, 10]));
    assert_eq!(base.run(&["compare", new.argument()]).stdout.lines().next(), Some(sentence));
    compare(&new, &base, &[]).is("pass, workload");
    compare(&base, &base, &[]).is("pass");
}

#[test]
fn writes_that_are_still_cached_count() {
    let buffered = |mib| job(Vec::new(), usage(30, 20, mib * MIB));
    let answer = compare(&buffered(8), &buffered(16), &[]).is("regression, workload");
    assert_eq!(answer.0["summary"], "The command writes 2.0 times as much (8 MiB to 16 MiB).");
    compare(&buffered(16), &buffered(8), &[]).is("pass");
    // A recording of the first release has no account of them.
    let old = buffered(8).with(|manifest| manifest.ended.as_mut().unwrap().usage = None);
    let answer = compare(&old, &buffered(16), &[]).is("inconclusive");
    assert_eq!(answer.row(&["write", "bytes"])["verdict"], "unobserved");
}

#[test]
fn each_count_has_a_floor() {
    let reads = |count| job(ios(count, |_| OWN_READ), usage(100, 20, 0));
    compare(&reads(3), &reads(6), &[]).is("pass");
    compare(&export(4), &export(8), &[]).is("pass");
    compare(&reads(100), &reads(200), &[]).is("regression, workload");
    compare(&reads(1000), &reads(1090), &[]).is("pass");
}

#[test]
fn a_neighbours_writes_and_commits_are_not_the_commands() {
    let crowded = |fsyncs| {
        let theirs = ios(2_000, |n| if n % 2 == 0 { NEIGHBOUR } else { COMMIT });
        job([export_rows(fsyncs), theirs].concat(), usage(100 + 2 * fsyncs as u64, 50, 8 * MIB))
    };
    let [alone, beside, more] = [(export(64), 64), (crowded(64), 64), (crowded(256), 256)]
        .map(|(tape, fsyncs)| sleeping(tape, fsyncs, 3 * MS));
    let answer = compare(&alone, &beside, &[]).says("the runner differed");
    assert_eq!(
        json!([answer.0["verdict"], answer.row(&["flushes"])["new"]]),
        json!(["inconclusive", 64])
    );
    compare(&beside, &beside, &[]).is("pass");
    compare(&alone, &more, &[]).is("regression, workload");
    // Without `waits`, nothing shows who forced a commit.
    let answer = compare(&crowded(64), &crowded(100), &[]).says("who forced them");
    assert_eq!(answer.row(&["flushes"])["verdict"], "inconclusive");
}

#[test]
fn cpu_time_is_judged_and_samples_name_the_code_that_grew() {
    let burning = |parse, cpu_ms| {
        let tape =
            Synthetic::with_stacks_of("cpu").stacks(&["main > parse > c:strlen", "main > save"]);
        let samples = [vec![1; parse], vec![2; 100]].concat();
        let tape = tape.table(&CPU, samples, |w, stack| sample(w, "ledger", stack));
        of_command(tape, usage(cpu_ms, cpu_ms, 0))
    };
    let (base, new) = (burning(100, 200), burning(500, 600));
    let answer = compare(&base, &new, &[]).is("regression, cpu");
    assert_eq!(
        answer.0["summary"],
        "ledger takes 3.0 times as much CPU time (200 ms to 600 ms), mostly at parse ← main."
    );
    compare(&new, &base, &[]).is("pass");
}

#[test]
fn one_run_a_side_allows_more_noise_in_times_than_several() {
    let taking = |ms: [u64; 3]| ms.map(|ms| job(Vec::new(), usage(ms, 20, 0)));
    let (base, new) = (taking([2_000, 2_020, 1_990]), taking([2_500, 2_530, 2_480]));
    assert_eq!(compare(&base[0], &new[0], &[]).is("pass").row(&["run_time"])["verdict"], "noise");
    compare_runs(&base, &new, &[]).is("regression, time");
    compare_by(&base[0], &new[0], "[[row]]\nmetric = 'run_time'\nthreshold = '20%'")
        .is("regression, time");
}

#[test]
fn time_lost_to_storage_is_judged_by_call_and_reason() {
    let [base, new] = [MS, 9 * MS].map(|ns| sleeping(export(100), 100, ns));
    let answer = compare(&base, &new, &[]).is("regression, waits");
    assert_says(
        answer.0["summary"].as_str().unwrap(),
        "in fdatasync on wal; the main reason is journal",
    );
    let rows = answer.0["rows"].as_array().unwrap();
    let part = rows.iter().find(|row| row["wait_reason"] == "journal").unwrap();
    assert_eq!(
        json!([part["call"], part["new_ns"], part["verdict"]]),
        json!(["fdatasync", 900 * MS, "worse"])
    );
}

#[test]
fn a_timed_job_passes_if_it_does_more_and_fails_if_it_does_less() {
    let base = timed(MS, 0);
    assert_eq!(compare(&base, &timed(MS / 2, 0), &[]).is("pass").0["job"], "fixed-time");
    compare(&timed(MS, MS), &base, &[]).is("pass");
    compare(&base, &timed(2 * MS, 0), &[]).is("regression, device");
    let answer = compare(&base, &timed(MS, MS), &[]).is("regression, time");
    assert_says(
        answer.0["summary"].as_str().unwrap(),
        "does less in its time: a MiB takes 2.0 times as long",
    );
}

#[test]
fn a_job_that_could_be_of_either_kind_is_inconclusive_until_job_says_which() {
    let (less, more) = (timed(MS, 19 * MS), timed(MS, 9 * MS));
    for (base, new, of_work, of_time) in
        [(&less, &more, "regression, workload", "pass"), (&more, &less, "pass", "regression, time")]
    {
        compare(base, new, &[]).is("inconclusive").says("--job fixed-work");
        compare(base, new, &["--job", "fixed-work"]).is(of_work);
        compare(base, new, &["--job", "fixed-time"]).is(of_time);
    }
    let bare = steady(READ);
    assert_says(&bare.run(&["compare", bare.argument(), "--job=fixed-work"]).failure(), "COMMAND");
}

#[test]
fn a_starved_runner_leaves_the_times_unjudged_and_the_counts_standing() {
    let on_runner = |percent: i64, count, slowdown, run_ms| {
        let rows = ios(count, |_| slowed(OWN_READ, slowdown));
        let tape =
            with_block(rows, |second| vec![("pressure/cpu some", second * percent * 10_000)]);
        of_command(tape, usage(run_ms, 200, 0))
    };
    let quiet = on_runner(1, 1_000, 1.0, 1_200);
    compare(&quiet, &on_runner(1, 1_000, 3.0, 3_600), &[]).is("regression, device");
    let starved = on_runner(80, 1_000, 3.0, 3_600);
    compare(&quiet, &starved, &[]).is("inconclusive").says("1% of the time in the base, and 80%");
    compare(&starved, &quiet, &[]).is("inconclusive");
    compare(&starved, &starved, &[]).is("pass");
    compare(&on_runner(80, 1_000, 1.0, 1_200), &starved, &[])
        .is("inconclusive")
        .says("was starved");
    compare(&on_runner(15, 1_000, 1.0, 1_200), &on_runner(20, 1_000, 3.0, 3_600), &[])
        .is("regression, device");
    compare(&quiet, &on_runner(80, 2_000, 3.0, 7_000), &[]).is("regression, workload");
}

#[test]
fn less_work_excuses_the_latency_that_comes_with_it() {
    let reads = |count, slowdown, run_ms| {
        job(ios(count, |_| slowed(OWN_READ, slowdown)), usage(run_ms, 20, 0))
    };
    let answer = compare(&reads(2_000, 1.0, 2_000), &reads(500, 1.5, 750), &[]).is("pass");
    assert_eq!(answer.row(&["p50", "total"])["verdict"], "worse");
    compare(&reads(2_000, 1.0, 2_000), &reads(1_500, 1.7, 2_550), &[]).is("regression, device");
}

#[test]
fn the_policy_sets_each_counts_threshold_and_a_budget_replaces_it() {
    let (base, new) =
        (job(Vec::new(), usage(30, 20, 20 * MIB)), job(Vec::new(), usage(30, 20, 24 * MIB)));
    compare(&base, &new, &[]).is("regression, workload");
    compare(&base, &new, &["--threshold", "25%"]).is("pass");
    compare_by(&base, &new, "[[row]]\nmetric = 'bytes'\nop = 'write'\nthreshold = '25%'")
        .is("pass");
    let budgeted = compare_by(&export(64), &export(76), "[[budget]]\nflushes = '+25%'");
    assert_eq!(budgeted.0["verdict"], "pass");
    compare_by(&base, &new, "[[budget]]\nop = 'read'\nbytes = '1GiB'").is("regression, workload");
    let narrowed = policy("[[row]]\nmetric = 'ios'\ncomm = 'x'\nthreshold = '25%'");
    let error = base.run(&["compare", new.argument(), "--policy", text(narrowed.path())]).failure();
    assert_says(&error, "of the whole command");
}

#[test]
fn a_timed_job_that_overran_is_not_taken_for_one_of_fixed_work() {
    let overrun = job(ios(5_000, |_| OWN_READ), usage(5_700, 200, 0));
    compare(&overrun, &timed(MS, 2 * MS), &[]).is("inconclusive").says("--job");
    compare(&overrun, &timed(3 * MS, 0), &[]).is("regression, device");
}

#[test]
fn a_few_bytes_of_log_leave_a_long_jobs_kind_known() {
    let logging = |kib: u64, ms| job(Vec::new(), usage(5_000, ms, kib << 10));
    compare(&logging(16, 2_000), &logging(8, 2_000), &[]).is("pass");
    compare(&logging(16, 2_000), &logging(15, 4_000), &[]).is("regression, cpu");
}

#[test]
fn a_job_that_got_faster_with_more_threads_passes() {
    let reading = |slowdown: i64, run_ms| {
        let tape = job(ios(400, |_| slowed(OWN_READ, slowdown as f64)), usage(run_ms, 20, 0));
        sleeping(tape, 400, slowdown * MS)
    };
    let answer = compare(&reading(1, 1_000), &reading(4, 500), &[]).is("pass");
    assert_eq!(answer.row(&["wait_time"])["verdict"], "worse");
}

#[test]
fn writes_through_a_mapping_do_not_pass_unseen() {
    let mapping = |mib| job(Vec::new(), Usage { dirtied_bytes: mib * MIB, ..usage(30, 20, 0) });
    compare(&mapping(8), &mapping(8), &[]).is("pass");
    compare(&mapping(8), &mapping(800), &[]).is("inconclusive").says("record with --sync");
}

#[test]
fn a_clients_server_is_judged_by_its_latency() {
    let served =
        |count, slowdown| job(ios(count, |_| slowed(NEIGHBOUR, slowdown)), usage(5_000, 20, 4096));
    compare(&served(4_000, 1.0), &served(2_000, 2.0), &[]).is("regression, device");
}

#[test]
fn a_few_microseconds_on_a_fast_disk_count_only_if_they_add_up() {
    let reads = |count, device_ns| {
        let read = Io { device_ns: Some(device_ns), ..OWN_READ };
        job(ios(count, |_| read), usage(1_500, 200, 0))
    };
    compare(&reads(2_000, 20_000), &reads(2_000, 30_000), &[]).is("pass");
    compare(&reads(20_000, 20_000), &reads(20_000, 30_000), &[]).is("regression, device");
    compare(&reads(2_000, 20_000), &reads(2_000, 80_000), &[]).is("regression, device");
}

#[test]
fn a_timed_job_that_waits_less_and_does_less_is_not_slowed_by_its_disk() {
    let base = sleeping(timed(MS, 0), 400, 10 * MS);
    let new = sleeping(timed(3 * MS / 2, 5 * MS), 100, 10 * MS);
    let answer = compare(&base, &new, &["--job", "fixed-time"]).is("regression, time");
    assert_eq!(answer.row(&["read", "bytes"])["verdict"], "worse");
}
