//! Looks up the tasks and paths that the numbers in an event stand for.

use anyhow::Result;
use libbpf_rs::{MapCore, MapFlags, MapHandle, Object};

use super::wire::{NameNote, TaskNote};
use super::{bytes_of, lookup, map_named, text_of};
use crate::host::disks::Mounts;

/// Deeper than any path that the programs ever note, in case stale notes form a loop.
const DEEPEST_PATH: usize = 64;

const MINOR_BITS: u32 = 20;
/// The size of a map of notes that has files in it.
pub const ROOM_FOR_FILES: u32 = 32_768;

pub struct File {
    pub path: Option<String>,
    /// `major:minor`.
    pub device: String,
    pub inode: u64,
}

/// A device's number as the kernel keeps it, as `major:minor`.
pub fn device_number(device: u64) -> String {
    format!("{}:{}", device >> MINOR_BITS, device & ((1 << MINOR_BITS) - 1))
}

/// A disk's name as sysfs spells it, from the block programs' `disk_notes`.
pub fn disk_name(notes: &MapHandle, key: u32) -> Result<Option<String>> {
    let name = notes.lookup(bytes_of(&key), MapFlags::ANY)?;
    Ok(name.map(|name| text_of(&name).replace('/', "!")))
}

pub struct NameMaps {
    tasks: MapHandle,
    names: MapHandle,
}

impl NameMaps {
    pub fn open(object: &Object) -> Result<Self> {
        Ok(Self {
            tasks: map_named(object, "task_notes")?,
            names: map_named(object, "name_notes")?,
        })
    }

    pub fn task(&self, pid: u32) -> Result<Option<TaskNote>> {
        lookup(&self.tasks, pid)
    }

    pub fn name(&self, key: u64) -> Result<Option<NameNote>> {
        lookup(&self.names, key)
    }

    pub fn file(&self, key: u64, mounts: &Mounts) -> Result<Option<File>> {
        let Some(note) = self.name(key)? else { return Ok(None) };
        let device = device_number(note.device);
        // A file without a parent has no name left in the kernel's cache.
        let path = if note.parent == 0 { None } else { self.path(key)? };
        let path = path.map(|path| match mounts.reach(&device, &path) {
            Some(reached) => reached.to_string_lossy().into_owned(),
            None => format!("[{device}]{path}"),
        });
        Ok(Some(File { path, device, inode: note.inode }))
    }

    /// A cgroup's path, or a file's from the root of its filesystem.
    pub fn path(&self, mut key: u64) -> Result<Option<String>> {
        let mut steps = Vec::new();
        for _ in 0..DEEPEST_PATH {
            let Some(note) = self.name(key)? else { break };
            if note.parent == 0 {
                steps.reverse();
                return Ok(Some(format!("/{}", steps.join("/"))));
            }
            steps.push(text_of(&note.name).into_owned());
            key = note.parent;
        }
        Ok(None)
    }
}
