//! The `Source` trait, which every source of events implements.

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
    /// Descriptors that signal when [`Self::drain`] should run before the next tick.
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

    /// When the latest I/O or wait began that has taken as long as the trigger allows, of those that
    /// have ended since the last call or have yet to.
    fn latest_slow(&mut self) -> Result<Option<i64>> {
        Ok(None)
    }

    /// Closes one segment of each of its tables, and updates the source's entry in the manifest.
    fn close_segments(
        &mut self,
        closing: &mut PendingInterval,
        manifest: &mut Manifest,
    ) -> Result<()>;

    /// Stops following new events. Events that have begun may still finish.
    fn stop(&mut self) -> Result<()> {
        Ok(())
    }

    /// After [`Self::stop`], whether any event that began before the stop may still finish.
    fn is_waiting(&mut self) -> Result<bool> {
        Ok(false)
    }

    /// Collects every event that is left, finished or not.
    fn finish(&mut self, room: ByteBudget, losses: &mut Losses) -> Result<()> {
        self.drain(room, losses)
    }
}
