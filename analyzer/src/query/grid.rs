//! A stretch of time, cut into columns of equal width.

use std::ops::Range;

#[derive(Clone, Copy)]
pub struct Grid {
    pub start_ns: i64,
    pub end_ns: i64,
    /// The width of each column but the last, which may be shorter.
    pub width_ns: u64,
    pub columns: usize,
}

impl Grid {
    pub fn new(span: &Range<i64>, width_ns: u64) -> Self {
        let columns = span.end.abs_diff(span.start).div_ceil(width_ns).max(1) as usize;
        Self { start_ns: span.start, end_ns: span.end, width_ns, columns }
    }

    /// The grid of at most `most` columns whose width is the least of 1, 2 or 5 times a power of ten.
    pub fn round(span: &Range<i64>, most: u64) -> Self {
        let least_ns = span.end.abs_diff(span.start).div_ceil(most);
        let power = 10u64.pow(least_ns.max(1).ilog10());
        let mut widths = [1, 2, 5].into_iter().map(|step| step * power);
        Self::new(span, widths.find(|width| *width >= least_ns).unwrap_or(10 * power))
    }

    pub fn span(&self) -> Range<i64> {
        self.start_ns..self.end_ns
    }

    /// The column that holds `time_ns`. The first and the last column are open-ended.
    #[inline]
    pub fn column_at(&self, time_ns: i64) -> usize {
        let offset_ns = time_ns.max(self.start_ns).abs_diff(self.start_ns);
        let number = match self.width_ns.is_power_of_two() {
            true => offset_ns >> self.width_ns.trailing_zeros(),
            false => offset_ns / self.width_ns,
        };
        number.min(self.columns as u64 - 1) as usize
    }

    #[inline]
    pub fn span_of(&self, column: usize) -> Range<i64> {
        let edge = |number: usize| {
            let offset_ns = (number as u64).saturating_mul(self.width_ns);
            self.start_ns.saturating_add_unsigned(offset_ns).min(self.end_ns)
        };
        edge(column)..edge(column + 1)
    }
}
