//! Which binary, function and process.

use std::fs;
use std::process::Command;

use iotape_tests::*;

use super::{census, refusal, start};

/// Records while `calls serve` makes its calls. It must then run to its end.
fn record_server(mut server: Child, options: &[&str]) -> Tape {
    let recorder = Recorder::start(&[&["--without", "block,system"], options].concat());
    server.signal(Signal::SIGUSR1);
    wait_until("it hangs", || ["hanging", "jumped"].iter().all(|it| server.stderr().contains(it)));
    let tape = recorder.stop();
    server.signal(Signal::SIGUSR1);
    server.wait().success();
    tape
}

#[test]
fn a_running_process_is_probed_with_its_libraries_by_name() {
    needs_root!();
    let subject = Subject::build("calls.c", &[]);
    let built = Subject::build("shared.c", &["-shared", "-fPIC"]);
    let library = built.path().replace("/shared", "/libshared.so.1");
    fs::rename(built.path(), &library).unwrap();
    let [server, other] =
        [(); 2].map(|()| start(Command::new(subject.path()).args(["serve", &library])));
    // An upgrade leaves a process with files that have no path.
    fs::remove_file(&library).unwrap();

    let symbols =
        ["tick", "begun_early", "hang", "end_by_longjmp"].map(|it| format!("--func=calls:{it}"));
    let pid = format!("--pid={}", server.pid());
    let others = [&pid, "--func=libshared:shared_tick", "--func=c:getppid"];
    let tape =
        record_server(server, &[&others[..], &symbols.each_ref().map(String::as_str)].concat());
    let expected = [
        "begun_early partial return: 1",
        "end_by_longjmp unfinished unwound: 1",
        "getppid done return: 7",
        "hang unfinished stop: 1",
        "shared_tick done return: 7",
        "tick done return: 30",
    ];
    assert_eq!(census(&tape), expected);
    assert!(tape.rows("funcs").iter().any(|row| row["binary"] == *library));
    let slowest = &iotape_json(&["funcs", tape.path(), "--function", "hang"])["slowest"][0];
    assert_eq!(slowest["state"], "unfinished");

    let tape = record_server(other, &[&format!("--func={}:tick", subject.path())]);
    assert_eq!(census(&tape), ["tick done return: 30"]);
}

#[test]
fn a_path_is_looked_up_in_the_mount_namespace_of_the_process() {
    needs_root!();
    let (subject, folder) = (Subject::build("calls.c", &[]), tempfile::tempdir().unwrap());
    let inside = folder.path().display();
    let script = format!(
        "mount -t tmpfs none {inside}; cp {} {inside}/server; ln -s {inside}/server {inside}/link
         exec {inside}/server serve",
        subject.path()
    );
    let server = start(Command::new("unshare").args(["--mount", "sh", "-euc", &script]));
    assert!(!folder.path().join("server").exists());
    let funcs = ["server:tick", "link:hang"].map(|it| format!("--func={inside}/{it}"));
    let pid = format!("--pid={}", server.pid());
    let tape = record_server(server, &[&pid, &funcs[0], &funcs[1]]);
    assert_eq!(census(&tape), ["hang unfinished stop: 1", "tick done return: 37"]);
}

#[test]
fn what_cannot_be_probed_is_explained() {
    needs_root!();
    let subject = Subject::build("throws.cpp", &[]);
    let library = Subject::build("shared.c", &["-shared", "-fPIC"]);
    let (program, library) = (subject.path(), library.path());
    for (option, phrase) in [
        (format!("--func={program}:store::Log::comit"), "the nearest are store::Log::commit"),
        (format!("--func={program}:append"), "the nearest are store::Log::append"),
        (format!("--func={program}:__cxa_throw"), "name that library"),
        (format!("--func={library}:picked_tick"), "IFUNC"),
        ("--func=libc:fsynk".into(), "the nearest are fsync"),
        ("--func=libc:*".into(), "at most 64"),
        ("--func=sh:no_such_thing_at_all".into(), "has no function"),
        ("--func=no-such-program:main".into(), "found no program or library"),
        ("--func=/etc/passwd:main".into(), "not a 64-bit ELF"),
        ("--with=funcs".into(), "--func BINARY:SYMBOL"),
    ] {
        let said = refusal(&[&option]);
        assert!(said.contains(phrase), "{option}: {said}");
    }
    let check =
        Child::spawn(Command::new(iotape_tests::program("iotape-record")).arg("--check")).wait();
    assert!(check.stdout.lines().any(|line| line.split_whitespace().eq(["funcs", "yes"])));
}
