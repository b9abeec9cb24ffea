//! The recorded COMMAND.

use std::ffi::{CString, OsString};
use std::io;
use std::os::unix::process::CommandExt;
use std::process;

use anyhow::Result;
use nix::sys::prctl::set_child_subreaper;
use nix::sys::signal::kill;
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::{Pid, User, geteuid, getgrouplist, setgid, setgroups, setuid};

use crate::signals::{Signals, StopSignal};
use crate::terminal;

/// The statuses that shells give.
const CANNOT_RUN: u8 = 126;
const NOT_FOUND: u8 = 127;
const KILLED_BY: u8 = 128;

pub enum Command {
    Running(Pid),
    Ended(u8),
}

impl Command {
    pub fn spawn(words: &[OsString], user: Option<&User>, output_to_stderr: bool) -> Result<Self> {
        // Its orphans then stay our descendants, which is how the `tasks` table knows them.
        set_child_subreaper(true)?;
        let mut command = process::Command::new(&words[0]);
        command.args(&words[1..]);
        if output_to_stderr {
            command.stdout(io::stderr());
        }
        // SAFETY: the closure makes one system call and allocates nothing.
        unsafe { command.pre_exec(|| Ok(Signals::release()?)) };
        if let Some(user) = user.filter(|user| user.uid != geteuid()) {
            run_as(&mut command, user)?;
        }
        Ok(match command.spawn() {
            Ok(child) => Self::Running(Pid::from_raw(child.id() as i32)),
            Err(error) => {
                terminal::say(&format!("cannot run {:?}: {error}", words[0]));
                Self::Ended(if error.kind() == io::ErrorKind::NotFound {
                    NOT_FOUND
                } else {
                    CANNOT_RUN
                })
            }
        })
    }

    /// Its exit status, once it has ended. This also reaps adopted orphans.
    pub fn status(&mut self) -> Option<u8> {
        while let Self::Running(own) = *self {
            match waitpid(None, Some(WaitPidFlag::WNOHANG)) {
                Ok(WaitStatus::Exited(pid, status)) if pid == own => {
                    *self = Self::Ended(status as u8)
                }
                Ok(WaitStatus::Signaled(pid, signal, _)) if pid == own => {
                    *self = Self::Ended(KILLED_BY + signal as u8)
                }
                Ok(WaitStatus::StillAlive) => return None,
                Ok(_) => {}
                // It is gone and its status with it, as after a real-time signal.
                Err(nix::Error::ECHILD) => *self = Self::Ended(KILLED_BY),
                Err(_) => {}
            }
        }
        match *self {
            Self::Ended(status) => Some(status),
            Self::Running(_) => None,
        }
    }

    pub fn pass_on(&self, stop: &StopSignal) {
        if let (Self::Running(pid), false) = (self, stop.from_terminal) {
            let _ = kill(*pid, stop.signal);
        }
    }
}

fn run_as(command: &mut process::Command, user: &User) -> Result<()> {
    let groups = getgrouplist(&CString::new(user.name.as_str())?, user.gid)?;
    let (uid, gid) = (user.uid, user.gid);
    command.env("HOME", &user.dir).env("USER", &user.name).env("LOGNAME", &user.name);
    // SAFETY: the closure makes three system calls and allocates nothing.
    unsafe {
        command.pre_exec(move || {
            Ok(setgroups(&groups).and_then(|()| setgid(gid)).and_then(|()| setuid(uid))?)
        })
    };
    Ok(())
}
