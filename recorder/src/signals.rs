//! Signals, read from a descriptor so that the recording loop sees them in its own time.

use std::cell::Cell;
use std::os::fd::{AsFd, BorrowedFd};

use anyhow::Result;
use nix::sys::signal::{SigHandler, SigSet, Signal, signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use procfs::process::Process;

pub struct Signals {
    pending: SignalFd,
    asks_to_save: Cell<bool>,
}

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
        let mut caught =
            Signal::SIGINT | Signal::SIGTERM | Signal::SIGUSR1 | Signal::SIGCHLD | Signal::SIGXFSZ;
        let under_nohup =
            Process::myself()?.status()?.sigign & 1 << (Signal::SIGHUP as i32 - 1) != 0;
        if !under_nohup {
            caught.add(Signal::SIGHUP);
        }
        caught.thread_block()?;
        let pending =
            SignalFd::with_flags(&caught, SfdFlags::SFD_NONBLOCK | SfdFlags::SFD_CLOEXEC)?;
        Ok(Self { pending, asks_to_save: Cell::new(false) })
    }

    /// Undoes [`Self::catch`] in a child process.
    pub fn release() -> nix::Result<()> {
        SigSet::empty().thread_set_mask()
    }

    /// The next pending signal that asks for a stop.
    pub fn take(&self) -> Result<Option<StopSignal>> {
        while let Some(info) = self.pending.read_signal()? {
            let signal = Signal::try_from(info.ssi_signo as i32)?;
            if signal == Signal::SIGUSR1 {
                self.asks_to_save.set(true);
            } else if matches!(signal, Signal::SIGINT | Signal::SIGTERM | Signal::SIGHUP) {
                return Ok(Some(StopSignal {
                    signal,
                    from_terminal: info.ssi_code == libc::SI_KERNEL,
                }));
            }
        }
        Ok(None)
    }

    /// Whether [`Self::take`] has seen SIGUSR1 since the last call.
    pub fn asks_to_save(&self) -> bool {
        self.asks_to_save.take()
    }
}

impl AsFd for Signals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.pending.as_fd()
    }
}
