//! Probes slow only the code and the processes that were asked about.

use std::fs;
use std::process::Command;

use iotape_tests::*;

use super::{attempt, census, record, start};

const ONLY_FUNCS: [&str; 2] = ["--without", "block,system"];

/// Has `calls serve` make its 37 calls of `tick`, and returns whether it hit a breakpoint.
fn traps(server: &mut Child) -> bool {
    server.signal(Signal::SIGUSR1);
    wait_until("it hangs", || server.stderr().contains("hanging"));
    // The kernel maps this page into a process when it first steps over a breakpoint.
    fs::read_to_string(format!("/proc/{}/maps", server.pid())).unwrap().contains("[uprobes]")
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_tail_call_is_timed_with_no_probe_in_the_function_that_it_jumps_to() {
    needs_root!();
    let whole = Subject::build("tail_call.c", &["-O2"]);
    let library = Subject::build("tail_call.c", &["-O2", "-DLIBRARY", "-shared", "-fPIC"]);
    let caller = Subject::build("tail_call.c", &["-O2", "-DCALLER", library.path()]);
    for (probed, program) in [(&whole, &whole), (&library, &caller)] {
        let func = format!("--func={}:rare", probed.path());
        let tape = record(program.path(), &[], &[&func], &[]);
        assert_eq!(tape.stdout, "not trapped\n");
        assert_eq!(census(&tape), ["rare done return: 1"]);
        assert!(super::column(&tape, "rare", "duration_ns")[0] >= 5 * MS);
    }
}

#[test]
fn a_pid_keeps_breakpoints_out_of_other_processes() {
    needs_root!();
    let subject = Subject::build("calls.c", &[]);
    let mut servers = [(); 2].map(|()| start(Command::new(subject.path()).arg("serve")));
    let pid = format!("--pid={}", servers[0].pid());
    let _recorder = Recorder::start(&[&ONLY_FUNCS[..], &[&pid, "--func=calls:tick"]].concat());
    assert_eq!(servers.each_mut().map(traps), [true, false]);
}

#[test]
fn on_every_kernel_a_command_and_its_descendants_alone_get_breakpoints() {
    needs_root!();
    let (subject, folder) = (Subject::build("calls.c", &[]), tempfile::tempdir().unwrap());
    let mut bystander = start(Command::new(subject.path()).arg("serve"));
    let (program, go) = (subject.path(), folder.path().join("go"));
    // On one CPU, the kernel switches straight from parent to child.
    let script = format!(
        "until [ -e {} ]; do sleep 0.05; done; taskset -c 0 {program} forks; true",
        go.display()
    );
    let command = ["--func", &format!("{program}:tick"), "--", "sh", "-c", &script];
    let recorder = Recorder::start(&[&ONLY_FUNCS[..], &command].concat());
    assert!(!traps(&mut bystander));
    fs::write(go, "").unwrap();
    assert_eq!(census(&recorder.wait()), ["tick done return: 80"]);
}

#[test]
fn on_every_kernel_a_cgroup_and_those_that_join_it_alone_get_breakpoints() {
    needs_root!();
    let (subject, tree) = (Subject::build("calls.c", &[]), CgroupTree::in_v2());
    let (cgroup, program) = (tree.make("db"), subject.path());
    let [mut member, mut bystander] = [(); 2].map(|()| start(Command::new(program).arg("serve")));
    fs::write(format!("{}{cgroup}/cgroup.procs", tree.root), member.pid().to_string()).unwrap();
    let options = ["--cgroup", &cgroup, "--func", &format!("{program}:tick"), "--func-budget=off"];
    let recorder = Recorder::start(&[&ONLY_FUNCS[..], &options].concat());
    assert_eq!([&mut member, &mut bystander].map(traps), [true, false]);
    tree.run_in(&tree.make("db/worker"), &format!("sleep 0.2; {program} forks"));
    assert_eq!(census(&recorder.stop()), [format!("tick done return: {}", 37 + 80)]);
}

#[test]
fn a_setgid_program_and_its_children_keep_their_probes_or_the_loss_is_counted() {
    needs_root!();
    let subject = Subject::build("calls.c", &[]);
    let (program, shell) = (subject.path(), format!("{}-shell", subject.path()));
    run(Command::new("install").args(["-g", "daemon", "-m", "2755", "/bin/sh", &shell]));
    // Each exec drops the inherited probes, so the child leaves the recorder time to open its own.
    let in_shell = |mode| {
        let script = format!(
            "while read key _ group _; do [ $key = Gid: ] && echo $group; done </proc/self/status; \
             sleep 0.2; (sleep 0.2; exec {program} {mode}); true"
        );
        attempt(program, &["tick"], &["--", &shell, "-pc", &script], &[])
    };
    let tape = in_shell("forks-later");
    assert_eq!((tape.stdout.as_str(), census(&tape)), ("1\n", vec!["tick done return: 80".into()]));

    // A child that is forked at once may inherit no probes. Each makes one call.
    let tape = in_shell("forks");
    let rows = tape.rows("funcs");
    assert!(rows.len() as u64 + tape.lost() >= 80, "{} rows, {} lost", rows.len(), tape.lost());
    let calls_of = |pid| rows.iter().filter(|row| &row["pid"] == pid).count();
    assert_eq!(rows.iter().map(|row| calls_of(&row["pid"])).max(), Some(40));

    run(Command::new("chgrp").args(["daemon", program]));
    run(Command::new("chmod").args(["g+s", program]));
    let tape = attempt(program, &["tick"], &[], &["threads"]);
    let (rows, loss) = (tape.rows("funcs").len(), tape.rows("loss"));
    assert!(rows == 10_000 || loss.iter().any(|row| row["cause"] == "late-probe"), "{rows} rows");
}

#[test]
fn a_process_keeps_its_probes_when_its_first_thread_ends() {
    needs_root!();
    let subject = Subject::build("calls.c", &[]);
    let mut server = start(Command::new(subject.path()).arg("leaderless"));
    let pid = format!("--pid={}", server.pid());
    let recorder = Recorder::start(&[&ONLY_FUNCS[..], &[&pid, "--func=calls:tick"]].concat());
    server.signal(Signal::SIGUSR1);
    wait_until("the first thread has ended", || server.stderr().contains("alone"));
    server.signal(Signal::SIGUSR1);
    server.wait().success();
    assert_eq!(census(&recorder.stop()), ["tick done return: 50"]);
}

#[test]
fn no_uprobe_event_outlives_the_recorder_even_if_it_is_killed() {
    needs_root!();
    let (subject, tracefs) = (Subject::build("calls.c", &[]), tempfile::tempdir().unwrap());
    let server = start(Command::new(subject.path()).arg("serve"));
    let script = "mount -t tracefs none $0; cat $0/uprobe_events";
    let defined =
        || run(Command::new("unshare").args(["-m", "sh", "-euc", script]).arg(tracefs.path()));
    for signal in [Signal::SIGINT, Signal::SIGKILL] {
        let (before, pid) = (defined(), format!("--pid={}", server.pid()));
        let mut recorder =
            Recorder::start(&[&ONLY_FUNCS[..], &[&pid, "--func=calls:tick"]].concat());
        let all = defined();
        let own = Vec::from_iter(all.lines().filter(|line| !before.contains(line)));
        assert!(!own.is_empty());
        recorder.signal(signal);
        recorder.wait();
        wait_until("they are gone", || !defined().lines().any(|line| own.contains(&line)));
    }

    // A recorder that is killed with all its cgroup leaves them to the next one.
    let script = "mount -t tracefs none $0; echo p:iotape_stale/probe $1:0 >> $0/uprobe_events";
    run(Command::new("unshare")
        .args(["-m", "sh", "-euc", script])
        .arg(tracefs.path())
        .arg(subject.path()));
    record(subject.path(), &["tick"], &[], &["confined"]);
    assert!(!defined().contains("iotape_stale"));
}
