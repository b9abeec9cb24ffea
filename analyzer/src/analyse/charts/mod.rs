//! The data behind the HTML pages' charts. Rows are counted into a fixed number of bins, so neither
//! memory nor the result grows with the recording.

mod column;
mod each;
mod grid;
mod html_data;
mod occupancy;
mod overlay;
mod pressure;
mod subject;
mod tails;
mod timeline;
mod usage;

use std::ops::Range;

use anyhow::Result;
use iotape_format::MissingField;

use super::stalls::Stall;
use crate::load::{BlockScan, Coverage, Filters, Name, Part, Tape};
use crate::units;
pub use column::{Cells, Column, LOWEST_ROW, ROWS_PER_OCTAVE};
use each::Each;
pub use grid::Grid;
pub use html_data::HtmlData;
pub use overlay::{Overlay, Trace};
pub use pressure::{PRESSURES, Pressure, Step};
pub use subject::Bands;
use subject::PanelFilter;
use tails::Tails;
pub use tails::{POINTS_PER_NINE, Tail};
use timeline::Plotting;
pub use timeline::Timeline;
use usage::Usage;

const COLUMNS: u64 = 5_000;
const MAX_DISKS: usize = 8;

/// The worst stalls are binned again, more finely, with twice their length on either side.
const CLOSE_UPS: usize = 8;
const CLOSE_UP_COLUMNS: u64 = 500;

const TABLE_COLUMNS: [&str; 10] = [
    "time_ns",
    "op",
    "sector",
    "bytes",
    "error",
    "state",
    "queue_ns",
    "device_ns",
    "flush_ns",
    "postflush_ns",
];

pub struct Charts {
    /// If there are several disks, the panel of all disks together comes first.
    pub panels: Vec<Panel>,
    /// The part that the latencies measure.
    pub part: Part,
    pub notes: Vec<String>,
}

pub struct Panel {
    pub disk: Option<Name>,
    pub label: String,
    pub timeline: Timeline,
    pub close_ups: Vec<Timeline>,
    pub tails: Vec<Tail>,
    pub bands: Option<Bands>,
    /// Whether depth is known in the block layer, and on the device.
    pub has_depths: [bool; 2],
    /// Recording filters dropped rows, so every rate is a lower bound.
    pub is_thinned: bool,
}

impl Charts {
    /// `stalls` come worst first.
    pub fn by_disk(tape: &Tape, filters: &Filters, stalls: &[Stall]) -> Result<Self> {
        let (scan, mut notes) = (BlockScan::new(tape, filters)?, Vec::new());
        let disks = Usage::ranked(&scan, stalls)?;
        if disks.len() > MAX_DISKS {
            notes.push(format!(
                "These disks have no charts of their own, so choose them with --disk: {}.",
                units::list(disks[MAX_DISKS..].iter().map(|usage| usage.disk), 10)
            ));
        }
        let all = (disks.len() != 1).then_some(None);
        let subjects = all.into_iter().chain(disks.iter().take(MAX_DISKS).map(Some));
        let subjects = subjects.map(|disk| PanelFilter::new(&scan, disk, &mut notes));
        let subjects = subjects.collect::<Result<Vec<_>>>()?;
        Self::read(&scan, &subjects, tape.fullest_part(), stalls, notes)
    }

    /// One panel, of all disks.
    fn overall(tape: &Tape, filters: &Filters, part: Part) -> Result<Self> {
        let (scan, mut notes) = (BlockScan::new(tape, filters)?, Vec::new());
        let subject = PanelFilter::new(&scan, None, &mut notes)?;
        Self::read(&scan, &[subject], part, &[], notes)
    }

    fn read(
        scan: &BlockScan,
        subjects: &[PanelFilter],
        part: Part,
        stalls: &[Stall],
        mut notes: Vec<String>,
    ) -> Result<Self> {
        let (tape, coverage) = (scan.tape, Coverage::from_scan(scan)?);
        let grid = Grid::new(coverage.window.clone(), COLUMNS);
        let together = if scan.filter.disks.is_empty() { "All disks" } else { "Chosen disks" };
        let start = |subject| (Plotting::new(subject, &grid), Tails::new(subject));
        let all = scan.fold(&columns(subjects), || Each::new(part, subjects.iter().map(start)))?;

        let panel = |(subject, (plotting, tails)): (&PanelFilter, (Plotting, Tails))| {
            let disk = subject.disk;
            let has_depth = !tape.was_filtered() && tape.has_times(disk.unwrap_or_default());
            Panel {
                disk,
                label: disk.map_or_else(|| together.into(), |disk| label(tape, disk)),
                timeline: plotting.finish(&coverage.observed(disk)),
                close_ups: Vec::new(),
                tails: tails.finish(),
                bands: subject.bands,
                has_depths: [
                    has_depth && part == Part::Total && !tape.lacks(MissingField::QueueTime),
                    has_depth,
                ],
                is_thinned: tape.was_filtered(),
            }
        };
        let mut panels = Vec::from_iter(subjects.iter().zip(all.folds).map(panel));
        for (index, close_up) in close_ups(scan, &coverage, subjects, stalls)? {
            panels[index].close_ups.push(close_up);
        }
        if let earlier @ 1.. = panels[0].timeline.earlier.ios {
            let requests = units::counted(earlier, "request");
            notes
                .push(format!("The heat maps leave out {requests} that began before their start."));
        }
        if tape.was_filtered() {
            notes.push(
                "Recording filters dropped rows, so depth is unknown, and an empty stretch need \
                 not have been idle."
                    .into(),
            );
        }
        Ok(Self { panels, part, notes })
    }
}

fn columns(subjects: &[PanelFilter]) -> Vec<&'static str> {
    subjects.iter().flat_map(PanelFilter::columns).chain(TABLE_COLUMNS).collect()
}

/// Finer timelines around the worst stalls, each with the index of its panel.
fn close_ups(
    scan: &BlockScan,
    coverage: &Coverage,
    subjects: &[PanelFilter],
    stalls: &[Stall],
) -> Result<Vec<(usize, Timeline)>> {
    let mut wanted = Vec::new();
    for stall in stalls.iter().take(CLOSE_UPS) {
        let grid = Grid::new(surroundings(stall, &coverage.window), CLOSE_UP_COLUMNS);
        let shows = |index: &usize| subjects[*index].disk.is_none_or(|disk| disk == stall.disk);
        wanted.extend((0..subjects.len()).filter(shows).map(|index| (index, grid.clone())));
    }
    let spans = Vec::from_iter(wanted.iter().map(|(_, grid)| grid.span.clone()));
    let all = scan.fold_during(&spans, &columns(subjects), || {
        let folds = wanted.iter().map(|(index, grid)| Plotting::close_up(&subjects[*index], grid));
        Each::new(scan.tape.fullest_part(), folds)
    })?;
    let finished = wanted.iter().zip(all.folds).map(|((index, _), plotting)| {
        (*index, plotting.finish(&coverage.observed(subjects[*index].disk)))
    });
    Ok(finished.collect())
}

fn surroundings(stall: &Stall, window: &Range<i64>) -> Range<i64> {
    let margin_ns = stall.length_ns.saturating_mul(2);
    let start = stall.start_ns.saturating_sub_unsigned(margin_ns).clamp(window.start, window.end);
    start..stall.end_ns.saturating_add_unsigned(margin_ns).clamp(start, window.end)
}

fn label(tape: &Tape, disk: Name) -> String {
    units::disk(disk.as_str(), tape.disk(disk.as_str()).and_then(|disk| disk.alias.as_deref()))
}
