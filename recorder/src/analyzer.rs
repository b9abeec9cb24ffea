//! Finds `iotape`, and runs it and other children without the recorder's privileges.

use std::env;
use std::fs::{self, File, Metadata};
use std::io;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};
use nix::sys::prctl::set_pdeathsig;
use nix::sys::signal::Signal;
use nix::unistd::geteuid;

use crate::host::proc::path_of;
use crate::host::untrusted::open_handle;
use crate::output::Owner;
use crate::signals::Signals;

pub const ANALYZER: &str = "iotape";

pub struct Analyzer {
    /// The descriptor names the program, so that no other can be swapped in.
    folder: File,
    owner: Option<Owner>,
}

impl Analyzer {
    /// `None` if it is not installed.
    pub fn find(owner: Option<Owner>) -> Result<Option<Self>> {
        let Some((path, folder)) = find_analyzer() else { return Ok(None) };
        ensure!(
            is_trusted(&folder, &path_of(&folder).join(ANALYZER), owner)?,
            "will not run {}, since another user can change it or its folder",
            path.display()
        );
        Ok(Some(Self { folder, owner }))
    }

    /// It can be run only while [`Self::descriptor`] is open.
    pub fn command(&self) -> Command {
        let mut command = Command::new(path_of(&self.folder).join(ANALYZER));
        as_owner(command.arg0(ANALYZER), self.owner);
        command
    }

    pub fn descriptor(&self) -> RawFd {
        self.folder.as_raw_fd()
    }
}

/// Has a command run as the recording's owner, with no capability handed down, and die with the
/// thread that starts it.
pub fn as_owner(command: &mut Command, owner: Option<Owner>) {
    if let Some(owner) = owner {
        command.uid(owner.uid.as_raw()).gid(owner.gid.as_raw());
    }
    // SAFETY: the closure makes three system calls, which touch no memory of ours but a signal set.
    unsafe {
        command.stdin(Stdio::null()).pre_exec(|| {
            nix::Error::result(libc::prctl(
                libc::PR_CAP_AMBIENT,
                libc::PR_CAP_AMBIENT_CLEAR_ALL,
                0,
                0,
                0,
            ))?;
            Ok(Signals::release().and(set_pdeathsig(Signal::SIGKILL))?)
        })
    };
}

/// The analyzer beside this program, or else the first on PATH, with its folder.
fn find_analyzer() -> Option<(PathBuf, File)> {
    let beside = env::current_exe().ok().and_then(|own| Some(own.parent()?.to_owned()));
    let search_path = env::var_os("PATH").unwrap_or_default();
    let on_path = env::split_paths(&search_path).filter(|folder| folder.is_absolute());
    beside.into_iter().chain(on_path).find_map(|folder| {
        let path = Some(folder.join(ANALYZER)).filter(|path| path.is_file())?;
        Some((path, open_handle(&folder, libc::O_DIRECTORY)?))
    })
}

/// Whether only these can change the program: root, the user whom it runs as, and those who could
/// have changed the recorder itself. A recorder is often copied to /tmp, where anyone can put an
/// `iotape` beside it.
fn is_trusted(folder: &File, program: &Path, owner: Option<Owner>) -> io::Result<bool> {
    let recorder = fs::metadata("/proc/self/exe")?;
    let users = [0, owner.map_or(geteuid(), |it| it.uid).as_raw(), recorder.uid()];
    let is_safe = |about: &Metadata| {
        let has = |bit| about.mode() & bit != 0;
        let is_shared = has(libc::S_IWOTH) || (has(libc::S_IWGRP) && about.gid() != recorder.gid());
        // Nobody can write to a link, or replace another's file in a sticky folder.
        let is_guarded = about.is_symlink() || (about.is_dir() && has(libc::S_ISVTX));
        users.contains(&about.uid()) && (is_guarded || !is_shared)
    };
    Ok([folder.metadata()?, fs::symlink_metadata(program)?, fs::metadata(program)?]
        .iter()
        .all(is_safe))
}
