//! What it takes to turn an event into a row. It lasts from one interval to the next.

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::dialect::Dialect;
use super::notes::Notes;
use super::roster::Roster;
use crate::clock::Clock;

/// For the disk of a note that was evicted before it could be read.
const UNKNOWN_DISK: &str = "unknown";

pub struct Context {
    pub clock: Clock,
    pub dialect: Dialect,
    pub notes: Notes,
    pub roster: Roster,
    pub negative_intervals: u64,
    members_by_key: FxHashMap<u32, usize>,
}

impl Context {
    pub fn new(clock: Clock, dialect: Dialect, notes: Notes, roster: Roster) -> Self {
        Self {
            clock,
            dialect,
            notes,
            roster,
            negative_intervals: 0,
            members_by_key: FxHashMap::default(),
        }
    }

    /// Where in the roster the disk with this key is.
    pub fn member(&mut self, key: u32) -> Result<usize> {
        if let Some(&index) = self.members_by_key.get(&key) {
            return Ok(index);
        }
        let index = self.roster.join(self.notes.disk(key)?.as_deref().unwrap_or(UNKNOWN_DISK));
        self.members_by_key.insert(key, index);
        Ok(index)
    }
}
