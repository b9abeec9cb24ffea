//! Starts COMMAND, passes signals on to it, and collects its exit status.

mod cgroup;
mod own_cgroup;
mod sync;
mod usage;

use std::ffi::OsString;
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{self, ExitStatus};

use anyhow::Result;
use iotape_format::manifest::Usage;
use nix::sys::prctl::set_child_subreaper;
use nix::sys::signal::kill;
use nix::unistd::{Gid, Pid, geteuid, setgid, setgroups, setuid};

use crate::host::open_files;
use crate::host::user::User;
use crate::signals::{Signals, StopSignal};
use crate::terminal;
pub use cgroup::CommandCgroup;
pub use sync::Syncs;
use usage::Meter;

/// The exit statuses that shells use.
const CANNOT_RUN: u8 = 126;
const NOT_FOUND: u8 = 127;
const KILLED_BY: i32 = 128;

pub enum Command {
    Running(Pid, Meter),
    Ended(u8, Usage),
}

impl Command {
    pub fn spawn(
        words: &[OsString],
        identity: Option<Identity>,
        cgroup: &CommandCgroup,
        output_to_stderr: bool,
    ) -> Result<Self> {
        // The command's orphans then stay our descendants, which is how the `tasks` table knows
        // them.
        set_child_subreaper(true)?;
        let mut command = process::Command::new(&words[0]);
        command.args(&words[1..]);
        if output_to_stderr {
            command.stdout(io::stderr());
        }
        // SAFETY: the closure makes one system call and allocates nothing.
        unsafe { command.pre_exec(|| Ok(Signals::release()?)) };
        // SAFETY: likewise.
        unsafe { command.pre_exec(open_files::restore_limit) };
        cgroup.admit(&mut command)?;
        if let Some(identity) = identity {
            identity.assume_in(&mut command);
        }
        let meter = Meter::start();
        Ok(match command.spawn() {
            Ok(child) => Self::Running(Pid::from_raw(child.id() as i32), meter),
            Err(error) => {
                terminal::say(&format!("cannot run {:?}: {error}", words[0]));
                let is_missing = error.kind() == io::ErrorKind::NotFound;
                Self::Ended(if is_missing { NOT_FOUND } else { CANNOT_RUN }, Usage::default())
            }
        })
    }

    /// The command's exit status, once it has ended. This also reaps adopted orphans.
    pub fn status(&mut self) -> Option<u8> {
        while let Self::Running(own, meter) = self {
            let mut status = 0;
            // SAFETY: the call writes only `status`. nix's wrapper fails on a real-time signal.
            let ended = unsafe { libc::waitpid(-1, &mut status, libc::WNOHANG) };
            if ended <= 0 {
                break;
            }
            if ended == own.as_raw() {
                let status = ExitStatus::from_raw(status);
                let status = status.code().or(status.signal().map(|signal| KILLED_BY + signal))?;
                *self = Self::Ended(status as u8, meter.read());
            }
        }
        match *self {
            Self::Ended(status, _) => Some(status),
            Self::Running(..) => None,
        }
    }

    /// What the command used, once [`Self::status`] has seen it end.
    pub fn usage(&self) -> Option<Usage> {
        if let Self::Ended(_, usage) = self { Some(*usage) } else { None }
    }

    pub fn pass_on(&self, stop: &StopSignal) {
        if let (Self::Running(pid, _), false) = (self, stop.from_terminal) {
            let _ = kill(*pid, stop.signal);
        }
    }
}

/// Who the command runs as, if that is not the recorder's user.
pub struct Identity {
    user: User,
    groups: Vec<Gid>,
}

impl Identity {
    /// This starts a process, so it must come before any source follows the recorder's children.
    pub fn look_up(user: User) -> Result<Option<Self>> {
        (user.uid != geteuid()).then(|| Ok(Self { groups: user.groups()?, user })).transpose()
    }

    fn assume_in(self, command: &mut process::Command) {
        let Self { user: User { name, uid, gid, home }, groups } = self;
        command.env("HOME", home).env("USER", &name).env("LOGNAME", &name);
        // SAFETY: the closure makes three system calls and allocates nothing.
        unsafe {
            command.pre_exec(move || {
                Ok(setgroups(&groups).and_then(|()| setgid(gid)).and_then(|()| setuid(uid))?)
            })
        };
    }
}
