//! `--sync`: writes out what is dirty before COMMAND, and what COMMAND left dirty.

use std::thread::{self, JoinHandle};

use anyhow::Result;
use iotape_format::SYNC_COMM;
use nix::unistd::sync;

pub struct Syncs {
    are_wanted: bool,
    last: Option<JoinHandle<()>>,
}

impl Syncs {
    pub fn new(are_wanted: bool) -> Self {
        Self { are_wanted, last: None }
    }

    pub fn before(&self) {
        if self.are_wanted {
            sync();
        }
    }

    /// Starts the sync that follows COMMAND, and returns whether it is over. The sync has its own
    /// thread, since the rings must be drained meanwhile.
    pub fn after(&mut self) -> Result<bool> {
        if self.are_wanted && self.last.is_none() {
            self.last = Some(thread::Builder::new().name(SYNC_COMM.into()).spawn(sync)?);
        }
        Ok(self.last.as_ref().is_none_or(JoinHandle::is_finished))
    }
}
