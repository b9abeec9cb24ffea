//! A stretch of time, cut into columns.

use std::ops::Range;

use crate::analyse::intervals::round_up;

#[derive(Clone)]
pub struct Grid {
    pub span: Range<i64>,
    /// The width of each column but the last, which may be shorter.
    pub width_ns: u64,
    pub columns: usize,
}

impl Grid {
    /// The grid with the narrowest round width that makes at most `most` columns.
    pub fn new(span: Range<i64>, most: u64) -> Self {
        let length_ns = span.end.abs_diff(span.start);
        let width_ns = round_up(length_ns.div_ceil(most));
        Self { span, width_ns, columns: length_ns.div_ceil(width_ns).max(1) as usize }
    }

    /// The column that holds `time_ns`. The first and the last column are open-ended.
    #[inline]
    pub fn column_at(&self, time_ns: i64) -> usize {
        let number = time_ns.max(self.span.start).abs_diff(self.span.start) / self.width_ns;
        number.min(self.columns as u64 - 1) as usize
    }

    #[inline]
    pub fn span_of(&self, column: usize) -> Range<i64> {
        let [start, end] = [column as u64, column as u64 + 1].map(|edge| {
            let offset_ns = edge.saturating_mul(self.width_ns);
            self.span.start.saturating_add_unsigned(offset_ns).min(self.span.end)
        });
        start..end
    }
}
