//! Combines what several threads have counted. The result never depends on the order of merging.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::Hash;
use std::iter::repeat_with;

use rustc_hash::{FxHashMap, FxHashSet};

/// Numbers add up, booleans are or-ed, sets and lists are joined, and maps merge key by key.
pub trait Merge {
    fn merge(&mut self, other: Self);
}

/// Implements [`Merge`] for a struct, field by field. Every field must be named.
macro_rules! merge_fields {
    ($type:ty: $($field:ident),+) => {
        impl $crate::merge::Merge for $type {
            fn merge(&mut self, other: Self) {
                let Self { $($field),+ } = other;
                $($crate::merge::Merge::merge(&mut self.$field, $field);)+
            }
        }
    };
}
pub(crate) use merge_fields;

/// Sums stop at the largest number, which only a damaged recording reaches.
macro_rules! sums {
    ($($type:ty),+) => {$(
        impl Merge for $type {
            #[inline]
            fn merge(&mut self, other: Self) {
                *self = self.saturating_add(other);
            }
        }
    )+};
}
sums!(u64, u128, i64, i128);

impl Merge for () {
    fn merge(&mut self, (): Self) {}
}

impl Merge for bool {
    fn merge(&mut self, other: Self) {
        *self |= other;
    }
}

impl<A: Merge, B: Merge> Merge for (A, B) {
    fn merge(&mut self, other: Self) {
        self.0.merge(other.0);
        self.1.merge(other.1);
    }
}

impl<T: Merge, const N: usize> Merge for [T; N] {
    fn merge(&mut self, other: Self) {
        self.iter_mut().zip(other).for_each(|(ours, theirs)| ours.merge(theirs));
    }
}

impl<T: Merge> Merge for Option<T> {
    fn merge(&mut self, other: Self) {
        match (self.as_mut(), other) {
            (Some(ours), Some(theirs)) => ours.merge(theirs),
            (None, theirs) => *self = theirs,
            (_, None) => {}
        }
    }
}

impl<T: Merge> Merge for Box<T> {
    fn merge(&mut self, other: Self) {
        T::merge(self, *other);
    }
}

impl<T> Merge for Vec<T> {
    fn merge(&mut self, other: Self) {
        self.extend(other);
    }
}

impl<T: Ord> Merge for BTreeSet<T> {
    fn merge(&mut self, other: Self) {
        self.extend(other);
    }
}

impl<T: Eq + Hash> Merge for FxHashSet<T> {
    fn merge(&mut self, other: Self) {
        self.extend(other);
    }
}

impl<K: Ord, V: Default + Merge> Merge for BTreeMap<K, V> {
    fn merge(&mut self, other: Self) {
        other.into_iter().for_each(|(key, value)| self.entry(key).or_default().merge(value));
    }
}

impl<K: Eq + Hash, V: Default + Merge> Merge for FxHashMap<K, V> {
    fn merge(&mut self, other: Self) {
        other.into_iter().for_each(|(key, value)| self.entry(key).or_default().merge(value));
    }
}

/// All of `parts`, merged.
pub fn merged<T: Default + Merge>(parts: impl IntoIterator<Item = T>) -> T {
    let mut all = T::default();
    parts.into_iter().for_each(|part| all.merge(part));
    all
}

/// Joins each item to the one before it, wherever the two `belong` together.
pub fn joined<T>(
    items: impl IntoIterator<Item = T>,
    belong: impl Fn(&T, &T) -> bool,
    join: impl Fn(&mut T, T),
) -> Vec<T> {
    let mut all: Vec<T> = Vec::new();
    for item in items {
        match all.last_mut().filter(|last| belong(last, &item)) {
            Some(last) => join(last, item),
            None => all.push(item),
        }
    }
    all
}

macro_rules! extreme {
    ($(#[$doc:meta])* $name:ident, $choose:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub struct $name<T>(pub Option<T>);

        impl<T> Default for $name<T> {
            fn default() -> Self {
                Self(None)
            }
        }

        impl<T: Copy + Ord> $name<T> {
            #[inline]
            pub fn add(&mut self, value: impl Into<Option<T>>) {
                if let Some(value) = value.into() {
                    self.0 = Some(self.0.map_or(value, |known| known.$choose(value)));
                }
            }
        }

        impl<T: Copy + Ord> Merge for $name<T> {
            fn merge(&mut self, other: Self) {
                self.add(other.0);
            }
        }
    };
}
extreme!(
    /// The greatest value so far.
    Max, max
);
extreme!(
    /// The least value so far.
    Min, min
);

/// A `T` for each number. Only the bins from the first to the last in use are stored.
#[derive(Clone, Default)]
pub struct Bins<T> {
    pub first: usize,
    pub values: Vec<T>,
}

impl<T: Default> Bins<T> {
    #[inline]
    pub fn at(&mut self, number: usize) -> &mut T {
        if number.wrapping_sub(self.first) >= self.values.len() {
            self.reach(number);
        }
        &mut self.values[number - self.first]
    }

    #[cold]
    fn reach(&mut self, number: usize) {
        if self.values.is_empty() {
            self.first = number;
        }
        let earlier = self.first.saturating_sub(number);
        self.values.splice(..0, repeat_with(T::default).take(earlier));
        self.first -= earlier;
        self.values.resize_with(self.values.len().max(number - self.first + 1), T::default);
    }

    /// Drops the bins at either end that are `unused`.
    pub fn trim(&mut self, unused: impl Fn(&T) -> bool) {
        while self.values.pop_if(|bin| unused(bin)).is_some() {}
        let leading = self.values.iter().take_while(|bin| unused(bin)).count();
        self.values.drain(..leading);
        self.first += leading;
    }

    /// The first `count` bins, from number 0 on.
    pub fn into_first(self, count: usize) -> impl Iterator<Item = T> {
        let before = repeat_with(T::default).take(self.first);
        before.chain(self.values).chain(repeat_with(T::default)).take(count)
    }
}

impl<T: Default + Merge> Merge for Bins<T> {
    fn merge(&mut self, other: Self) {
        if self.values.is_empty() {
            *self = other;
        } else if let Some(last) = other.values.len().checked_sub(1) {
            self.at(other.first + last);
            self.at(other.first);
            let ours = self.values[other.first - self.first..].iter_mut();
            ours.zip(other.values).for_each(|(ours, theirs)| ours.merge(theirs));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bins_grow_in_both_directions_and_merge_by_number() {
        let bins = |numbers: &[usize]| {
            let mut bins = Bins::<u64>::default();
            numbers.iter().for_each(|number| *bins.at(*number) += 1);
            bins
        };
        let all = merged([bins(&[4, 2, 4]), bins(&[]), bins(&[5, 1])]);
        assert_eq!((all.first, &all.values[..]), (1, &[1, 1, 0, 2, 1][..]));
        assert_eq!(Vec::from_iter(all.into_first(7)), [0, 1, 1, 0, 2, 1, 0]);
    }
}
