//! Finds the group that a row belongs to.

use rustc_hash::FxHashMap;

use super::grouping::Group;
use super::{Key, KeyValue};
use crate::load::Io;

/// Room for every key once.
const MOST_KEYS: usize = 10;

/// Groups are numbered from 0, in the order in which they were assigned.
pub struct Numbering {
    keys: Vec<Key>,
    /// By the codes of a group's values.
    numbers: FxHashMap<Box<[u64]>, usize>,
}

impl Numbering {
    pub fn new(keys: &[Key]) -> Self {
        assert!(keys.len() <= MOST_KEYS);
        Self { keys: keys.into(), numbers: FxHashMap::default() }
    }

    pub fn of(keys: &[Key], groups: &[Group]) -> Self {
        let mut numbering = Self::new(keys);
        for group in groups {
            numbering.assign(&group.values);
        }
        numbering
    }

    pub fn assign(&mut self, values: &[KeyValue]) -> usize {
        let next = self.numbers.len();
        *self.numbers.entry(values.iter().map(|value| value.code()).collect()).or_insert(next)
    }

    pub fn find(&self, io: &Io) -> Option<usize> {
        let mut codes = [0; MOST_KEYS];
        codes.iter_mut().zip(&self.keys).for_each(|(code, key)| *code = key.value(io).code());
        self.numbers.get(&codes[..self.keys.len()]).copied()
    }
}
