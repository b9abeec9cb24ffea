//! The timeline's charts besides those of block I/O: the host's pressure, and other sources' rows.

use std::ops::Range;

use anyhow::Result;
use iotape_format::tables::SYSTEM_PERIOD_NS;
use serde_json::{Value, json};

use crate::caveat::Caveats;
use crate::query::{Filters, Grid, Occupancy, Scan, Table};
use crate::spans;
use crate::tape::{Field, Rows, Tape};
use crate::views::system;

const MAX_STEPS: u64 = 2_000;

/// Each pressure figure's key in `iotape system`, and its name.
const PRESSURES: [(&str, &str); 4] = [
    ("io_some_percent", "I/O, some"),
    ("io_full_percent", "I/O, full"),
    ("cpu_some_percent", "CPU, some"),
    ("memory_some_percent", "memory, some"),
];

pub struct Track {
    pub id: &'static str,
    title: &'static str,
    /// Each line's name.
    names: Vec<&'static str>,
    is_percent: bool,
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
    /// How many of a table's rows were in progress at once, on average.
    pub fn in_progress(
        (table, title): (&'static Table, &'static str),
        tape: &Tape,
        filters: &Filters,
    ) -> Result<Self> {
        let scan = Scan::new(table, tape, &filters.for_table(table))?;
        let coverage = scan.coverage()?;
        let (grid, observed) = (Grid::round(&coverage.window, MAX_STEPS), coverage.observed(None));
        let columns = table.length.columns().iter().copied().chain(["time_ns"]);
        let add = |all: &mut Occupancy, rows: Rows| {
            let (time_ns, length_ns) = (i64::reader(rows, "time_ns"), table.length.reader(rows));
            for &row in rows.selected {
                let end_ns = time_ns(row).saturating_add_unsigned(length_ns(row).unwrap_or(0));
                all.add(&grid, time_ns(row)..end_ns);
            }
        };
        let steps = scan.fold(columns, add).finish()?.into_ns(&grid).enumerate().map(|(at, ns)| {
            let span = grid.span_of(at);
            let mean = crate::units::ratio(ns, spans::length_ns(&span));
            Step { values: Vec::from_iter(observed.gaps(&span).is_empty().then_some(mean)), span }
        });
        let (steps, notes) = (steps.collect(), Caveats::default());
        Ok(Self {
            id: table.name,
            title,
            names: vec![table.title],
            is_percent: false,
            steps,
            notes,
        })
    }

    pub fn pressure(tape: &Tape, filters: &Filters, window: Range<i64>) -> Result<Self> {
        let period_ns = SYSTEM_PERIOD_NS.unsigned_abs();
        let interval_ns = Grid::round(&window, MAX_STEPS).width_ns.max(period_ns);
        let filters = filters.only_window();
        let answer = system::analyse(tape, &filters, &system::Options::pressure(interval_ns))?;
        let (mut steps, mut reached_ns) = (Vec::new(), window.start);
        let gap = |span: Range<i64>| {
            let is_long = span.end.saturating_sub(span.start) > SYSTEM_PERIOD_NS / 2;
            is_long.then_some(Step { span, values: Vec::new() })
        };
        for shown in &answer.view.sections {
            let metrics = shown.section.metrics;
            let places = PRESSURES.map(|(key, _)| metrics.iter().position(|it| it.key == key));
            for row in shown.rows.iter().take(2 * MAX_STEPS as usize) {
                let percents = places.map(|place| row.values[place?]);
                steps.extend(gap(reached_ns..row.span.start));
                steps.push(Step { span: row.span.clone(), values: percents.into() });
                reached_ns = row.span.end;
            }
        }
        if !steps.is_empty() {
            steps.extend(gap(reached_ns..window.end));
        }
        Ok(Self {
            id: "pressure",
            title: "Host pressure: share of time in which tasks waited",
            names: PRESSURES.map(|(_, name)| name).into(),
            is_percent: true,
            steps,
            notes: answer.notes,
        })
    }

    /// What the script draws.
    pub fn script_data(&self, origin_ns: i64) -> Value {
        let step = |Step { span, values }: &Step| {
            let times = [span.start, span.end].map(|ns| Value::from(ns.saturating_sub(origin_ns)));
            let rounded = |value: &Option<f64>| value.map(|it| (it * 1e3).round() / 1e3).into();
            Value::from_iter(times.into_iter().chain(values.iter().map(rounded)))
        };
        let (Self { id, title, names, is_percent, .. }, steps) =
            (self, Value::from_iter(self.steps.iter().map(step)));
        json!({ "id": id, "title": title, "names": names, "isPercent": is_percent, "steps": steps })
    }
}
