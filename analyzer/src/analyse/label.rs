//! What names a group of rows in a result.

use serde::{Serialize, Serializer};

use super::{Key, KeyValue};
use crate::load::{Name, Tape};

/// Serializes as each key's value under the key's name.
#[derive(Clone, Default, PartialEq)]
pub struct Label {
    pub values: Vec<(Key, KeyValue)>,
    /// The disk's other name.
    pub alias: Option<String>,
}

impl Label {
    pub fn new(tape: &Tape, keys: &[Key], values: &[KeyValue]) -> Self {
        let values = keys.iter().copied().zip(values.iter().copied()).collect();
        let label = Self { values, alias: None };
        let alias = label.disk().and_then(|disk| tape.disk(disk.as_str())?.alias.clone());
        Self { alias, ..label }
    }

    pub fn blank(keys: &[Key]) -> Self {
        Self { values: keys.iter().map(|key| (*key, KeyValue::Null)).collect(), alias: None }
    }

    pub fn disk(&self) -> Option<Name> {
        self.values.iter().find_map(|value| match value {
            (Key::Disk, KeyValue::Text(disk)) => Some(*disk),
            _ => None,
        })
    }
}

impl Serialize for Label {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_map(self.values.iter().map(|(key, value)| (key.as_str(), value)))
    }
}
