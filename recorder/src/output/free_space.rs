//! The free space that a recording must leave on its filesystem.

use std::io::{self, ErrorKind};
use std::os::fd::AsFd;

use anyhow::{Error, Result, ensure};
use bytesize::ByteSize;
use nix::sys::statvfs::fstatvfs;

const DEFAULT_SHARE: u64 = 20;
const MAX_DEFAULT: ByteSize = ByteSize::gib(1);

/// What a flight recorder may hold, and as much in saves, however little others have left free.
pub const RESERVE_BYTES: u64 = 16 << 20;

pub struct MinFreeSpace(u64);

#[derive(Clone, Copy)]
pub struct FreeSpace {
    bytes: u64,
    floor: u64,
}

impl FreeSpace {
    /// How much may be written before free space falls to the minimum.
    pub fn spare_bytes(self) -> u64 {
        self.bytes.saturating_sub(self.floor)
    }

    pub fn less(self, bytes: u64) -> Self {
        Self { bytes: self.bytes.saturating_sub(bytes), ..self }
    }

    /// How much a flight recorder may hold, if deleting all that it holds would free `own_bytes`.
    /// Below the minimum it takes its reserve, but never over half of what is left.
    pub fn room_for(self, own_bytes: u64) -> u64 {
        (own_bytes + self.spare_bytes()).max(RESERVE_BYTES.min((own_bytes + self.bytes) / 2))
    }
}

impl MinFreeSpace {
    pub fn under(file: impl AsFd, min_free: Option<u64>) -> Result<Self> {
        let space = fstatvfs(&file)?;
        let size = space.blocks() * space.fragment_size();
        Ok(Self(min_free.unwrap_or((size / DEFAULT_SHARE).min(MAX_DEFAULT.as_u64()))))
    }

    /// Fails if the filesystem that holds `file` has no more than the minimum free.
    pub fn check(&self, file: impl AsFd) -> Result<()> {
        ensure!(
            !self.is_reached(file),
            "less than {} is free there: choose another place, or lower --min-free",
            ByteSize(self.0)
        );
        Ok(())
    }

    pub fn is_reached(&self, file: impl AsFd) -> bool {
        self.free_space(file).is_some_and(|free| free.spare_bytes() == 0)
    }

    /// `None` if there is no minimum.
    pub fn free_space(&self, file: impl AsFd) -> Option<FreeSpace> {
        let space = fstatvfs(file).ok().filter(|_| self.0 > 0)?;
        Some(FreeSpace { bytes: space.blocks_available() * space.fragment_size(), floor: self.0 })
    }
}

pub fn is_full(error: &Error) -> bool {
    let kind = error.downcast_ref::<io::Error>().map(io::Error::kind);
    matches!(kind, Some(ErrorKind::StorageFull | ErrorKind::QuotaExceeded))
}
