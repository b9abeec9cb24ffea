//! The timeline's charts besides those of block I/O: the rows of other tables, and the host's readings.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::Result;
use iotape_format::tables::SYSTEM_PERIOD_NS;
use serde_json::{Value, json};

use crate::caveat::Caveats;
use crate::merge::Bins;
use crate::output::html::text::name;
use crate::query::{Filters, Grid, Occupancy, Scan};
use crate::spans::length_ns;
use crate::tables::waits::Sleep;
use crate::tape::{Field, Rows, Tape};
use crate::units::ratio;
use crate::views::system;

const MAX_STEPS: u64 = 1_000;
/// A recording names its own reasons, so there could be any number.
const MAX_SERIES: usize = 16;

/// A chart of percentages from `iotape system`.
pub struct HostChart {
    section: &'static str,
    pub title: &'static str,
    /// Each figure's key, and its name.
    figures: [(&'static str, &'static str); 4],
    is_stacked: bool,
}

pub const HOST_CHARTS: [HostChart; 2] = [
    HostChart {
        section: "cpu",
        title: "Host CPUs: share of their time",
        figures: [
            ("usr_percent", "user"),
            ("sys_percent", "system"),
            ("steal_percent", "steal"),
            ("iowait_percent", "iowait"),
        ],
        is_stacked: true,
    },
    HostChart {
        section: "pressure",
        title: "Host pressure: share of time in which tasks waited",
        figures: [
            ("io_some_percent", "I/O, some"),
            ("io_full_percent", "I/O, full"),
            ("cpu_some_percent", "CPU, some"),
            ("memory_some_percent", "memory, some"),
        ],
        is_stacked: false,
    },
];

#[derive(Default)]
pub struct Track {
    id: String,
    title: String,
    /// Each line's name.
    names: Vec<&'static str>,
    is_of_host: bool,
    is_stacked: bool,
    /// In order of time. Empty if nothing was recorded.
    pub steps: Vec<Step>,
    pub notes: Caveats,
}

pub struct Step {
    span: Range<i64>,
    /// One for each line, or none where rows are missing.
    values: Vec<Option<f64>>,
}

impl Track {
    /// How many of a table's rows were in progress at once or, if they are instants, came in a second.
    pub fn of_rows(scan: &Scan, title: Option<&str>) -> Result<Self> {
        let (table, grid) = (scan.table, grid(scan)?);
        let columns = table.length.columns().iter().copied().chain(["time_ns"]);
        let add = |(hits, stays): &mut (Bins<u64>, Occupancy), rows: Rows| {
            let (time_ns, length_ns) = (i64::reader(rows, "time_ns"), table.length.reader(rows));
            for &row in rows.selected {
                match length_ns(row) {
                    Some(ns) => {
                        stays.add(&grid, time_ns(row)..time_ns(row).saturating_add_unsigned(ns))
                    }
                    None => *hits.at(grid.column_at(time_ns(row))) += 1,
                }
            }
        };
        let (hits, stays) = scan.fold(columns, add).finish()?;
        let (amounts, unit) = match table.length.columns() {
            [] => (
                hits.into_first(grid.columns).map(|it| u128::from(it) * 1_000_000_000).collect(),
                "Each second",
            ),
            _ => (stays.into_ns(&grid).collect(), "In progress, on average"),
        };
        let title = title.map_or_else(|| format!("{unit}: {}", table.title), Into::into);
        Self::of_amounts(scan, title, vec![(table.title, amounts)])
    }

    /// A mean of one thread is a second lost in each second.
    pub fn of_waits(scan: &Scan, title: &str) -> Result<Self> {
        let grid = grid(scan)?;
        let add = |all: &mut BTreeMap<&str, Occupancy>, sleep: &Sleep| {
            let woken_ns = sleep.time_ns.saturating_add_unsigned(sleep.asleep_ns());
            all.entry(sleep.detail.reason.as_str())
                .or_default()
                .add(&grid, sleep.time_ns..woken_ns);
            all.entry("run-queue").or_default().add(&grid, woken_ns..sleep.end_ns());
        };
        let reasons = scan.fold_rows(add).finish()?.into_iter().take(MAX_SERIES);
        let series = reasons.map(|(reason, stays)| (reason, stays.into_ns(&grid).collect()));
        Self::of_amounts(scan, title.into(), series.collect())
    }

