//! Cuts time into slices, such that a reader of their tallies alone can give the exact figures of
//! `--from A --to B` for any two edges.
//!
//! A window holds the rows that overlap it: those that began in its slices, and those that were
//! carried over its first edge. So there is one cell for each slice and one for each edge, and no
//! row is in two cells of one window.

use std::collections::BTreeMap;
use std::ops::Range;

use super::{Fold, Scan};
use crate::tape::{Field, Rows};

/// Cell 2n has the rows that were carried over edge n, and cell 2n + 1 those that began in slice n.
pub type Cell = usize;
pub type Cells<T> = BTreeMap<Cell, T>;

pub struct Slices {
    /// In rising order. The first and the last are the window's, and so may be unbounded.
    pub edges: Vec<i64>,
}

impl Slices {
    pub fn new(window: &Range<i64>, cuts: impl IntoIterator<Item = i64>) -> Self {
        let is_inside = |ns: &i64| window.start < *ns && *ns < window.end;
        let mut cuts = Vec::from_iter(cuts.into_iter().filter(is_inside));
        cuts.sort_unstable();
        cuts.dedup();
        Self { edges: [&[window.start], &cuts[..], &[window.end]].concat() }
    }

    pub fn spans(&self) -> impl Iterator<Item = Range<i64>> {
        self.edges.windows(2).map(|pair| pair[0]..pair[1])
    }

    /// The slice that holds `time_ns`. The first and the last are open-ended.
    fn at(&self, time_ns: i64) -> usize {
        self.edges[1..self.edges.len() - 1].partition_point(|edge| *edge <= time_ns)
    }

    /// The first and the last slice that a row overlaps.
    pub fn overlapped(&self, row: &Range<i64>) -> [usize; 2] {
        [self.at(row.start), self.at(row.end)]
    }

    /// The cells of a row that counts whole in any window that it overlaps.
    pub fn cells(&self, row: &Range<i64>) -> impl Iterator<Item = Cell> + use<> {
        let [first, after] =
            [row.start, row.end].map(|ns| self.edges.partition_point(|it| *it <= ns));
        let began = first.checked_sub(1).map(|slice| 2 * slice + 1);
        began.into_iter().chain((first..after).map(|edge| 2 * edge))
    }

    /// The cells of a row that counts only for its time in a window, each with its slice.
    pub fn parts(&self, row: &Range<i64>) -> impl Iterator<Item = (Cell, Range<i64>)> {
        let [first, last] = self.overlapped(row);
        (first..=last).map(|slice| (2 * slice + 1, self.edges[slice]..self.edges[slice + 1]))
    }

    /// Like [`Scan::fold`], with a state for each cell.
    pub fn fold<'a, S: Default>(
        &'a self,
        scan: &Scan<'a>,
        columns: impl IntoIterator<Item = &'static str>,
        update: impl Fn(&mut S, Rows) + Sync + 'a,
    ) -> Fold<'a, Cells<S>> {
        let length = scan.table.length;
        let own = length.columns().iter().copied().chain(["time_ns"]);
        scan.fold(columns.into_iter().chain(own), move |all: &mut Cells<S>, rows| {
            let (time_ns, length_ns) = (i64::reader(rows, "time_ns"), length.reader(rows));
            // Most batches lie in one slice.
            if let [cell] = self.cells(&length.hull(rows)).take(2).collect::<Vec<_>>()[..]
                && cell % 2 == 1
            {
                return update(all.entry(cell).or_default(), rows);
            }
            let (mut members, mut slice) = (vec![Vec::new(); 2 * self.edges.len()], 0);
            for &row in rows.selected {
                let start_ns = time_ns(row);
                let end_ns = start_ns.saturating_add_unsigned(length_ns(row).unwrap_or(0));
                // Most rows lie within the same slice as the row before.
                if self.edges[slice] <= start_ns && end_ns < self.edges[slice + 1] {
                    members[2 * slice + 1].push(row);
                } else {
                    slice = self.at(start_ns);
                    self.cells(&(start_ns..end_ns)).for_each(|cell| members[cell].push(row));
                }
            }
            for (cell, members) in members.iter().enumerate().filter(|(_, it)| !it.is_empty()) {
                update(all.entry(cell).or_default(), rows.only(members));
            }
        })
    }
}

/// The values of the cells that make up the whole window.
pub fn whole<T>(cells: &Cells<T>) -> impl Iterator<Item = &T> {
    cells.iter().filter(|(cell, _)| **cell == 0 || **cell % 2 == 1).map(|(_, value)| value)
}
