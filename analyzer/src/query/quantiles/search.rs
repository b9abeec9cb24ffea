//! The further rounds over a series, which look only inside the brackets that hold a percentile.

use anyhow::{Context, Result};

use super::accumulator::Bracket;
use super::{Accumulator, Distribution, Statistic};

/// However many brackets share the memory, each gets enough cells to narrow well.
const MIN_ROOM: u64 = 16;

pub struct Search {
    distribution: Distribution,
    /// The percentiles that are not known yet, in rising order.
    open: Vec<(Statistic, Bracket)>,
    /// For this round, one for each distinct bracket.
    buckets: Vec<Bucket>,
}

struct Bucket {
    low: u64,
    high: u64,
    min: u64,
    max: u64,
    /// `cells` counts values in steps of 2^shift. With `None`, it holds the values themselves.
    shift: Option<u32>,
    cells: Vec<u64>,
}

impl Search {
    pub fn new(mut accumulator: Accumulator) -> Self {
        let mut search = Self::settled(accumulator.without_percentiles());
        if !accumulator.is_empty() {
            let percentiles = Statistic::ALL.into_iter().filter(|it| it.per_mille().is_some());
            let brackets = accumulator.locate(percentiles.clone().filter_map(Statistic::per_mille));
            search.open = percentiles.zip(brackets).collect();
        }
        search
    }

    pub fn settled(distribution: Distribution) -> Self {
        Self { distribution, open: Vec::new(), buckets: Vec::new() }
    }

    pub fn add(&mut self, values: &[u64]) {
        for bucket in &mut self.buckets {
            let bounds = bucket.low..=bucket.high;
            values
                .iter()
                .filter(|value| bounds.contains(value))
                .for_each(|value| bucket.add(*value));
        }
    }

    /// Narrows each bracket by what this round has added.
    pub fn narrowed(mut self) -> Result<Self> {
        let mut buckets = std::mem::take(&mut self.buckets);
        for (_, bracket) in &mut self.open {
            let bucket = buckets.iter_mut().find(|bucket| bucket.low == bracket.low);
            *bracket = (bucket.and_then(|bucket| bucket.narrow(bracket)))
                .context("the recording's files changed while they were being read")?;
        }
        Ok(self)
    }

    /// The distribution if every bracket is settled, or else the search for the rest.
    pub fn into_distribution(mut self) -> Result<Distribution, Box<Self>> {
        for (statistic, bracket) in self.open.extract_if(.., |(_, bracket)| bracket.is_settled()) {
            self.distribution.set(statistic, bracket.low);
        }
        if self.open.is_empty() { Ok(self.distribution) } else { Err(self.into()) }
    }
}

/// Gives the searches their buckets for the next round, of about `room` cells in all. The brackets
/// that need the fewest cells are served first, and the others share the rest.
pub fn share_room(mut searches: Vec<&mut Search>, mut room: u64) {
    let mut open = Vec::new();
    for (index, search) in searches.iter().enumerate() {
        open.extend(search.open.iter().map(|(_, bracket)| (index, *bracket)));
    }
    open.dedup_by_key(|(index, bracket)| (*index, bracket.low));
    open.sort_by_key(|(_, bracket)| Bucket::need(bracket));
    for (served, (index, bracket)) in open.iter().enumerate() {
        let share = (room / (open.len() - served) as u64).max(MIN_ROOM);
        room = room.saturating_sub(share.min(Bucket::need(bracket)));
        searches[*index].buckets.push(Bucket::new(bracket, share));
    }
}

impl Bucket {
    /// How many cells would settle `bracket` in one round.
    fn need(bracket: &Bracket) -> u64 {
        bracket.count.min((bracket.high - bracket.low).saturating_add(1))
    }

    /// A bucket of at most `room` cells. `room` must be 2 or more.
    fn new(&Bracket { low, high, count, .. }: &Bracket, room: u64) -> Self {
        let width = high - low;
        let shift = (count > room.min(width))
            .then(|| (width / room).checked_ilog2().map_or(0, |log| log + 1));
        let cells = match shift {
            Some(shift) => vec![0; (width >> shift) as usize + 1],
            None => Vec::with_capacity(count as usize),
        };
        Self { low, high, min: high, max: low, shift, cells }
    }

    fn add(&mut self, value: u64) {
        (self.min, self.max) = (self.min.min(value), self.max.max(value));
        match self.shift {
            Some(shift) => self.cells[((value - self.low) >> shift) as usize] += 1,
            None => self.cells.push(value),
        }
    }

    /// `None` if this round did not see the values that the last one counted.
    fn narrow(&mut self, bracket: &Bracket) -> Option<Bracket> {
        let Some(shift) = self.shift else {
            return (self.cells.len() as u64 == bracket.count).then(|| {
                Bracket::exactly(*self.cells.select_nth_unstable(bracket.rank as usize - 1).1)
            });
        };
        let bounds = |cell| {
            let low = self.low + ((cell as u64) << shift);
            (low, low.saturating_add((1 << shift) - 1))
        };
        (self.cells.iter().sum::<u64>() == bracket.count).then(|| {
            Bracket::in_cells(&self.cells, bracket.rank, bounds).within(self.min, self.max)
        })
    }
}
