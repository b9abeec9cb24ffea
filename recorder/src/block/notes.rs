//! Looks up what the numbers in an event stand for.

use anyhow::Result;
use libbpf_rs::MapHandle;

use super::wire::{BlockSkel, DiskName, NameNote, TaskNote};
use crate::bpf::{lookup, text_of};
use crate::disks::Mounts;

/// More than the programs ever note, in case stale notes form a loop.
const DEEPEST_PATH: usize = 64;
const MINOR_BITS: u32 = 20;

pub struct Notes {
    disks: MapHandle,
    tasks: MapHandle,
    names: MapHandle,
}

pub struct File {
    pub path: Option<String>,
    /// `major:minor`.
    pub device: String,
    pub inode: u64,
}

impl Notes {
    pub fn of(skel: &BlockSkel<'_>) -> Result<Self> {
        let maps = &skel.maps;
        Ok(Self {
            disks: MapHandle::try_from(&maps.disk_notes)?,
            tasks: MapHandle::try_from(&maps.task_notes)?,
            names: MapHandle::try_from(&maps.name_notes)?,
        })
    }

    /// As sysfs spells it.
    pub fn disk(&self, key: u32) -> Result<Option<String>> {
        Ok(lookup(&self.disks, key)?.map(|name: DiskName| text_of(&name.text).replace('/', "!")))
    }

    pub fn task(&self, pid: u32) -> Result<Option<TaskNote>> {
        lookup(&self.tasks, pid)
    }

    /// A cgroup's path, or a file's from the root of its filesystem.
    pub fn path(&self, mut key: u64) -> Result<Option<String>> {
        let mut steps = Vec::new();
        for _ in 0..DEEPEST_PATH {
            let Some(note): Option<NameNote> = lookup(&self.names, key)? else { break };
            if note.parent == 0 {
                steps.reverse();
                return Ok(Some(format!("/{}", steps.join("/"))));
            }
            steps.push(text_of(&note.name).into_owned());
            key = note.parent;
        }
        Ok(None)
    }

    pub fn file(&self, key: u64, mounts: &Mounts) -> Result<Option<File>> {
        let Some(note): Option<NameNote> = lookup(&self.names, key)? else { return Ok(None) };
        let device =
            format!("{}:{}", note.device >> MINOR_BITS, note.device & ((1 << MINOR_BITS) - 1));
        // A file without a parent has no name left in the kernel's cache.
        let path = if note.parent == 0 { None } else { self.path(key)? };
        let path = path.map(|path| match mounts.reach(&device, &path) {
            Some(reached) => reached.to_string_lossy().into_owned(),
            None => format!("[{device}]{path}"),
        });
        Ok(Some(File { path, device, inode: note.inode }))
    }
}
