//! Bins one panel's requests over time.

use std::collections::BTreeMap;

use iotape_format::Op;

use super::PanelFilter;
use super::column::Column;
use crate::merge::{Bins, merge_fields, merged};
use crate::query::{Accumulator, Grid, Occupancy, Tally};
use crate::spans;
use crate::tables::block::{Io, Part, Totals};
use crate::tape::{Observed, Rows};

pub struct Timeline {
    pub grid: Grid,
    pub columns: Vec<Column>,
    /// The requests that finished, but began before the first column.
    pub earlier: Totals,
}

impl Timeline {
    pub fn totals(&self) -> Totals {
        merged(self.columns.iter().map(|column| column.began.clone()).chain([self.earlier.clone()]))
    }

    /// The mean queue, device and flush time.
    pub fn mean_parts_ns(&self) -> Option<[f64; 3]> {
        let all = self.totals();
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
    /// The latencies of each op.
    pub tails: BTreeMap<Op, Accumulator>,
}
merge_fields!(Plot: columns, earlier, occupancy, tails);

impl Plot {
    /// Takes `part` as each request's whole latency. A grid that `is_close_up` covers only part of the
    /// scan's window, so some rows lie outside it.
    pub fn add(
        &mut self,
        rows: Rows,
        panel: &PanelFilter,
        part: Part,
        grid: &Grid,
        is_close_up: bool,
    ) {
        let read = rows.reader::<Io>();
        let mut latencies = vec![Vec::new(); Op::ALL.len()];
        let (mut number, mut span) = (0, 0..0);
        for &row in &panel.select(rows) {
            let io = read(row).taking_as_whole(part);
            let is_request = panel.has_request(&io);
            if let Some(ns) = io.measured(Part::Total).filter(|_| is_request) {
                latencies[io.known_op.unwrap_or(Op::Other) as usize].push(ns);
            }
            if !span.contains(&io.time_ns) {
                number = grid.column_at(io.time_ns);
                span = grid.span_of(number);
            }
            // Most requests lie within one column, and the same one as the request before.
            if io.time_ns < span.start || io.end_ns() >= span.end {
                self.add_across_columns(&read(row).taking_as_whole(part), panel, grid, is_close_up);
                continue;
            }
            let column = self.columns.at(number);
            column.request_ns[1] +=
                u128::from(io.on_device().map_or(0, |it| spans::length_ns(&it)));
            if is_request {
                column.request_ns[0] += u128::from(io.elapsed_ns());
                column.add_start(&io, panel.bands);
                column.add_end(&io);
            }
        }
        for (op, latencies) in Op::ALL.iter().zip(latencies).filter(|(_, it)| !it.is_empty()) {
            self.tails.entry(*op).or_default().add(&latencies);
        }
    }

    #[inline(never)]
    fn add_across_columns(&mut self, io: &Io, panel: &PanelFilter, grid: &Grid, is_close_up: bool) {
        let (span, is_shown) =
            (io.time_ns..io.end_ns(), |ns| !is_close_up || grid.span().contains(&ns));
        if is_close_up && (span.start >= grid.end_ns || span.end < grid.start_ns) {
            return;
        }
        io.on_device().into_iter().for_each(|stay| self.occupancy[1].add(grid, stay));
        if !panel.has_request(io) {
            return;
        }
        self.occupancy[0].add(grid, span.clone());
        // A hung request is shown at the edge, since it may be why the page was made.
        if is_shown(span.start) && span.start < grid.start_ns && !io.is_unfinished() {
            self.earlier.add(io);
        } else if is_shown(span.start) {
            self.columns.at(grid.column_at(span.start)).add_start(io, panel.bands);
        }
        // The recorder waits after the stop for what is in flight, which would be a spike at the edge.
        if is_shown(span.end) && span.end < grid.end_ns {
            self.columns.at(grid.column_at(span.end)).add_end(io);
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
