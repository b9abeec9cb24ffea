//! `--live`: has the analyzer follow the recording, in a process that can never hold the recorder up.

use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::Command;
use std::time::Duration;
use std::{env, thread};

use anyhow::{Context, Result, anyhow, ensure};

use crate::analyzer::{ANALYZER, Analyzer};
use crate::cleanup::detach;
use crate::config::{Config, LiveView};
use crate::output::Owner;
use crate::terminal;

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
        let analyzer = Analyzer::find(owner).map_err(|error| anyhow!("--live {error}"))?;
        let analyzer = analyzer.with_context(|| {
            format!(
                "--live runs {ANALYZER}, which is neither beside this program nor on PATH. Install \
                 it, or run this where it is: {}",
                over_ssh(view)
            )
        })?;
        let mut command = analyzer.command();
        command.args([view.name, ".", "--follow"]);
        if !config.command.is_empty() {
            // Standard output is COMMAND's.
            command.stdout(io::stderr());
        }
        let (to_viewer, to_recorder) = UnixStream::pair()?;
        let kept = vec![0, 1, 2, analyzer.descriptor(), to_recorder.as_raw_fd()];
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
