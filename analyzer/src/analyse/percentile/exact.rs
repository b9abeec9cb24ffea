//! Stores every value of a series, without their order.
//!
//! A fast disk's times crowd into the first million nanoseconds, so a counter for each nanosecond
//! takes less memory than the values would, and does not grow as more arrive.

use super::Bracket;

/// Fewer values than this take too little memory to be worth counters.
const MIN_REVIEWED: usize = 1024;

/// Holds at most `u32::MAX` values.
#[derive(Default)]
pub struct Exact {
    /// How often each small value occurs.
    counters: Vec<u32>,
    larger: Vec<u64>,
}

impl Exact {
    #[inline]
    pub fn add(&mut self, value: u64) {
        match usize::try_from(value).ok().and_then(|index| self.counters.get_mut(index)) {
            Some(counter) => *counter += 1,
            None => {
                self.larger.push(value);
                if self.larger.len() == self.larger.capacity() {
                    self.grow_counters();
                }
            }
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.count_below(other.counters.len());
        self.counters.iter_mut().zip(other.counters).for_each(|(sum, count)| *sum += count);
        other.larger.into_iter().for_each(|value| self.add(value));
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.counters[..]) + self.larger.capacity() * size_of::<u64>()
    }

    /// Pairs of a value and its count. The same value may appear in several pairs.
    pub fn counts(&self) -> impl Iterator<Item = (u64, u64)> {
        let counted = (0..).zip(&self.counters).filter(|(_, count)| **count > 0);
        let counted = counted.map(|(value, count)| (value, u64::from(*count)));
        counted.chain(self.larger.iter().map(|value| (*value, 1)))
    }

    /// The `rank`th smallest value.
    pub fn select(&mut self, mut rank: u64) -> Bracket {
        for (value, count) in (0..).zip(&self.counters) {
            if rank <= u64::from(*count) {
                return Bracket::exactly(value);
            }
            rank -= u64::from(*count);
        }
        Bracket::among(&mut self.larger, rank)
    }

    /// Extends the counters to the power of two that uses the least memory overall.
    #[cold]
    fn grow_counters(&mut self) {
        if self.larger.len() < MIN_REVIEWED {
            return;
        }
        let mut by_bits = [0; 65];
        self.larger.iter().for_each(|value| by_bits[64 - value.leading_zeros() as usize] += 1);
        // The memory in use, in units of one counter. A stored value takes two.
        let room = |bits: &usize| {
            self.counters.len().max(1 << bits) + 2 * by_bits[bits + 1..].iter().sum::<usize>()
        };
        self.count_below((0..30).min_by_key(room).map_or(0, |bits| 1 << bits));
        self.larger.reserve(self.larger.len());
    }

    fn count_below(&mut self, limit: usize) {
        if limit > self.counters.len() {
            self.counters.resize(limit, 0);
            for value in self.larger.extract_if(.., |value| *value < limit as u64) {
                self.counters[value as usize] += 1;
            }
        }
    }
}
