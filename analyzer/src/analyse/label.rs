//! The label that names a group of rows in a result.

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
    /// `tape` must be a recording that has rows in the group.
    pub fn new(tape: &Tape, keys: &[Key], values: &[KeyValue]) -> Self {
        let named = |(key, value): (&Key, &KeyValue)| match key {
            Key::Host => (*key, KeyValue::Text(tape.host())),
            _ => (*key, *value),
        };
        let values = keys.iter().zip(values).map(named).collect();
        let label = Self { values, alias: None };
        let alias = label.disk().and_then(|disk| tape.disk(disk.as_str())?.alias.clone());
        Self { alias, ..label }
    }

    pub fn blank(keys: &[Key]) -> Self {
        Self::blank_on(None, keys)
    }

    pub fn blank_on(host: Option<Name>, keys: &[Key]) -> Self {
        let value = |key| host.filter(|_| key == Key::Host).map_or(KeyValue::Null, KeyValue::Text);
        Self { values: keys.iter().map(|key| (*key, value(*key))).collect(), alias: None }
    }

    pub fn disk(&self) -> Option<Name> {
        self.name(Key::Disk)
    }

    /// The partition, or else the disk.
    pub fn device(&self) -> Option<Name> {
        self.name(Key::Partition).or(self.disk())
    }

    pub fn host(&self) -> Option<Name> {
        self.name(Key::Host)
    }

    fn name(&self, wanted: Key) -> Option<Name> {
        self.values.iter().find_map(|value| match value {
            (key, KeyValue::Text(name)) if *key == wanted => Some(*name),
            _ => None,
        })
    }
}

impl Serialize for Label {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_map(self.values.iter().map(|(key, value)| (key.as_str(), value)))
    }
}
