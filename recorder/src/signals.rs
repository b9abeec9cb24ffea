//! Signals, read from a descriptor so that the recording loop sees them in its own time.

use std::os::fd::{AsFd, BorrowedFd};

use anyhow::Result;
use nix::sys::signal::{SigHandler, SigSet, Signal, signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use procfs::process::Process;

pub struct Signals(SignalFd);

pub struct StopSignal {
    pub signal: Signal,
    /// Whether the terminal sent the signal, in which case COMMAND has received it too.
    pub from_terminal: bool,
}

impl Signals {
    /// Must be called before any thread starts, since threads inherit the signal mask.
    pub fn catch() -> Result<Self> {
        // SAFETY: this installs no handler. A caller that ignores SIGCHLD would hide
        // children's statuses.
        unsafe { signal(Signal::SIGCHLD, SigHandler::SigDfl) }?;
        // Blocking SIGXFSZ turns a file size limit into an ordinary write error.
        let mut caught = Signal::SIGINT | Signal::SIGTERM | Signal::SIGCHLD | Signal::SIGXFSZ;
        let under_nohup =
            Process::myself()?.status()?.sigign & 1 << (Signal::SIGHUP as i32 - 1) != 0;
        if !under_nohup {
            caught.add(Signal::SIGHUP);
        }
        caught.thread_block()?;
        Ok(Self(SignalFd::with_flags(&caught, SfdFlags::SFD_NONBLOCK | SfdFlags::SFD_CLOEXEC)?))
    }

    /// Undoes [`Self::catch`] in a child process.
    pub fn release() -> nix::Result<()> {
        SigSet::empty().thread_set_mask()
    }

    /// The next pending signal that asks for a stop.
    pub fn take(&self) -> Result<Option<StopSignal>> {
        while let Some(info) = self.0.read_signal()? {
            let signal = Signal::try_from(info.ssi_signo as i32)?;
            if matches!(signal, Signal::SIGINT | Signal::SIGTERM | Signal::SIGHUP) {
                return Ok(Some(StopSignal {
                    signal,
                    from_terminal: info.ssi_code == libc::SI_KERNEL,
                }));
            }
        }
        Ok(None)
    }
}

impl AsFd for Signals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
