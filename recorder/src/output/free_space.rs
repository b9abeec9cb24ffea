//! The free space that a recording must leave on its filesystem.

use std::os::fd::AsFd;

use anyhow::{Result, ensure};
use bytesize::ByteSize;
use nix::sys::statvfs::fstatvfs;

const DEFAULT_SHARE: u64 = 20;
const MAX_DEFAULT: ByteSize = ByteSize::gib(1);

/// What a flight recorder may hold, and as much in saves, however little others have left free.
pub const RESERVE_BYTES: u64 = 16 << 20;

pub struct MinFreeSpace(u64);

impl MinFreeSpace {
    pub fn under(file: impl AsFd, min_free: Option<u64>) -> Result<Self> {
        let space = fstatvfs(&file)?;
        let size = space.blocks() * space.fragment_size();
        Ok(Self(min_free.unwrap_or((size / DEFAULT_SHARE).min(MAX_DEFAULT.as_u64()))))
    }

    /// Fails if the filesystem that holds `file` has no more than the minimum free.
    pub fn check(&self, file: impl AsFd) -> Result<()> {
        ensure!(
            self.spare_bytes(file) != Some(0),
            "less than {} is free there: choose another place, or lower --min-free",
            ByteSize(self.0)
        );
        Ok(())
    }

    pub fn spare_bytes(&self, file: impl AsFd) -> Option<u64> {
        let space = fstatvfs(file).ok().filter(|_| self.0 > 0)?;
        Some((space.blocks_available() * space.fragment_size()).saturating_sub(self.0))
    }
}
