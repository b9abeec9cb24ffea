//! The state needed to turn a block event into a row. It lasts from one interval to the next.

use std::sync::Mutex;

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::constants::KernelConstants;
use super::notes::NameMaps;
use super::recorded_disks::RecordedDisks;
use crate::clock::Clock;

/// The name for a disk whose note was evicted before it could be read.
const UNKNOWN_DISK: &str = "unknown";

/// The context while several threads drain. They need it only for a row that is unlike any before.
pub type SharedContext<'a> = Mutex<&'a mut Context>;

pub struct Context {
    pub clock: Clock,
    pub constants: KernelConstants,
    pub notes: NameMaps,
    pub recorded_disks: RecordedDisks,
    pub negative_intervals: u64,
    pub ends_unseen: u64,
    members_by_key: FxHashMap<u32, usize>,
}

impl Context {
    pub fn new(
        clock: Clock,
        constants: KernelConstants,
        notes: NameMaps,
        recorded_disks: RecordedDisks,
    ) -> Self {
        Self {
            clock,
            constants,
            notes,
            recorded_disks,
            negative_intervals: 0,
            ends_unseen: 0,
            members_by_key: FxHashMap::default(),
        }
    }

    /// The index in `RecordedDisks::members` of the disk with this key.
    pub fn member(&mut self, key: u32) -> Result<usize> {
        if let Some(&index) = self.members_by_key.get(&key) {
            return Ok(index);
        }
        let index =
            self.recorded_disks.join(self.notes.disk(key)?.as_deref().unwrap_or(UNKNOWN_DISK));
        self.members_by_key.insert(key, index);
        Ok(index)
    }
}
