//! `--in-command`.

use iotape_format::tables::{TASKS, Task};

use super::model::*;
use crate::support::{Io, READ, SECOND, START_NS, Synthetic};

const JOB: Io = Io { pid: 1, cgroup: Some("/ci/job"), rwbs: "WS", ..WRITE };
const NEIGHBOUR: Io = Io { pid: 2, cgroup: Some("/ci/other"), ..JOB };
const WRITEBACK: Io = Io { pid: 3, comm: Some("kworker/u4:0"), rwbs: "W", ..JOB };
const COMMIT: Io = Io { comm: Some("jbd2/sda1-8"), cgroup: Some("/"), rwbs: "FWFS", ..WRITEBACK };

/// The job's PID goes to a stranger after 4 s.
fn recording(rows: &[Io], own_cgroup: bool) -> Synthetic {
    let tape = Synthetic::of(rows).with(|manifest| {
        manifest.ended.as_mut().unwrap().cause = "command".into();
        let options = &mut manifest.options;
        (options.command, options.sync) = (vec!["job".into()], true);
        (options.command_cgroup, options.own_cgroup) = (Some("/ci/job".into()), own_cgroup);
    });
    let task = |pid, at_ns| Task { pid, time_ns: START_NS + at_ns, ..Task::default() };
    let (job, worker) =
        (Task { in_command: true, ..task(1, 0) }, Task { kernel: true, ..task(3, 0) });
    tape.table(&TASKS, [job, task(2, 0), worker, task(1, 4 * SECOND)], |_, task| task)
}

#[test]
fn it_keeps_the_commands_tasks_and_what_may_be_their_writeback() {
    let charged_to = |cgroup| Io { cgroup, ..WRITEBACK };
    // Each with whether it is kept without a cgroup of the command's own, and with one.
    let cases = [
        (JOB, true, true),
        (WRITEBACK, true, true),
        (charged_to(Some("/ci")), true, false),
        (charged_to(None), true, false),
        (charged_to(Some("/ci/job2")), false, false),
        (Io { rwbs: "WM", ..WRITEBACK }, false, false),
        (Io { rwbs: "WS", ..COMMIT }, false, false),
        (NEIGHBOUR, false, false),
        (Io { at_ns: 4 * SECOND, pid: 1, ..NEIGHBOUR }, false, false),
    ];
    for (io, when_shared, when_own) in cases {
        for (own_cgroup, is_kept) in [(false, when_shared), (true, when_own)] {
            let answer = recording(&[io], own_cgroup).json(&["events", "--in-command"]);
            assert_eq!(answer["matches"], u64::from(is_kept), "{io:?} {own_cgroup}");
        }
    }
    let guessed = recording(&[WRITEBACK], false).text(&["top", "--in-command"]);
    assert!(guessed.contains("may include that of other jobs"), "{guessed}");
    assert!(steady(READ).run(&["top", "--in-command"]).failure().contains("`-- COMMAND`"));
}

#[test]
fn a_policy_takes_the_names_that_rows_have() {
    let other_worker = Io { comm: Some("kworker/u4:1"), ..NEIGHBOUR };
    let tape = recording(&[JOB, WRITEBACK, NEIGHBOUR, other_worker], true);
    for key in ["cgroup = '(command)'", "comm = 'kworker'"] {
        check(&tape, &format!("[[budget]]\n{key}\nios = 2")).is("pass");
        check(&tape, &format!("[[budget]]\n{key}\nios = 1")).is("regression, workload");
    }
    let [base, new] =
        [1.0, 2.0].map(|factor| recording(&ios(2_000, |_| slowed(JOB, factor)), true));
    check(&tape, "[[budget]]\ncomm = 'kworker/u4:1'\nios = 1").is("pass");
    let rules = policy("[[row]]\ncgroup = '(command)'\nthreshold = 'off'");
    compare(&base, &new, &["--by", "cgroup"]).is("regression, device");
    compare(&base, &new, &["--by", "cgroup", "--policy", text(rules.path())]).is("pass");
}

#[test]
fn fsyncs_that_the_journal_flushes_never_slip_through_a_budget() {
    let rules = policy("threshold = 'off'\n[[budget]]\nflushes = '+5%'");
    let options = ["--in-command", "--policy", text(rules.path())];
    let base = recording(&[WRITEBACK, WRITEBACK, COMMIT], true);
    let with_fsyncs = recording(&[JOB, COMMIT, JOB, COMMIT], true);
    compare(&base, &with_fsyncs, &options).is("regression, workload");
    let beside_fsyncs = recording(&[WRITEBACK, WRITEBACK, NEIGHBOUR, COMMIT, COMMIT], true);
    compare(&base, &beside_fsyncs, &options).is("pass");
    let both = recording(&[JOB, NEIGHBOUR, COMMIT, JOB, COMMIT], true);
    compare(&base, &both, &options).is("inconclusive").says("journal's flushes");
}

#[test]
fn writeback_that_is_charged_above_the_commands_own_cgroup_gets_a_note() {
    let tape = recording(&[JOB, Io { cgroup: Some("/ci"), ..WRITEBACK }], true);
    let notes = tape.json(&["top", "--in-command"])["notes"].to_string();
    assert!(notes.contains("above the command's cgroup is left out (1 request)"), "{notes}");
}

#[test]
fn the_commands_own_cgroup_pairs_though_its_name_differs() {
    let [base, new] = [("/iotape-1", 1.0), ("/iotape-2", 2.0)].map(|(cgroup, factor)| {
        steady(Io { cgroup: Some(cgroup), ..slowed(READ, factor) }).with(|manifest| {
            let options = &mut manifest.options;
            (options.command_cgroup, options.own_cgroup) = (Some(cgroup.into()), true);
        })
    });
    let answer = compare(&base, &new, &["--by=cgroup"]).is("regression, device");
    assert_eq!(answer.row(&["(command)", "p50", "total"])["verdict"], "regression");
}

#[test]
fn a_job_that_did_no_io_meets_a_budget_on_writes_if_none_can_be_cached() {
    let budget = "[[budget]]\nop = 'write'\nbytes = 0";
    check(&recording(&[], true), budget).is("pass");
    check(&recording(&[], true).with(|it| it.options.sync = false), budget).is("inconclusive");
}
