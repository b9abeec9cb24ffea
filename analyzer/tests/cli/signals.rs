//! What is left in the temporary folder when the program is ended while an archive is open.

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

use crate::support::{Interval, READ, Synthetic};

/// An archive, and an empty folder to stand for the system's temporary one.
struct Archive(TempDir, TempDir);

impl Archive {
    fn of(tape: &Synthetic) -> Self {
        let archive = Self(TempDir::new().unwrap(), TempDir::new().unwrap());
        let mut tar = tar::Builder::new(fs::File::create(archive.0.path().join("a.tar")).unwrap());
        tar.append_dir_all("a.tape", tape.path()).unwrap();
        tar.finish().unwrap();
        archive
    }

    /// Its list is longer than a pipe holds, so it cannot end until that is read.
    fn list(&self, on_hangup: libc::sighandler_t) -> Child {
        let mut command = Command::new(env!("CARGO_BIN_EXE_iotape"));
        command.args(["events", "a.tar"]).current_dir(&self.0);
        // SAFETY: `signal` may be called between fork and exec.
        unsafe {
            command.pre_exec(move || {
                // A shell's background jobs, which this test may be one of, ignore SIGINT.
                libc::signal(libc::SIGINT, libc::SIG_DFL);
                libc::signal(libc::SIGHUP, on_hangup);
                Ok(())
            });
        }
        command.env("TMPDIR", self.1.path()).stdin(Stdio::null()).stdout(Stdio::piped());
        command.spawn().unwrap()
    }

    fn is_unpacked(&self) -> bool {
        fs::read_dir(&self.1).unwrap().next().is_some()
    }
}

fn await_first_line(child: &mut Child) {
    let mut line = String::new();
    assert!(BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap() > 0);
}

fn send(signal: i32, child: &Child) {
    // SAFETY: it takes no pointer.
    assert_eq!(unsafe { libc::kill(child.id() as i32, signal) }, 0);
}

#[test]
fn a_signal_or_a_closed_pipe_during_the_analysis_leaves_nothing() {
    let archive = Archive::of(&Synthetic::of(vec![READ; 20_000]));
    for signal in [Some(libc::SIGINT), Some(libc::SIGTERM), Some(libc::SIGHUP), None] {
        let mut child = archive.list(libc::SIG_DFL);
        await_first_line(&mut child);
        assert!(archive.is_unpacked());
        match signal {
            Some(signal) => send(signal, &child),
            None => drop(child.stdout.take()),
        }
        assert_eq!(child.wait().unwrap().signal(), signal);
        assert!(!archive.is_unpacked(), "{signal:?}");
    }
}

#[test]
fn a_signal_during_the_unpacking_leaves_nothing() {
    let intervals = (0..200).map(|_| Interval::from(vec![READ; 100]));
    let archive = Archive::of(&Synthetic::new(intervals));
    let mut child = archive.list(libc::SIG_DFL);
    while !archive.is_unpacked() {
        assert_eq!(child.try_wait().unwrap(), None);
    }
    send(libc::SIGTERM, &child);
    assert_eq!(child.wait().unwrap().signal(), Some(libc::SIGTERM));
    assert!(!archive.is_unpacked());
}

#[test]
fn nohup_still_outlasts_a_hangup() {
    let archive = Archive::of(&Synthetic::of(vec![READ; 20_000]));
    let mut child = archive.list(libc::SIG_IGN);
    await_first_line(&mut child);
    send(libc::SIGHUP, &child);
    assert!(child.wait_with_output().unwrap().status.success());
    assert!(!archive.is_unpacked());
}
