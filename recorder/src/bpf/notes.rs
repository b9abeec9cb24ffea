//! Looks up the tasks and paths that the numbers in an event stand for.

use anyhow::Result;
use libbpf_rs::{MapHandle, Object};

use super::wire::{NameNote, TaskNote};
use super::{lookup, map_named, text_of};

/// Deeper than any path that the programs ever note, in case stale notes form a loop.
const DEEPEST_PATH: usize = 64;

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
