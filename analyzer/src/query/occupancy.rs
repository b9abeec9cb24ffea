//! The time that spans spend in each column of a grid. Over a column's width, that is their mean
//! number at once.

use std::ops::Range;

use super::Grid;
use crate::merge::{Bins, Merge, merge_fields};
use crate::spans;

#[derive(Default)]
pub struct Occupancy {
    columns: Bins<Change>,
}
merge_fields!(Occupancy: columns);

/// Only a span's first and last column are noted, so that a long one costs no more than a short one.
#[derive(Default)]
struct Change {
    /// The spans that go on past the column's end, less those that came from before its start.
    spans: i64,
    /// The time of spans in the column, less its whole width for each that came from before.
    ns: i128,
}
merge_fields!(Change: spans, ns);

impl Occupancy {
    pub fn add(&mut self, grid: &Grid, span: Range<i64>) {
        let edges = [span.start, span.end].map(|ns| ns.max(grid.start_ns).min(grid.end_ns));
        for (edge_ns, spans) in edges.into_iter().zip([1, -1]) {
            let column = grid.column_at(edge_ns);
            let ns = i128::from(spans) * i128::from(grid.span_of(column).end.abs_diff(edge_ns));
            self.columns.at(column).merge(Change { spans, ns });
        }
    }

    /// For each column of `grid`.
    pub fn into_ns(self, grid: &Grid) -> impl Iterator<Item = u128> {
        let mut carried = 0;
        self.columns.into_first(grid.columns).enumerate().map(move |(number, own)| {
            let width_ns = spans::length_ns(&grid.span_of(number));
            let ns = i128::from(carried) * i128::from(width_ns) + own.ns;
            carried += own.spans;
            ns.unsigned_abs()
        })
    }
}
