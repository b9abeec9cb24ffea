//! One column of the time charts: all their figures for one short span of time.

use std::iter::repeat_n;

use crate::analyse::tally::Tally;

/// Row n of the heat map starts at 2^(n / this) ns.
pub const ROWS_PER_OCTAVE: u32 = 6;

/// The heat map's lowest row, which also holds whatever took less than about 1 µs.
pub const LOWEST_ROW: usize = 10 * ROWS_PER_OCTAVE as usize;

#[derive(Default)]
pub struct Column {
    /// The requests that began in the column. The three sets of cells count these requests.
    pub began: Tally,
    /// Request counts by [`latency_row`].
    pub latencies: Cells,
    /// By band of sectors: how many requests, and the latency row of the slowest.
    pub sectors: Cells,
    pub slowest: Cells,
    /// The reads, writes and other requests that finished in the column.
    pub ended: [Tally; 3],
    /// The time of all requests together: in the block layer, and on the device.
    pub request_ns: [u128; 2],
    /// Rows are missing from the column's time.
    pub is_gap: bool,
}

impl Column {
    pub fn merge(&mut self, other: &Self) {
        self.began.merge(&other.began);
        self.latencies.merge(&other.latencies, u64::saturating_add);
        self.sectors.merge(&other.sectors, u64::saturating_add);
        self.slowest.merge(&other.slowest, u64::max);
        self.ended.iter_mut().zip(&other.ended).for_each(|(ours, theirs)| ours.merge(theirs));
        self.request_ns.iter_mut().zip(other.request_ns).for_each(|(sum, ns)| *sum += ns);
        self.is_gap |= other.is_gap;
    }

    pub fn sum(columns: &[Self]) -> Self {
        let mut sum = Self::default();
        columns.iter().for_each(|column| sum.merge(column));
        sum
    }
}

#[inline]
pub fn latency_row(ns: u64) -> usize {
    (((ns as f64).log2() * f64::from(ROWS_PER_OCTAVE)) as usize).max(LOWEST_ROW)
}

/// A number for each row. Only the rows from the first to the last in use are stored.
#[derive(Default)]
pub struct Cells {
    pub first: usize,
    pub values: Vec<u64>,
}

impl Cells {
    #[inline]
    pub fn at(&mut self, row: usize) -> &mut u64 {
        if self.values.is_empty() {
            self.first = row;
        }
        if row < self.first {
            self.values.splice(..0, repeat_n(0, self.first - row));
            self.first = row;
        }
        if row - self.first >= self.values.len() {
            self.values.resize(row - self.first + 1, 0);
        }
        &mut self.values[row - self.first]
    }

    fn merge(&mut self, other: &Self, combine: fn(u64, u64) -> u64) {
        for (row, theirs) in (other.first..).zip(&other.values) {
            let ours = self.at(row);
            *ours = combine(*ours, *theirs);
        }
    }
}
