//! Undoes a change to the host that the kernel would not undo by itself, even after `kill -9`.

use std::ffi::CStr;
use std::io::{self, PipeWriter, Read, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use nix::sys::prctl;
use nix::sys::wait::waitpid;
use nix::unistd::{ForkResult, fork, setsid};

use crate::terminal;

/// The kernel may need a moment to let go of what a dying process held.
const PATIENCE: Duration = Duration::from_secs(10);
const PAUSE: Duration = Duration::from_millis(20);

/// Runs `undo` when it is dropped. If the recorder dies first, a forked janitor process runs it
/// instead.
pub struct Cleanup {
    undo: Box<dyn Fn() -> Result<()> + Send>,
    to_janitor: PipeWriter,
}

impl Cleanup {
    /// `undo` must be safe to repeat, and may use no open descriptor but `kept`.
    pub fn new(
        kept: Option<RawFd>,
        undo: impl Fn() -> Result<()> + Send + 'static,
    ) -> Result<Self> {
        let (mut from_recorder, to_janitor) = io::pipe()?;
        let kept = Vec::from_iter(kept.into_iter().chain([from_recorder.as_raw_fd()]));
        let janitor = || {
            if from_recorder.read_exact(&mut [0]).is_err() {
                let _ = persist(&undo);
            }
        };
        detach(c"iotape-cleanup", kept, janitor).context("cannot start a process to clean up")?;
        Ok(Self { undo: Box::new(undo), to_janitor })
    }
}

impl Drop for Cleanup {
    fn drop(&mut self) {
        if let Err(error) = persist(&self.undo) {
            terminal::say(&format!("note: {error:#}"));
        }
        let _ = self.to_janitor.write_all(b"done");
    }
}

/// Runs `work` in a process of its own, with no open descriptor but those `kept`. If the recorder has
/// other threads, `work` may take no lock but the allocator's.
pub fn detach(name: &CStr, kept: Vec<RawFd>, work: impl FnOnce()) -> Result<()> {
    // Fork twice, so that the process is not a descendant of the recorder: those count as COMMAND's.
    // SAFETY: glibc keeps its allocator usable in a child, and `work` waits for no other lock.
    match unsafe { fork() }? {
        ForkResult::Parent { child } => Ok(waitpid(child, None).map(drop)?),
        // SAFETY: as above, and neither process returns into the recorder's code.
        ForkResult::Child => unsafe {
            if let Ok(ForkResult::Child) = fork() {
                // A signal to the recorder's process group must not end this process too.
                let _ = (setsid(), prctl::set_name(name));
                close_all_but(kept);
                work();
            }
            libc::_exit(0)
        },
    }
}

/// Inherited descriptors would keep the recorder's probes attached, and its output open.
fn close_all_but(mut kept: Vec<RawFd>) {
    kept.sort_unstable();
    let mut first = 0;
    for fd in kept.into_iter().chain([RawFd::MAX]) {
        // SAFETY: this process never again uses or drops the owners of these descriptors. An empty
        // range is refused.
        unsafe { libc::syscall(libc::SYS_close_range, first, (fd - 1).max(0), 0) };
        first = fd.saturating_add(1);
    }
}

fn persist(undo: &dyn Fn() -> Result<()>) -> Result<()> {
    let is_busy = |error: &anyhow::Error| {
        error.downcast_ref::<io::Error>().is_some_and(|it| it.kind() == io::ErrorKind::ResourceBusy)
    };
    let deadline = Instant::now() + PATIENCE;
    loop {
        match undo() {
            Err(error) if is_busy(&error) && Instant::now() < deadline => thread::sleep(PAUSE),
            outcome => return outcome,
        }
    }
}
