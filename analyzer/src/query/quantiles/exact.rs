//! Stores every value of a series, without their order.
//!
//! A fast disk's times crowd into the first million nanoseconds, so a counter for each nanosecond
//! takes less memory than the values would, and does not grow as more arrive.

/// Fewer values than this take too little memory to be worth counters.
const MIN_REVIEWED: usize = 1024;

/// The counters are sized from one value in this many, a prime so as to follow no load's pattern.
const SAMPLED: usize = 13;

/// Holds at most `u32::MAX` values.
#[derive(Default)]
pub struct Exact {
    /// How often each small value occurs.
    counters: Box<[u32]>,
    larger: Vec<u64>,
}

impl Exact {
    pub fn add(&mut self, values: &[u64]) {
        let before = self.larger.len();
        // A run of one value, as of zeroes, would have each increment wait for the last.
        if let [first, rest @ ..] = values
            && rest == &values[..rest.len()]
            && let Some(counter) =
                usize::try_from(*first).ok().and_then(|it| self.counters.get_mut(it))
        {
            *counter += values.len() as u32;
            return;
        }
        for &value in values {
            match usize::try_from(value).ok().and_then(|index| self.counters.get_mut(index)) {
                Some(counter) => *counter += 1,
                None => self.larger.push(value),
            }
        }
        // Each time that the stored values double.
        let after = self.larger.len();
        if after >= MIN_REVIEWED && after.leading_zeros() < before.leading_zeros() {
            self.grow_counters();
        }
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

    /// The `rank`th smallest value, for each of `ranks` in rising order.
    pub fn select(&mut self, ranks: impl Iterator<Item = u64>) -> Vec<u64> {
        // Each search goes on from where the last one ended.
        let (mut value, mut below, mut partitioned) = (0, 0, 0);
        Vec::from_iter(ranks.map(|rank| {
            while let Some(&count) = self.counters.get(value) {
                if rank <= below + u64::from(count) {
                    return value as u64;
                }
                (value, below) = (value + 1, below + u64::from(count));
            }
            let start = std::mem::replace(&mut partitioned, (rank - below - 1) as usize);
            *self.larger[start..].select_nth_unstable(partitioned - start).1
        }))
    }

    /// Extends the counters to the power of two that uses the least memory overall.
    #[cold]
    fn grow_counters(&mut self) {
        let mut by_bits = [0; 65];
        let sample = self.larger.iter().step_by(SAMPLED);
        sample.for_each(|value| by_bits[64 - value.leading_zeros() as usize] += SAMPLED);
        // The memory in use, in units of one counter. A stored value takes two.
        let room = |bits: &usize| {
            self.counters.len().max(1 << bits) + 2 * by_bits[bits + 1..].iter().sum::<usize>()
        };
        let limit = (0..30).min_by_key(room).map_or(0, |bits| 1 << bits);
        if limit > self.counters.len() {
            let mut counters = vec![0; limit];
            counters[..self.counters.len()].copy_from_slice(&self.counters);
            for value in self.larger.extract_if(.., |value| *value < limit as u64) {
                counters[value as usize] += 1;
            }
            self.larger.shrink_to_fit();
            self.counters = counters.into();
        }
    }
}
