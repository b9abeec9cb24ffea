//! Looks up what the numbers in a block event stand for.

use anyhow::Result;
use iotape_format::tables::STACKS;
use libbpf_rs::MapHandle;
use libbpf_rs::skel::Skel;

use super::wire::{BlockSkel, Origin};
use crate::bpf::{self, lookup};
use crate::config::Config;

pub struct NameMaps {
    disks: MapHandle,
    origins: MapHandle,
    with_files: bool,
    with_stacks: bool,
    pub common: bpf::NameMaps,
}

impl NameMaps {
    pub fn open(skel: &BlockSkel<'_>, config: &Config) -> Result<Self> {
        let maps = &skel.maps;
        Ok(Self {
            disks: MapHandle::try_from(&maps.disk_notes)?,
            origins: MapHandle::try_from(&maps.origin_notes)?,
            with_files: config.files,
            with_stacks: config.records(STACKS.name),
            common: bpf::NameMaps::open(skel.object())?,
        })
    }

    /// The disk's name, as sysfs spells it.
    pub fn disk(&self, key: u32) -> Result<Option<String>> {
        bpf::disk_name(&self.disks, key)
    }

    pub fn origin(&self, key: u64) -> Result<Origin> {
        Ok(match (self.with_files, self.with_stacks) {
            (true, true) => lookup(&self.origins, key)?.unwrap_or_default(),
            (true, false) => Origin { file: key, stack: 0 },
            (false, _) => Origin { file: 0, stack: key },
        })
    }
}
