//! Selects the requests that one panel of charts shows.

use anyhow::Result;

use super::usage::{Bands, Usage};
use crate::caveat::Caveats;
use crate::query::{Key, Scan};
use crate::tables::block::{Io, LayerFilter};
use crate::tape::{Field, Name, Rows};

pub struct PanelFilter {
    /// `None` is all disks, with each I/O counted once.
    pub disk: Option<Name>,
    pub bands: Option<Bands>,
    callers: LayerFilter,
    /// Like `callers`, plus device flushes, which are nobody's requests but keep the device busy.
    commands: LayerFilter,
}

impl PanelFilter {
    pub fn new(scan: &Scan, disk: Option<&(Name, Usage)>, notes: &mut Caveats) -> Result<Self> {
        let keys = Vec::from_iter(disk.map(|_| Key::DISK));
        Ok(Self {
            disk: disk.map(|(disk, _)| *disk),
            bands: disk.and_then(|(_, usage)| usage.bands()),
            callers: LayerFilter::choose(scan, &keys, notes)?,
            commands: LayerFilter::choose(
                scan,
                &[keys, vec![Key::OP]].concat(),
                &mut Caveats::default(),
            )?,
        })
    }

    /// The columns that the filter reads.
    pub fn columns(&self) -> impl Iterator<Item = &'static str> {
        self.callers.columns().chain(self.commands.columns()).chain(["disk"])
    }

    /// The rows that kept the panel's disks busy.
    pub fn select(&self, rows: Rows) -> Vec<u32> {
        let Some(disk) = self.disk else { return self.commands.select(rows) };
        let read = Name::reader(rows, "disk");
        self.commands.select(rows.only(&rows.passing(|row| read(row) == disk)))
    }

    #[inline(always)]
    pub fn has_request(&self, io: &Io) -> bool {
        self.callers.admits(io)
    }
}
