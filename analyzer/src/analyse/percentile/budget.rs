//! Keeps every value while memory allows, which saves the further passes.

use super::QuantileAccumulator;

/// The memory that one pass may use for exact values, over all its threads.
const EXACT_BYTES: usize = 384 << 20;

/// Adding up that memory visits every series, so it is done only once in this many rows.
const ROWS_PER_CHECK: usize = 1 << 17;

/// One thread's share of the memory for exact values.
pub struct ExactBudget {
    bytes: usize,
    /// The rows added since the last check.
    rows: usize,
    is_spent: bool,
}

impl ExactBudget {
    pub fn shared_by(threads: usize) -> Self {
        Self { bytes: EXACT_BYTES / threads, rows: 0, is_spent: false }
    }

    pub fn accumulator(&self) -> QuantileAccumulator {
        if self.is_spent { QuantileAccumulator::default() } else { QuantileAccumulator::exact() }
    }

    /// Notes that `rows` more were added, and switches `all` to buckets if they have outgrown it.
    pub fn charge<'a>(
        &mut self,
        rows: usize,
        all: impl IntoIterator<Item = &'a mut QuantileAccumulator>,
    ) {
        self.rows = self.rows.saturating_add(rows);
        if self.is_spent || self.rows < ROWS_PER_CHECK {
            return;
        }
        let all = Vec::from_iter(all);
        let bytes: usize = all.iter().map(|accumulator| accumulator.exact_bytes()).sum();
        (self.rows, self.is_spent) = (0, bytes > self.bytes);
        if self.is_spent {
            all.into_iter().for_each(QuantileAccumulator::switch_to_buckets);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_kept_until_they_outgrow_the_budget() {
        let mut budget = ExactBudget::shared_by(EXACT_BYTES >> 22);
        let mut accumulator = budget.accumulator();
        let large = Vec::from_iter((0..ROWS_PER_CHECK as u64).map(|step| step << 32));
        let is_exact = [(); 5].map(|()| {
            accumulator.add_all(&large);
            budget.charge(large.len(), [&mut accumulator]);
            accumulator.exact_bytes() > 0
        });
        // Each round adds 1 MiB, to a vector that doubles, under a budget of 4 MiB.
        assert_eq!((is_exact[0], is_exact[4]), (true, false));
    }
}
