//! `--live`: has the analyzer follow the recording, in a process that can never hold the recorder up.

use std::fs::{self, File, Metadata};
use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, thread};

use anyhow::{Context, Result, ensure};
use nix::sys::prctl::set_pdeathsig;
use nix::sys::signal::Signal;
use nix::unistd::geteuid;

use crate::cleanup::detach;
use crate::config::{Config, LiveView};
use crate::host::proc::path_of;
use crate::host::untrusted::open_handle;
use crate::output::Owner;
use crate::signals::Signals;
use crate::terminal;

const ANALYZER: &str = "iotape";

/// The link to a process that runs the view once it is told to. Each side ends when the other
/// closes the link.
pub struct Viewer(UnixStream);

impl Viewer {
    /// This forks, so it must come before any thread starts or any source follows the recorder's
    /// children. The view runs as the recording's owner, since it needs no privilege.
    pub fn prepare(view: LiveView, config: &Config, owner: Option<Owner>) -> Result<Self> {
        let tape = config.folder.as_deref().with_context(|| {
            format!("--live needs a folder, not -o -. To watch a stream, run: {}", over_ssh(view))
        })?;
        let (path, folder) = find_analyzer().with_context(|| {
            format!(
                "--live runs {ANALYZER}, which is neither beside this program nor on PATH. Install \
                 it, or run this where it is: {}",
                over_ssh(view)
            )
        })?;
        // From here on the folder's descriptor names the program, so no other can be swapped in.
        let program = path_of(&folder).join(ANALYZER);
        ensure!(
            is_trusted(&folder, &program, owner)?,
            "--live will not run {}, since another user can change it or its folder",
            path.display()
        );

        let mut command = Command::new(program);
        command.arg0(ANALYZER).args([view.name, ".", "--follow"]).stdin(Stdio::null());
        if !config.command.is_empty() {
            // Standard output is COMMAND's.
            command.stdout(io::stderr());
        }
        if let Some(owner) = owner {
            command.uid(owner.uid.as_raw()).gid(owner.gid.as_raw());
        }
        // SAFETY: the closure makes two system calls and allocates nothing.
        unsafe { command.pre_exec(|| Ok(Signals::release().and(set_pdeathsig(Signal::SIGKILL))?)) };
        let (to_viewer, to_recorder) = UnixStream::pair()?;
        let kept = vec![0, 1, 2, folder.as_raw_fd(), to_recorder.as_raw_fd()];
        let work = || {
            if let Err(error) = supervise(command, tape, to_recorder) {
                terminal::say(&format!(
                    "warning: --live has stopped, but not the recording: {error:#}"
                ));
            }
        };
        detach(c"iotape-live", kept, work).context("cannot start a process for --live")?;
        Ok(Self(to_viewer))
    }

    /// The recording must have its manifest by now.
    pub fn start(&mut self) {
        // A viewer that was killed is no reason to stop recording.
        let _ = self.0.write_all(b"!");
    }

    /// Waits up to `longest` for the view, which ends once it has shown the last interval.
    pub fn has_ended(&mut self, longest: Duration) -> bool {
        let read = self.0.set_read_timeout(Some(longest)).and_then(|()| self.0.read(&mut [0]));
        !read.is_err_and(|error| {
            matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted)
        })
    }
}

fn supervise(mut command: Command, tape: &Path, mut recorder: UnixStream) -> Result<()> {
    if recorder.read_exact(&mut [0]).is_err() {
        return Ok(());
    }
    // The owner may not be allowed through the folders above the recording.
    env::set_current_dir(tape)?;
    let mut analyzer = command.spawn().with_context(|| format!("cannot run {ANALYZER}"))?;
    // The analyzer dies with this process. Left alone, it would wait for a killed recorder for ever.
    thread::spawn(move || {
        let _ = recorder.read(&mut [0]);
        std::process::exit(0)
    });
    let status = analyzer.wait()?;
    ensure!(status.success(), "{ANALYZER} ended with {status}");
    Ok(())
}

fn over_ssh(LiveView { name, source }: LiveView) -> String {
    format!(
        "ssh HOST sudo iotape-record -o - --with {source} --segment 1s | tee HOST.tar | \
         {ANALYZER} {name} - --follow"
    )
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
