//! Selects the requests that one panel of charts shows.

use anyhow::Result;

use super::Usage;
use crate::analyse::Key;
use crate::analyse::scope::LayerFilter;
use crate::load::{BlockScan, Io, Name};

pub struct PanelFilter {
    /// `None` is all disks, with each I/O counted once.
    pub disk: Option<Name>,
    pub bands: Option<Bands>,
    callers: LayerFilter,
    /// Like `callers`, plus device flushes, which are nobody's requests but keep the device busy.
    commands: LayerFilter,
}

/// The part of a disk that was used, cut into equal bands.
#[derive(Clone, Copy)]
pub struct Bands {
    pub first_sector: u64,
    pub sectors_each: u64,
    pub count: u64,
}

impl PanelFilter {
    pub fn new(scan: &BlockScan, disk: Option<&Usage>, notes: &mut Vec<String>) -> Result<Self> {
        let keys = Vec::from_iter(disk.map(|_| Key::Disk));
        Ok(Self {
            disk: disk.map(|usage| usage.disk),
            bands: disk.and_then(Usage::bands),
            callers: LayerFilter::choose(scan, &keys, notes)?,
            commands: LayerFilter::choose(scan, &[keys, vec![Key::Op]].concat(), &mut Vec::new())?,
        })
    }

    /// The columns that the filter reads.
    pub fn columns(&self) -> impl Iterator<Item = &'static str> {
        self.callers.columns().chain(["disk"])
    }

    #[inline]
    pub fn has_command(&self, io: &Io) -> bool {
        self.disk.is_none_or(|disk| disk == io.disk) && self.commands.admits(io)
    }

    #[inline]
    pub fn has_request(&self, io: &Io) -> bool {
        self.disk.is_none_or(|disk| disk == io.disk) && self.callers.admits(io)
    }
}

impl Bands {
    #[inline]
    pub fn of(&self, io: &Io) -> Option<usize> {
        let band = io.sectors()?.start.checked_sub(self.first_sector)? / self.sectors_each;
        Some(band.min(self.count - 1) as usize)
    }
}
