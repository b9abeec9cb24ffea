//! The data behind the HTML pages' charts. Rows are counted into a fixed number of bins, so neither
//! memory nor the result grows with the recording.

mod column;
mod panel_filter;
mod tails;
mod timeline;
mod tracks;
mod usage;

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::Result;
use column::Column;
use iotape_format::MissingField;
use panel_filter::PanelFilter;
use tails::Tail;
use timeline::Plot;
pub use timeline::Timeline;
pub use tracks::script_data;
use usage::Bands;
pub use usage::Usage;

use crate::caveat::{Caveat, Caveats};
use crate::diagnosis::stalls::Stall;
use crate::merge::Bins;
use crate::query::{Aggregate, Fold, Grid, Scan, run_round};
use crate::tables::BLOCK;
use crate::tables::block::Part;
use crate::tape::{Name, Rows};
use crate::units;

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
    pub notes: Caveats,
}

pub struct Panel {
    pub disk: Option<Name>,
    pub label: String,
    pub timeline: Timeline,
    close_ups: Vec<Timeline>,
    tails: Vec<Tail>,
    bands: Option<Bands>,
    /// Whether depth is known in the block layer, and on the device.
    pub has_depths: [bool; 2],
    /// Recording filters dropped rows, so every rate is a lower bound.
    pub is_thinned: bool,
}

impl Charts {
    /// `stalls` come worst first, and `disks` are from [`Usage::fold`]. `also` get a round in the same pass.
    pub fn by_disk(
        scan: &Scan,
        disks: BTreeMap<Name, Usage>,
        stalls: &[Stall],
        also: Vec<&mut dyn Aggregate>,
    ) -> Result<Self> {
        let (disks, mut notes) = (Usage::ranked(disks, stalls), Caveats::default());
        if disks.len() > MAX_DISKS {
            notes.push(format!(
                "These disks have no charts of their own, so choose them with --disk: {}.",
                units::list(disks[MAX_DISKS..].iter().map(|(disk, _)| disk), 10)
            ));
        }
        let all = (disks.len() != 1).then_some(None);
        let filters = all.into_iter().chain(disks.iter().take(MAX_DISKS).map(Some));
        let filters = filters.map(|disk| PanelFilter::new(scan, disk, &mut notes));
        let filters = filters.collect::<Result<Vec<_>>>()?;
        Self::read(scan, &filters, Part::fullest([scan.tape]), stalls, notes, also)
    }

    /// One panel, of all disks.
    pub fn overall(scan: &Scan, part: Part) -> Result<Self> {
        let mut notes = Caveats::default();
        let filter = PanelFilter::new(scan, None, &mut notes)?;
        Self::read(scan, &[filter], part, &[], notes, Vec::new())
    }

    fn read(
        scan: &Scan,
        filters: &[PanelFilter],
        part: Part,
        stalls: &[Stall],
        mut notes: Caveats,
        also: Vec<&mut dyn Aggregate>,
    ) -> Result<Self> {
        let (tape, coverage) = (scan.tape, scan.coverage()?);
        let grid = Grid::round(&coverage.window, COLUMNS);
        let together = if scan.filter.disks.is_empty() { "All disks" } else { "Chosen disks" };
        let add = |all: &mut Bins<Plot>, rows: Rows| {
            for (number, filter) in filters.iter().enumerate() {
                all.at(number).add(rows, filter, part, &grid, false);
            }
        };
        let mut plots = scan.fold(columns(filters), add);
        let wanted = wanted_close_ups(&coverage.window, filters, stalls);
        let mut close_ups = close_ups(scan, filters, &wanted);
        let own: [&mut dyn Aggregate; _] = [&mut plots, &mut close_ups];
        run_round(also.into_iter().map(|it| it as &mut dyn Aggregate).chain(own))?;
        let all = plots.finish()?.into_first(filters.len());
        let panel = |(filter, plot): (&PanelFilter, Plot)| {
            let disk = filter.disk;
            let has_depth = !tape.was_filtered() && tape.has_times(disk.unwrap_or_default());
            Panel {
                disk,
                label: disk.map_or_else(|| together.into(), |disk| tape.disk_label(disk)),
                tails: plot.tails.iter().map(|(op, times)| tails::tail(*op, times)).collect(),
                timeline: plot.finish(grid, &coverage.observed(disk)),
                close_ups: Vec::new(),
                bands: filter.bands,
                has_depths: [
                    has_depth && part == Part::Total && !tape.lacks(MissingField::QueueTime),
                    has_depth,
                ],
                is_thinned: tape.was_filtered(),
            }
        };
        let mut panels = Vec::from_iter(filters.iter().zip(all).map(panel));
        for (&(index, grid), plot) in
            wanted.iter().zip(close_ups.finish()?.into_first(wanted.len()))
        {
            panels[index]
                .close_ups
                .push(plot.finish(grid, &coverage.observed(filters[index].disk)));
        }
        let (rows, why) = (panels[0].timeline.earlier.ios, "that began before their start".into());
        notes.push_if(
            rows > 0,
            Caveat::LeftOut { figures: "The heat maps", rows, noun: BLOCK.noun, why },
        );
        notes.push_if(
            tape.was_filtered(),
            Caveat::Filtered("depth is unknown, and an empty stretch need not have been idle"),
        );
        Ok(Self { panels, part, notes })
    }
}

impl Panel {
    pub fn has_sectors(&self) -> bool {
        self.bands.is_some()
    }
}

fn columns(filters: &[PanelFilter]) -> Vec<&'static str> {
    filters.iter().flat_map(PanelFilter::columns).chain(TABLE_COLUMNS).collect()
}

/// The grids of finer timelines around the worst stalls, each with the index of its panel.
fn wanted_close_ups(
    window: &Range<i64>,
    filters: &[PanelFilter],
    stalls: &[Stall],
) -> Vec<(usize, Grid)> {
    let mut wanted = Vec::new();
    for stall in stalls.iter().take(CLOSE_UPS) {
        let grid = Grid::round(&surroundings(stall, window), CLOSE_UP_COLUMNS);
        let shows =
            |index: &usize| filters[*index].disk.is_none_or(|disk| Some(disk) == stall.disk);
        wanted.extend((0..filters.len()).filter(shows).map(|index| (index, grid)));
    }
    wanted
}

fn close_ups<'a>(
    scan: &Scan<'a>,
    filters: &'a [PanelFilter],
    wanted: &'a [(usize, Grid)],
) -> Fold<'a, Bins<Plot>> {
    let spans = Vec::from_iter(wanted.iter().map(|(_, grid)| grid.span()));
    let part = Part::fullest([scan.tape]);
    scan.around(&spans).fold(columns(filters), move |all: &mut Bins<Plot>, rows| {
        let hull = BLOCK.length.hull(rows);
        for (number, (index, grid)) in wanted.iter().enumerate() {
            if hull.start < grid.end_ns && hull.end >= grid.start_ns {
                all.at(number).add(rows, &filters[*index], part, grid, true);
            }
        }
    })
}

fn surroundings(stall: &Stall, window: &Range<i64>) -> Range<i64> {
    let margin_ns = stall.length_ns().saturating_mul(2);
    let start = stall.start_ns.saturating_sub_unsigned(margin_ns).clamp(window.start, window.end);
    start..stall.end_ns.saturating_add_unsigned(margin_ns).clamp(start, window.end)
}
