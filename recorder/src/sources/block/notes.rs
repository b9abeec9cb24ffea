//! Looks up what the numbers in a block event stand for.

use anyhow::Result;
use iotape_format::tables::STACKS;
use libbpf_rs::MapHandle;
use libbpf_rs::skel::Skel;

use super::wire::{BlockSkel, DiskName, Origin};
use crate::bpf::{self, lookup, text_of};
use crate::config::Config;
use crate::host::disks::Mounts;

const MINOR_BITS: u32 = 20;

pub struct NameMaps {
    disks: MapHandle,
    origins: MapHandle,
    with_files: bool,
    with_stacks: bool,
    pub common: bpf::NameMaps,
}

pub struct File {
    pub path: Option<String>,
    /// `major:minor`.
    pub device: String,
    pub inode: u64,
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
        Ok(lookup(&self.disks, key)?.map(|name: DiskName| text_of(&name.text).replace('/', "!")))
    }

    pub fn origin(&self, key: u64) -> Result<Origin> {
        Ok(match (self.with_files, self.with_stacks) {
            (true, true) => lookup(&self.origins, key)?.unwrap_or_default(),
            (true, false) => Origin { file: key, stack: 0 },
            (false, _) => Origin { file: 0, stack: key },
        })
    }

    pub fn file(&self, key: u64, mounts: &Mounts) -> Result<Option<File>> {
        let Some(note) = self.common.name(key)? else { return Ok(None) };
        let device =
            format!("{}:{}", note.device >> MINOR_BITS, note.device & ((1 << MINOR_BITS) - 1));
        // A file without a parent has no name left in the kernel's cache.
        let path = if note.parent == 0 { None } else { self.common.path(key)? };
        let path = path.map(|path| match mounts.reach(&device, &path) {
            Some(reached) => reached.to_string_lossy().into_owned(),
            None => format!("[{device}]{path}"),
        });
        Ok(Some(File { path, device, inode: note.inode }))
    }
}
