//! Cuts time into cells, which widen in a long recording so that memory does not grow with it.

use std::ops::Range;

/// 8.4 ms, which is less than any slow request takes.
const NARROWEST_BITS: u32 = 23;

#[derive(Clone)]
pub struct Grid {
    extent: Range<i64>,
    /// A cell's width is a power of two, since every row needs its cell and division is slow.
    bits: u32,
}

impl Grid {
    pub fn new(extent: Range<i64>, most_cells: u64) -> Self {
        let width_ns = extent.end.abs_diff(extent.start) / most_cells;
        Self { extent, bits: ((width_ns | 1).ilog2() + 1).max(NARROWEST_BITS) }
    }

    pub fn cells(&self) -> usize {
        self.cell(self.extent.end) + 1
    }

    /// Times beyond either end fall into the cell at that end.
    pub fn cell(&self, time_ns: i64) -> usize {
        let Range { start, end } = self.extent;
        (time_ns.clamp(start, end).abs_diff(start) >> self.bits) as usize
    }
}
