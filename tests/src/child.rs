//! Child processes that do not outlive their test.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::process::{self, Command, ExitStatus, Stdio};

use nix::sys::prctl::set_pdeathsig;
use nix::sys::signal::{SigHandler, Signal, kill, signal};
use nix::unistd::Pid;

use crate::wait::clean_up_without_hanging;

/// Runs a command that must succeed, and returns its standard output.
#[track_caller]
pub fn run(command: &mut Command) -> String {
    Child::spawn(command).wait().success().stdout
}

/// A process that is killed when this is dropped, or when the thread that spawned it ends.
pub struct Child {
    process: Option<process::Child>,
    command: String,
    // Files, because a pipe that nobody reads would stall the process.
    stdout: File,
    stderr: File,
}

impl Child {
    #[track_caller]
    pub fn spawn(command: &mut Command) -> Self {
        let output_file = || tempfile::tempfile().expect("create a file for a child's output");
        let copy = |file: &File| file.try_clone().expect("duplicate a file descriptor");
        let (stdout, stderr) = (output_file(), output_file());
        command.stdin(Stdio::null()).stdout(copy(&stdout)).stderr(copy(&stderr));
        // SAFETY: the closure only makes system calls, and neither allocates nor takes a lock.
        unsafe {
            command.pre_exec(|| {
                // Under nohup or in the background, the tests themselves start with these ignored.
                signal(Signal::SIGHUP, SigHandler::SigDfl)?;
                signal(Signal::SIGINT, SigHandler::SigDfl)?;
                Ok(set_pdeathsig(Signal::SIGKILL)?)
            })
        };
        match command.spawn() {
            Ok(process) => {
                Self { process: Some(process), command: format!("{command:?}"), stdout, stderr }
            }
            Err(error) => panic!("cannot start {command:?}: {error}"),
        }
    }

    pub fn pid(&self) -> u32 {
        self.process.as_ref().expect("present until the drop").id()
    }

    #[track_caller]
    pub fn signal(&mut self, signal: Signal) {
        // The id of a process that has been reaped may already be another's.
        if self.is_running() {
            kill(Pid::from_raw(self.pid().cast_signed()), signal).expect("signal a child");
        }
    }

    pub fn is_running(&mut self) -> bool {
        self.process().try_wait().expect("poll a child").is_none()
    }

    /// Returns once the process has slept uninterruptibly for a while.
    #[track_caller]
    pub fn wait_until_blocked(&self) {
        let (stat, mut seen) = (format!("/proc/{}/stat", self.pid()), 0);
        crate::wait_until("the process blocks", || {
            let is_blocked = std::fs::read_to_string(&stat).is_ok_and(|it| it.contains(") D "));
            seen = if is_blocked { seen + 1 } else { 0 };
            seen > 10
        });
    }

    /// What it has written to standard error so far.
    pub fn stderr(&self) -> String {
        contents(&self.stderr)
    }

    pub fn wait(mut self) -> Finished {
        Finished {
            status: self.process().wait().expect("wait for a child"),
            stdout: contents(&self.stdout),
            stderr: self.stderr(),
            command: self.command.clone(),
        }
    }

    fn process(&mut self) -> &mut process::Child {
        self.process.as_mut().expect("present until the drop")
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if let Some(mut process) = self.process.take()
            && matches!(process.try_wait(), Ok(None))
        {
            let _ = process.kill();
            clean_up_without_hanging(move || drop(process.wait()));
        }
    }
}

#[derive(Debug)]
pub struct Finished {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
    command: String,
}

impl Finished {
    /// Fails, with the process's output, unless it succeeded.
    #[track_caller]
    pub fn success(self) -> Self {
        let Self { status, stdout, stderr, command } = &self;
        assert!(status.success(), "{command} ended with {status}\n{stdout}{stderr}");
        self
    }

    /// Its standard output, parsed.
    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        let Self { stdout, stderr, command, .. } = self;
        match serde_json::from_str(stdout) {
            Ok(json) => json,
            Err(error) => panic!("{command} did not print JSON: {error}\n{stdout}{stderr}"),
        }
    }
}

/// Reads without moving the file position, which the child shares.
fn contents(file: &File) -> String {
    let length = file.metadata().expect("measure a child's output").len();
    let mut bytes = vec![0; length as usize];
    file.read_exact_at(&mut bytes, 0).expect("read a child's output");
    String::from_utf8_lossy(&bytes).into_owned()
}
