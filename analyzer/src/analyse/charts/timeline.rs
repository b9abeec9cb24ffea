//! Bins one panel's requests over time.

use iotape_format::Op;

use super::column::{Column, latency_row};
use super::occupancy::Occupancy;
use super::{Grid, PanelFilter};
use crate::analyse::tally::Tally;
use crate::load::{Fold, Io, Observed, Part};

pub struct Timeline {
    pub grid: Grid,
    pub columns: Vec<Column>,
    /// The requests that finished, but began before the first column.
    pub earlier: Tally,
}

impl Timeline {
    /// The mean queue, device and flush time.
    pub fn mean_parts_ns(&self) -> Option<[f64; 3]> {
        let mut all = Column::sum(&self.columns).began;
        all.merge(&self.earlier);
        (all.total_time_ns() > 0).then(|| all.time_ns.map(|ns| ns as f64 / all.timed_ios as f64))
    }
}

pub struct Plotting<'a> {
    subject: &'a PanelFilter,
    grid: &'a Grid,
    /// The grid covers only part of the scan's window, so some rows lie outside the grid.
    is_close_up: bool,
    /// Each thread sees only part of the time, so columns are made as it reaches them.
    columns: Vec<Option<Box<Column>>>,
    earlier: Tally,
    kernel: Occupancy,
    device: Occupancy,
}

impl<'a> Plotting<'a> {
    pub fn new(subject: &'a PanelFilter, grid: &'a Grid) -> Self {
        let columns = Vec::from_iter((0..grid.columns).map(|_| None));
        let [kernel, device] = [grid; 2].map(Occupancy::new);
        Self {
            subject,
            grid,
            is_close_up: false,
            columns,
            earlier: Tally::default(),
            kernel,
            device,
        }
    }

    pub fn close_up(subject: &'a PanelFilter, grid: &'a Grid) -> Self {
        Self { is_close_up: true, ..Self::new(subject, grid) }
    }

    pub fn finish(self, observed: &Observed) -> Timeline {
        let grid = self.grid;
        let depths = self.kernel.request_ns(grid).zip(self.device.request_ns(grid));
        let columns = self.columns.into_iter().zip(depths).enumerate();
        let columns = columns.map(|(number, (column, request_ns))| Column {
            request_ns: request_ns.into(),
            is_gap: !observed.gaps(&grid.span_of(number)).is_empty(),
            ..*column.unwrap_or_default()
        });
        Timeline { grid: grid.clone(), columns: columns.collect(), earlier: self.earlier }
    }

    fn column_at(&mut self, time_ns: i64) -> &mut Column {
        self.columns[self.grid.column_at(time_ns)].get_or_insert_default()
    }

    fn begin(&mut self, io: &Io) {
        // A hung request is shown at the edge, since it may be why the page was made.
        if io.time_ns < self.grid.span.start && !io.is_unfinished() {
            return self.earlier.add(io);
        }
        let band = self.subject.bands.and_then(|bands| bands.of(io));
        let column = self.column_at(io.time_ns);
        column.began.add(io);
        let row = io.measured(Part::Total).map(latency_row);
        if let Some(row) = row {
            *column.latencies.at(row) += 1;
        }
        if let Some(band) = band {
            *column.sectors.at(band) += 1;
            let slowest = column.slowest.at(band);
            *slowest = (row.unwrap_or(0) as u64).max(*slowest);
        }
    }

    fn end(&mut self, io: &Io) {
        let kind = match io.known_op {
            Some(Op::Read) => 0,
            Some(Op::Write) => 1,
            _ => 2,
        };
        self.column_at(io.end_ns()).ended[kind].add(io);
    }
}

impl Fold for Plotting<'_> {
    fn add(&mut self, ios: &[Io]) {
        let (subject, grid, is_close_up) = (self.subject, self.grid, self.is_close_up);
        let is_shown = |time_ns| !is_close_up || grid.span.contains(&time_ns);
        for io in ios.iter().filter(|io| subject.has_command(io)) {
            if is_close_up && (io.time_ns >= grid.span.end || io.end_ns() < grid.span.start) {
                continue;
            }
            if let Some(stay) = io.on_device() {
                self.device.add(grid, stay);
            }
            if subject.has_request(io) {
                self.kernel.add(grid, io.time_ns..io.end_ns());
                if is_shown(io.time_ns) {
                    self.begin(io);
                }
                if is_shown(io.end_ns()) && !io.outlasts_window {
                    self.end(io);
                }
            }
        }
    }

    fn merge(&mut self, other: Self) {
        for (ours, theirs) in self.columns.iter_mut().zip(other.columns) {
            if let Some(theirs) = theirs {
                ours.get_or_insert_default().merge(&theirs);
            }
        }
        self.earlier.merge(&other.earlier);
        self.kernel.merge(other.kernel);
        self.device.merge(other.device);
    }
}
