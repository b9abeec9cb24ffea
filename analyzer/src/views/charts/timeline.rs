//! Bins one panel's requests over time.

use std::ops::Range;

use iotape_format::Op;

use super::PanelFilter;
use super::column::{Column, latency_row};
use crate::merge::{Bins, Merge, merge_fields, merged};
use crate::query::{Grid, Tally};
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
    /// In the block layer, and on the device.
    occupancy: [Bins<Occupancy>; 2],
}
merge_fields!(Plot: columns, earlier, occupancy);

/// Only a request's first and last column are noted, so that a long one costs no more than a short
/// one.
#[derive(Default)]
struct Occupancy {
    /// The requests that go on past the column's end, less those that came from before its start.
    requests: i64,
    /// The time of requests in the column, less its whole length for each that came from before.
    request_ns: i128,
}
merge_fields!(Occupancy: requests, request_ns);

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
        let first_end_ns = grid.span_of(first).end;
        let column_at = |ns: i64| if ns < first_end_ns { first } else { grid.column_at(ns) };
        if let Some(stay) = io.on_device() {
            occupy(&mut self.occupancy[1], grid, stay, column_at);
        }
        if !panel.has_request(io) {
            return;
        }
        occupy(&mut self.occupancy[0], grid, span.clone(), column_at);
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
            self.columns.at(column_at(span.end)).ended[kind].merge((1, io.delivered_bytes()));
        }
    }

    pub fn finish(self, grid: Grid, observed: &Observed) -> Timeline {
        let mut columns = Vec::from_iter(self.columns.into_first(grid.columns));
        for (place, occupancy) in self.occupancy.into_iter().enumerate() {
            let mut carried = 0;
            for (number, own) in occupancy.into_first(grid.columns).enumerate() {
                let carried_ns =
                    i128::from(carried) * i128::from(spans::length_ns(&grid.span_of(number)));
                columns[number].request_ns[place] = (carried_ns + own.request_ns).unsigned_abs();
                carried += own.requests;
            }
        }
        for (number, column) in columns.iter_mut().enumerate() {
            column.sectors.trim(|(requests, _)| *requests == 0);
            column.is_gap = !observed.gaps(&grid.span_of(number)).is_empty();
        }
        Timeline { grid, columns, earlier: self.earlier }
    }
}

#[inline(always)]
fn occupy(
    occupancy: &mut Bins<Occupancy>,
    grid: &Grid,
    stay: Range<i64>,
    column_at: impl Fn(i64) -> usize,
) {
    let clamped = |ns: i64| ns.max(grid.start_ns).min(grid.end_ns);
    let (start_ns, end_ns) = (clamped(stay.start), clamped(stay.end));
    let (first, last) = (column_at(start_ns), column_at(end_ns));
    if first == last {
        occupancy.at(first).request_ns += i128::from(end_ns.abs_diff(start_ns));
        return;
    }
    for (time_ns, column, requests) in [(start_ns, first, 1), (end_ns, last, -1)] {
        let request_ns =
            i128::from(requests) * i128::from(grid.span_of(column).end.abs_diff(time_ns));
        occupancy.at(column).merge(Occupancy { requests, request_ns });
    }
}
