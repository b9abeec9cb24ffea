//! Bins one panel's requests over time.

use std::ops::Range;

use iotape_format::Op;

use super::PanelFilter;
use super::column::{Column, latency_row};
use crate::merge::{Bins, Merge, merge_fields, merged};
use crate::query::{Grid, Occupancy, Tally};
use crate::spans;
use crate::tables::block::{Io, Part, Totals};
use crate::tape::Observed;

pub struct Timeline {
    pub grid: Grid,
    pub columns: Vec<Column>,
    /// The requests that finished, but began before the first column.
    pub earlier: Totals,
}

impl Timeline {
    /// The mean queue, device and flush time.
    pub fn mean_parts_ns(&self) -> Option<[f64; 3]> {
        let all = merged(
            self.columns.iter().map(|column| column.began.clone()).chain([self.earlier.clone()]),
        );
        (all.total_time_ns() > 0).then(|| all.time_ns.map(|ns| ns as f64 / all.timed_ios as f64))
    }
}

/// A timeline while it is being counted.
#[derive(Default)]
pub struct Plot {
    columns: Bins<Column>,
    earlier: Totals,
    /// Of the stays that cross a column's edge: in the block layer, and on the device.
    occupancy: [Occupancy; 2],
}
merge_fields!(Plot: columns, earlier, occupancy);

impl Plot {
    /// A grid that `is_close_up` covers only part of the scan's window, so some rows lie outside it.
    #[inline(always)]
    pub fn add(&mut self, io: &Io, panel: &PanelFilter, grid: &Grid, is_close_up: bool) {
        let (span, is_shown) =
            (io.time_ns..io.end_ns(), |ns| !is_close_up || grid.span().contains(&ns));
        if is_close_up && (span.start >= grid.end_ns || span.end < grid.start_ns) {
            return;
        }
        // Most requests lie within one column, which saves dividing.
        let first = grid.column_at(span.start);
        let first_span = grid.span_of(first);
        let is_within = first_span.start <= span.start && span.end < first_span.end;
        let mut occupy = |place: usize, stay: &Range<i64>| match is_within {
            true => self.columns.at(first).request_ns[place] += u128::from(spans::length_ns(stay)),
            false => self.occupancy[place].add(grid, stay.clone()),
        };
        if let Some(stay) = io.on_device() {
            occupy(1, &stay);
        }
        if !panel.has_request(io) {
            return;
        }
        occupy(0, &span);
        // A hung request is shown at the edge, since it may be why the page was made.
        if is_shown(span.start) && span.start < grid.start_ns && !io.is_unfinished() {
            self.earlier.add(io);
        } else if is_shown(span.start) {
            let (column, row) = (self.columns.at(first), io.measured(Part::Total).map(latency_row));
            column.began.add(io);
            if let Some(row) = row {
                *column.latencies.at(row) += 1;
            }
            if let Some(bands) = panel.bands
                && let Some(band) = bands.of(io)
            {
                // Bands come in no order, so all are made at once.
                if column.sectors.values.is_empty() {
                    column.sectors.values = vec![Default::default(); bands.count as usize];
                }
                let (requests, slowest) = column.sectors.at(band);
                *requests += 1;
                slowest.add(row.unwrap_or(0) as u64);
            }
        }
        if is_shown(span.end) && !io.outlasts_window() && !io.is_unfinished() {
            let kind = usize::from(io.known_op != Some(Op::Read))
                << usize::from(io.known_op != Some(Op::Write));
            let last = if is_within { first } else { grid.column_at(span.end) };
            self.columns.at(last).ended[kind].merge((1, io.delivered_bytes()));
        }
    }

    pub fn finish(self, grid: Grid, observed: &Observed) -> Timeline {
        let mut columns = Vec::from_iter(self.columns.into_first(grid.columns));
        for (place, occupancy) in self.occupancy.into_iter().enumerate() {
            for (column, ns) in columns.iter_mut().zip(occupancy.into_ns(&grid)) {
                column.request_ns[place] += ns;
            }
        }
        for (number, column) in columns.iter_mut().enumerate() {
            column.sectors.trim(|(requests, _)| *requests == 0);
            column.is_gap = !observed.gaps(&grid.span_of(number)).is_empty();
        }
        Timeline { grid, columns, earlier: self.earlier }
    }
}
