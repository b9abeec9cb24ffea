//! Plans each further pass, and narrows the percentiles' brackets with its results.

use anyhow::{Context, Result};

use super::refinement::RefinementBucket;
use super::{Bracket, Distribution, QuantileAccumulator, RefinementBuckets, mean};

const PER_MILLE: [u64; 5] = [500, 900, 950, 990, 999];

/// However many buckets share the memory, each gets enough cells to narrow its bracket well.
const MIN_ROOM: u64 = 16;

/// Series are numbered in the order of their accumulators.
pub struct Search(Vec<Series>);

struct Series {
    /// Every figure but the percentiles.
    summary: Distribution,
    /// One for each of `PER_MILLE`, so in rising order; none if there are no values.
    brackets: Vec<Bracket>,
}

impl Search {
    pub fn new(accumulators: impl IntoIterator<Item = QuantileAccumulator>) -> Self {
        let series = accumulators.into_iter().map(|mut accumulator| Series {
            brackets: PER_MILLE.iter().filter_map(|rank| accumulator.locate(*rank)).collect(),
            summary: Distribution {
                count: accumulator.count,
                min_ns: (accumulator.count > 0).then_some(accumulator.min),
                mean_ns: mean(accumulator.sum, accumulator.count),
                max_ns: (accumulator.count > 0).then_some(accumulator.max),
                ..Distribution::default()
            },
        });
        Self(series.collect())
    }

    pub fn is_settled(&self) -> bool {
        self.0.iter().flat_map(|series| &series.brackets).all(Bracket::is_settled)
    }

    /// Buckets for the next pass, of about `room` cells in all. The brackets that need the fewest
    /// cells are served first, and the others share the rest.
    pub fn buckets(&self, mut room: u64) -> RefinementBuckets {
        let mut open = Vec::new();
        for (index, series) in self.0.iter().enumerate() {
            let brackets = series.brackets.iter().filter(|bracket| !bracket.is_settled());
            open.extend(brackets.map(|bracket| (index, bracket)));
        }
        open.dedup_by_key(|(index, bracket)| (*index, bracket.low));
        open.sort_by_key(|(_, bracket)| RefinementBucket::need(bracket));

        let mut buckets = vec![Vec::new(); self.0.len()];
        for (served, (index, bracket)) in open.iter().enumerate() {
            let share = (room / (open.len() - served) as u64).max(MIN_ROOM);
            room = room.saturating_sub(share.min(RefinementBucket::need(bracket)));
            buckets[*index].push(RefinementBucket::new(bracket, share));
        }
        RefinementBuckets(buckets)
    }

    pub fn narrow(&mut self, buckets: RefinementBuckets) -> Result<()> {
        for (series, mut buckets) in self.0.iter_mut().zip(buckets.0) {
            for bracket in series.brackets.iter_mut().filter(|bracket| !bracket.is_settled()) {
                let bucket = buckets.iter_mut().find(|bucket| bucket.low == bracket.low);
                *bracket = (bucket.and_then(|bucket| bucket.narrow(bracket)))
                    .context("the recording's files changed while they were being read")?;
            }
        }
        Ok(())
    }

    /// Exact once the search is settled.
    pub fn distributions(&self) -> impl Iterator<Item = Distribution> {
        self.0.iter().map(|series| {
            let [p50_ns, p90_ns, p95_ns, p99_ns, p999_ns] =
                std::array::from_fn(|index| Some(series.brackets.get(index)?.low));
            Distribution { p50_ns, p90_ns, p95_ns, p99_ns, p999_ns, ..series.summary }
        })
    }
}
