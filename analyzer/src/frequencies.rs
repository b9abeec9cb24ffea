//! How often each value occurs.

use std::cmp::Reverse;
use std::hash::Hash;

use rustc_hash::FxHashMap;

use crate::merge::Merge;

#[derive(Clone)]
pub struct Frequencies<T>(FxHashMap<T, u64>);

impl<T> Default for Frequencies<T> {
    fn default() -> Self {
        Self(FxHashMap::default())
    }
}

impl<T: Copy + Hash + Ord> Frequencies<T> {
    pub fn add(&mut self, value: T, times: u64) {
        self.0.entry(value).or_default().merge(times);
    }

    pub fn total(&self) -> u64 {
        self.total_of(|_| true)
    }

    pub fn total_of(&self, counts: impl Fn(&T) -> bool) -> u64 {
        let counted = self.0.iter().filter(|(value, _)| counts(value));
        counted.map(|(_, count)| *count).fold(0, u64::saturating_add)
    }

    pub fn most(&self) -> Option<T> {
        self.0
            .iter()
            .min_by_key(|(value, count)| (Reverse(**count), **value))
            .map(|(value, _)| *value)
    }

    /// Values with their counts, commonest first.
    pub fn ranked(&self) -> Vec<(T, u64)> {
        let mut ranked: Vec<_> = self.0.iter().map(|(value, count)| (*value, *count)).collect();
        ranked.sort_by_key(|&(value, count)| (Reverse(count), value));
        ranked
    }
}

impl<T: Eq + Hash> Merge for Frequencies<T> {
    fn merge(&mut self, other: Self) {
        self.0.merge(other.0);
    }
}