    /// Each line has an amount for each column, and shows that for each nanosecond.
    fn of_amounts(
        scan: &Scan,
        title: String,
        lines: Vec<(&'static str, Vec<u128>)>,
    ) -> Result<Self> {
        let (grid, observed) = (grid(scan)?, scan.coverage()?.observed(None));
        let step = |column| {
            let span = grid.span_of(column);
            let is_whole = observed.gaps(&span).is_empty();
            let values = lines.iter().map(|(_, amounts)| ratio(amounts[column], length_ns(&span)));
            Step { values: values.filter(|_| is_whole).collect(), span }
        };
        Ok(Self {
            id: scan.table.name.into(),
            title,
            names: lines.iter().map(|(name, _)| *name).collect(),
            is_stacked: true,
            steps: (0..if lines.is_empty() { 0 } else { grid.columns }).map(step).collect(),
            ..Self::default()
        })
    }

    pub fn of_host(
        chart: &HostChart,
        tape: &Tape,
        filters: &Filters,
        window: &Range<i64>,
    ) -> Result<Self> {
        let interval_ns =
            Grid::round(window, MAX_STEPS).width_ns.max(SYSTEM_PERIOD_NS.unsigned_abs());
        let options = system::Options::series(chart.section, interval_ns);
        let answer = system::analyse(tape, &filters.only_window(), &options)?;
        let (mut steps, mut reached_ns) = (Vec::new(), window.start);
        let gap = |span: Range<i64>| {
            let is_long = span.end.saturating_sub(span.start) > SYSTEM_PERIOD_NS / 2;
            is_long.then_some(Step { span, values: Vec::new() })
        };
        for shown in &answer.view.sections {
            let metrics = shown.section.metrics;
            let places = chart.figures.map(|(key, _)| metrics.iter().position(|it| it.key == key));
            for row in shown.rows.iter().take(2 * MAX_STEPS as usize) {
                let percents = places.map(|place| row.values[place?]);
                steps.extend(gap(reached_ns..row.span.start));
                steps.push(Step { span: row.span.clone(), values: percents.into() });
                reached_ns = row.span.end;
            }
        }
        steps.extend(gap(reached_ns..window.end));
        // A kernel without PSI has no pressure to lack.
        if steps.iter().flat_map(|step| &step.values).all(Option::is_none) {
            steps.clear();
        }
        Ok(Self {
            id: format!("host-{}", chart.section),
            title: chart.title.into(),
            names: chart.figures.map(|(_, name)| name).into(),
            is_of_host: true,
            is_stacked: chart.is_stacked,
            steps,
            notes: answer.notes,
        })
    }

    /// Whether there is time in which /proc was not read.
    pub fn lacks_readings(&self) -> bool {
        self.is_of_host && self.steps.iter().any(|step| step.values.is_empty())
    }

    /// What the script draws.
    pub fn script_data(&self, origin_ns: i64) -> Value {
        let step = |Step { span, values }: &Step| {
            let times = [span.start, span.end].map(|ns| Value::from(ns.saturating_sub(origin_ns)));
            Value::from_iter(
                times.into_iter().chain(values.iter().map(|it| it.map(rounded).into())),
            )
        };
        json!({
            "id": self.id,
            "title": name(&self.title),
            "names": Vec::from_iter(self.names.iter().map(|it| name(it))),
            "isOfHost": self.is_of_host,
            "isStacked": self.is_stacked,
            "steps": Value::from_iter(self.steps.iter().map(step)),
        })
    }
}

/// To three decimals or, for the small means of short waits, three digits.
fn rounded(value: f64) -> f64 {
    let scale = 10f64.powf((2.0 - value.log10().floor()).clamp(3.0, 12.0));
    (value * scale).round() / scale
}

fn grid(scan: &Scan) -> Result<Grid> {
    Ok(Grid::round(&scan.coverage()?.window, MAX_STEPS))
}
