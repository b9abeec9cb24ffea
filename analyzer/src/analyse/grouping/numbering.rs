//! Finds the group that a row belongs to.

use rustc_hash::FxHashMap;

use super::Group;
use crate::analyse::{Key, KeyValue};
use crate::load::Io;

/// Numbers groups from 0, in the order in which they were assigned. Needs at least one key.
///
/// Each key has a table that maps a pair (the number for the earlier keys' values, the code of this
/// key's value) to the next number. Such fixed pairs are several times as fast to look up as a list
/// of values.
pub struct Numbering(Vec<(Key, Numbers)>);

type Numbers = FxHashMap<(usize, u64), usize>;

impl Numbering {
    pub fn new(keys: &[Key]) -> Self {
        Self(keys.iter().map(|key| (*key, Numbers::default())).collect())
    }

    pub fn from_groups(keys: &[Key], groups: &[Group]) -> Self {
        let mut numbering = Self::new(keys);
        for group in groups {
            numbering.assign(&group.values);
        }
        numbering
    }

    pub fn assign(&mut self, values: &[KeyValue]) -> usize {
        self.0.iter_mut().zip(values).fold(0, |before, ((_, numbers), value)| {
            let next = numbers.len();
            *numbers.entry((before, value.code())).or_insert(next)
        })
    }

    pub fn find(&self, io: &Io) -> Option<usize> {
        self.0.iter().try_fold(0, |before, (key, numbers)| step(*key, numbers, before, io))
    }

    /// Like [`Self::find`], for many rows. Going a key at a time lets their lookups overlap.
    pub fn find_all(&self, ios: &[Io]) -> Vec<Option<usize>> {
        let mut found = vec![Some(0); ios.len()];
        for (key, numbers) in &self.0 {
            for (number, io) in found.iter_mut().zip(ios) {
                *number = number.and_then(|before| step(*key, numbers, before, io));
            }
        }
        found
    }
}

#[inline(always)]
fn step(key: Key, numbers: &Numbers, before: usize, io: &Io) -> Option<usize> {
    numbers.get(&(before, key.value(io).code())).copied()
}
