//! What a source of events must do.

use std::os::fd::BorrowedFd;

use anyhow::Result;
use iotape_format::{LossCause, Manifest};

use crate::interval::PendingInterval;
use crate::loss::Losses;

/// How large a source's open segments may grow.
#[derive(Clone, Copy)]
pub struct ByteBudget {
    pub bytes: u64,
    /// The cause under which rows beyond that are counted as lost.
    pub cause: LossCause,
}

pub trait Source {
    /// Descriptors that signal when [`Self::drain`] should not wait for its turn.
    fn wakers(&self) -> Vec<BorrowedFd<'_>> {
        Vec::new()
    }

    fn start(&mut self) -> Result<()> {
        Ok(())
    }

    /// Moves what the kernel holds into the open segments.
    fn drain(&mut self, room: ByteBudget, losses: &mut Losses) -> Result<()>;

    /// Events taken since the start.
    fn rows(&self) -> u64;

    /// About how large the open segments are.
    fn open_bytes(&self) -> u64;

    /// Whether any I/O so far, finished or not, has taken this long.
    fn has_taken(&mut self, _latency_ns: i64) -> Result<bool> {
        Ok(false)
    }

    /// Closes one segment of each of its tables, and describes itself.
    fn close_segments(
        &mut self,
        closing: &mut PendingInterval,
        manifest: &mut Manifest,
    ) -> Result<()>;

    /// Lets no new event begin.
    fn stop(&mut self) -> Result<()> {
        Ok(())
    }

    /// After [`Self::stop`], whether any event that began in time is worth waiting for.
    fn is_waiting(&mut self) -> Result<bool> {
        Ok(false)
    }

    /// Takes in everything that is left, finished or not.
    fn finish(&mut self, room: ByteBudget, losses: &mut Losses) -> Result<()> {
        self.drain(room, losses)
    }
}
