//! Exact percentiles of any number of series, in bounded memory.
//!
//! While memory allows, each series keeps every value, and one round is enough. Past that, long
//! series count their values into buckets, and the next round looks only inside the buckets that
//! hold a percentile. If there are still too many series, the rest wait for a later round.

mod accumulator;
mod distribution;
mod exact;
mod search;
#[cfg(test)]
mod tests;

pub use accumulator::Accumulator;
use anyhow::Result;
pub use distribution::{Distribution, Statistic, mean};
use rayon::prelude::*;
use search::Search;

/// The memory for values and buckets.
const MAX_BYTES: usize = 256 << 20;

pub struct Quantiles {
    series: Vec<Series>,
    max_bytes: usize,
    /// What the series that are counting hold.
    bytes: usize,
    /// Long series count into buckets.
    is_tight: bool,
    /// Series that have not begun counting must wait for the next round.
    is_full: bool,
}

enum Series {
    Counting(Accumulator),
    Deferred,
    Searching(Box<Search>),
    Done(Distribution),
}

impl Default for Quantiles {
    fn default() -> Self {
        Self::within(MAX_BYTES)
    }
}

impl Quantiles {
    fn within(max_bytes: usize) -> Self {
        Self { series: Vec::new(), max_bytes, bytes: 0, is_tight: false, is_full: false }
    }

    /// Every round must add the same values to each series, in any order.
    pub fn add(&mut self, series: usize, values: &[u64]) {
        if series >= self.series.len() {
            let new = if self.is_tight { Accumulator::default } else { Accumulator::exact };
            self.series.resize_with(series + 1, || Series::Counting(new()));
        }
        let series = &mut self.series[series];
        match series {
            Series::Counting(it) if self.is_full && it.is_empty() => *series = Series::Deferred,
            Series::Counting(accumulator) => {
                self.bytes -= accumulator.bytes();
                accumulator.add(values);
                self.bytes += accumulator.bytes();
            }
            Series::Searching(search) => search.add(values),
            Series::Deferred | Series::Done(_) => {}
        }
        if self.bytes > self.max_bytes {
            self.make_room();
        }
    }

    /// Frees at least a quarter of the memory, so that it is not needed again soon. The first series
    /// always goes on, so that every round gets somewhere.
    #[cold]
    fn make_room(&mut self) {
        (self.is_tight, self.bytes) = (true, 0);
        for series in &mut self.series {
            let Series::Counting(accumulator) = series else { continue };
            accumulator.switch_to_buckets();
            if self.bytes > 0 && self.bytes + accumulator.bytes() > self.max_bytes / 4 * 3 {
                (*series, self.is_full) = (Series::Deferred, true);
            } else {
                self.bytes += accumulator.bytes();
            }
        }
    }

    /// Returns whether every percentile is known, so that no further round is needed.
    pub fn end_round(&mut self) -> Result<bool> {
        (self.bytes, self.is_full) = (0, false);
        self.series.par_iter_mut().try_for_each(Series::end_round)?;
        let searches = self.series.iter_mut().filter_map(|series| match series {
            Series::Searching(search) => Some(&mut **search),
            _ => None,
        });
        search::share_room(searches.collect(), (self.max_bytes / 2 / size_of::<u64>()) as u64);
        Ok(self.series.iter().all(|series| matches!(series, Series::Done(_))))
    }

    /// One for each series, in order of number, and then empty ones without end.
    pub fn into_distributions(self) -> impl Iterator<Item = Distribution> {
        let done = self.series.into_iter().map(|series| match series {
            Series::Done(distribution) => distribution,
            _ => unreachable!("the rounds go on until every series is done"),
        });
        done.chain(std::iter::repeat_with(Distribution::default))
    }
}

impl Series {
    fn end_round(&mut self) -> Result<()> {
        let search = match std::mem::replace(self, Self::Counting(Accumulator::default())) {
            Self::Deferred => return Ok(()),
            Self::Done(distribution) => Search::settled(distribution),
            Self::Counting(accumulator) => Search::new(accumulator),
            Self::Searching(search) => search.narrowed()?,
        };
        *self = match search.into_distribution() {
            Ok(distribution) => Self::Done(distribution),
            Err(search) => Self::Searching(search),
        };
        Ok(())
    }
}
