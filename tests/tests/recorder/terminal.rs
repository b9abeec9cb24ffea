//! What a user at a terminal sees.

use std::process::Command;

use iotape_tests::*;
use nix::pty::openpty;
use nix::sys::termios::{FlowArg, tcflow};

use crate::support::*;

/// Runs the recorder on a pseudo-terminal, and returns its status and what it drew.
fn on_terminal(args: &str) -> (Option<i32>, String) {
    let command = format!("{} {args}", program("iotape-record").display());
    let ended = finish(Command::new("script").args([
        "--quiet",
        "--return",
        "--command",
        &command,
        "/dev/null",
    ]));
    (ended.status.code(), ended.stdout)
}

#[test]
fn one_live_line_gives_way_to_a_summary_and_the_next_command() {
    needs_root!();
    let disk = ScratchDisk::new(8 * MIB);
    let (_folder, tape) = shared_folder();
    let (status, drawn) = on_terminal(&format!("-o {tape} --disk {} --duration 2s", disk.name()));
    assert_eq!(status, Some(0));
    let (live, left_on_screen) = drawn.rsplit_once("\r\x1b[K").unwrap();
    assert!(live.contains("  0 events/s  0 lost  ") && !live.contains('\n'), "{live:?}");
    let [summary, next] = left_on_screen.lines().collect::<Vec<_>>()[..] else {
        panic!("{left_on_screen:?}")
    };
    assert!(
        summary.contains("0 events in") && next.contains(&format!("iotape report {tape}")),
        "{left_on_screen}"
    );

    let redirected = Recorder::run(&["--disk", disk.name(), "--duration", "700ms"]);
    assert!(!redirected.stderr.contains(['\r', '\x1b']), "{:?}", redirected.stderr);
}

#[test]
fn a_blocked_terminal_does_not_hold_up_the_stop() {
    needs_root!();
    let disk = ScratchDisk::new(8 * MIB);
    let (_folder, tape) = shared_folder();
    let terminal = openpty(None, None).unwrap();
    tcflow(&terminal.slave, FlowArg::TCOOFF).unwrap();
    let mut command = recorder(&["-o", &tape, "--disk", disk.name(), "--duration", "1s"]);
    let mut child = command.stderr(terminal.slave.try_clone().unwrap()).spawn().unwrap();
    wait_until("the recording has ended", || {
        let manifest = std::fs::read_to_string(format!("{tape}/manifest.json"));
        manifest.is_ok_and(|text| text.contains("the time was up"))
    });
    tcflow(&terminal.slave, FlowArg::TCOON).unwrap();
    assert!(child.wait().unwrap().success());
}

#[test]
fn a_stream_is_not_written_to_a_terminal() {
    needs_root!();
    let disk = ScratchDisk::new(8 * MIB);
    let (status, drawn) = on_terminal(&format!("-o - --disk {}", disk.name()));
    assert!(
        status == Some(2) && drawn.lines().count() == 1 && drawn.contains("> NAME.tar"),
        "{drawn:?}"
    );
}
