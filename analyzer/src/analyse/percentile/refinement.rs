//! A further pass, which looks only inside the brackets that are still open.

use super::Bracket;

/// For each series, one bucket for each distinct open bracket.
#[derive(Clone)]
pub struct RefinementBuckets(pub(super) Vec<Vec<RefinementBucket>>);

impl RefinementBuckets {
    pub fn is_empty(&self) -> bool {
        self.0.iter().all(Vec::is_empty)
    }

    pub fn add(&mut self, series: usize, value: u64) {
        for bucket in &mut self.0[series] {
            if (bucket.low..=bucket.high).contains(&value) {
                return bucket.add(value);
            }
        }
    }

    pub fn merge(&mut self, other: Self) {
        let others = other.0.into_iter().flatten();
        self.0.iter_mut().flatten().zip(others).for_each(|(bucket, other)| bucket.merge(other));
    }
}

#[derive(Clone)]
pub(super) struct RefinementBucket {
    pub low: u64,
    high: u64,
    min: u64,
    max: u64,
    /// `cells` counts values in steps of 2^shift. With `None`, it holds the values themselves.
    shift: Option<u32>,
    pub cells: Vec<u64>,
}

impl RefinementBucket {
    /// How many cells would settle `bracket` in one pass.
    pub fn need(bracket: &Bracket) -> u64 {
        bracket.count.min((bracket.high - bracket.low).saturating_add(1))
    }

    /// A bucket of at most `room` cells. `room` must be 2 or more.
    pub fn new(bracket: &Bracket, room: u64) -> Self {
        let Bracket { low, high, count, .. } = *bracket;
        let width = high - low;
        let shift = (count > room.min(width))
            .then(|| (width / room).checked_ilog2().map_or(0, |log| log + 1));
        let cells = shift.map_or(0, |shift| (width >> shift) as usize + 1);
        Self { low, high, min: high, max: low, shift, cells: vec![0; cells] }
    }

    fn add(&mut self, value: u64) {
        self.min = self.min.min(value);
        self.max = self.max.max(value);
        match self.shift {
            Some(shift) => self.cells[((value - self.low) >> shift) as usize] += 1,
            None => self.cells.push(value),
        }
    }

    fn merge(&mut self, other: Self) {
        self.min = self.min.min(other.min);
        self.max = self.max.max(other.max);
        match self.shift {
            Some(_) => self.cells.iter_mut().zip(other.cells).for_each(|(sum, n)| *sum += n),
            None => self.cells.extend(other.cells),
        }
    }

    /// `None` if this pass did not see the values that the last one counted.
    pub fn narrow(&mut self, bracket: &Bracket) -> Option<Bracket> {
        let Some(shift) = self.shift else {
            let is_same = self.cells.len() as u64 == bracket.count;
            return is_same.then(|| Bracket::among(&mut self.cells, bracket.rank));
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
