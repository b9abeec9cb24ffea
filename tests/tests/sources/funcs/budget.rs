//! Probes that cost a running program too much are taken out.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::process::Command;

use iotape_tests::*;

use super::{census, record, start};

/// Whether a process's code is as its file has it.
fn is_free_of_breakpoints(pid: u32, function: &str) -> bool {
    let symbols = run(Command::new("nm").arg(format!("/proc/{pid}/exe")));
    let line = symbols.lines().find(|line| line.ends_with(&format!(" T {function}"))).unwrap();
    let address = u64::from_str_radix(&line[..16], 16).unwrap();
    let [in_memory, in_file] =
        [("mem", address), ("exe", address - 0x40_0000)].map(|(file, at)| {
            let mut code = [0; 4];
            File::open(format!("/proc/{pid}/{file}"))
                .unwrap()
                .read_exact_at(&mut code, at)
                .unwrap();
            code
        });
    in_memory == in_file
}

#[test]
fn a_hot_function_loses_its_probes_and_the_recording_says_when_and_why() {
    needs_root!();
    let subject = Subject::build("calls.c", &["-no-pie"]);
    let mut server = start(Command::new(subject.path()).arg("busy"));
    let pid = format!("--pid={}", server.pid());
    let options = ["--without=block,system", &pid, "--func=calls:tick", "--func=calls:answer"];
    let recorder = Recorder::start(&options);
    assert!(!is_free_of_breakpoints(server.pid(), "answer"));
    wait_until("the probes are out", || is_free_of_breakpoints(server.pid(), "tick"));
    server.signal(Signal::SIGUSR1);
    wait_until("it answers", || server.stderr().contains("answered"));
    std::thread::sleep(millis(100));
    let tape = recorder.stop();

    assert_eq!(census(&tape)[0], "answer done return: 1");
    let manifest = tape.manifest();
    let removed_ns = manifest["sources"]["funcs"]["cut_short_ns"].as_u64().unwrap();
    assert!(removed_ns - manifest["start_ns"].as_u64().unwrap() < 2000 * MS);
    let view = iotape_json(&["funcs", tape.path()]);
    assert_eq!(view["recording"]["complete"], false);
    for said in [&tape.stderr, &view["notes"].to_string()] {
        assert!(
            said.contains("probes of tick were taken out after") && said.contains("--func-budget"),
            "{said}"
        );
    }
    assert_eq!(iotape(&["compare", tape.path(), tape.path()]).status.code(), Some(3));

    let tape = Recorder::run(&[&options[..], &["--func-budget=off", "-d", "500ms"]].concat());
    assert!(tape.status.success() && tape.manifest()["sources"]["funcs"]["cut_short_ns"].is_null());
}

#[test]
fn a_command_has_a_budget_only_if_it_is_given_one() {
    needs_root!();
    let subject = Subject::build("calls.c", &[]);
    let func = format!("--func={}:tick", subject.path());
    for (options, is_cut_short) in [(&[&*func][..], false), (&[&func, "--func-budget=20%"], true)] {
        let script = format!("timeout 0.7 {} busy; true", subject.path());
        let tape = record("sh", &[], options, &["-c", &script]);
        assert_eq!(tape.manifest()["sources"]["funcs"]["cut_short_ns"].is_u64(), is_cut_short);
    }
}
