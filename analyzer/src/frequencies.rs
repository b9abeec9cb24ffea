//! How often each value occurs.

use std::cmp::Reverse;
use std::hash::Hash;

use rustc_hash::FxHashMap;

#[derive(Clone, Default)]
pub struct Frequencies<T>(FxHashMap<T, u64>);

impl<T: Copy + Hash + Ord> Frequencies<T> {
    pub fn count(&mut self, values: impl IntoIterator<Item = T>) {
        values.into_iter().for_each(|value| *self.0.entry(value).or_default() += 1);
    }

    pub fn merge(&mut self, other: &Self) {
        other.0.iter().for_each(|(value, count)| *self.0.entry(*value).or_default() += count);
    }

    pub fn total(&self) -> u64 {
        self.0.values().sum()
    }

    /// Values with their counts, commonest first.
    pub fn ranked(&self) -> Vec<(T, u64)> {
        let mut ranked: Vec<_> = self.0.iter().map(|(value, count)| (*value, *count)).collect();
        ranked.sort_by_key(|&(value, count)| (Reverse(count), value));
        ranked
    }

    pub fn commonest(&self) -> impl Iterator<Item = T> {
        self.ranked().into_iter().map(|(value, _)| value)
    }
}
