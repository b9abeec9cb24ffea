//! The host's pressure over time.

use std::ops::Range;

use anyhow::Result;
use iotape_format::tables::SYSTEM_PERIOD_NS;
use serde_json::{Value, json};

use crate::caveat::Caveats;
use crate::query::{Filters, Grid};
use crate::tape::Tape;
use crate::views::system;

const MAX_STEPS: u64 = 2_000;

/// Each pressure figure's key in `iotape system`, and its name.
const PRESSURES: [(&str, &str); 4] = [
    ("io_some_percent", "I/O, some"),
    ("io_full_percent", "I/O, full"),
    ("cpu_some_percent", "CPU, some"),
    ("memory_some_percent", "memory, some"),
];

pub struct Pressure {
    /// In order of time. Empty if the kernel did not report pressure.
    pub steps: Vec<Step>,
    pub notes: Caveats,
}

pub struct Step {
    pub span: Range<i64>,
    /// `None` where readings are missing.
    pub percents: Option<[Option<f64>; PRESSURES.len()]>,
}

impl Pressure {
    pub fn read(tape: &Tape, filters: &Filters, window: Range<i64>) -> Result<Self> {
        let period_ns = SYSTEM_PERIOD_NS.unsigned_abs();
        let interval_ns = Grid::round(&window, MAX_STEPS).width_ns.max(period_ns);
        let filters = filters.only_window();
        let answer = system::analyse(tape, &filters, &system::Options::pressure(interval_ns))?;
        let (mut steps, mut reached_ns) = (Vec::new(), window.start);
        let gap = |span: Range<i64>| {
            let is_long = span.end.saturating_sub(span.start) > SYSTEM_PERIOD_NS / 2;
            is_long.then_some(Step { span, percents: None })
        };
        for shown in &answer.view.sections {
            let metrics = shown.section.metrics;
            let places = PRESSURES.map(|(key, _)| metrics.iter().position(|it| it.key == key));
            for row in shown.rows.iter().take(2 * MAX_STEPS as usize) {
                let percents = places.map(|place| row.values[place?]);
                steps.extend(gap(reached_ns..row.span.start));
                steps.push(Step { span: row.span.clone(), percents: Some(percents) });
                reached_ns = row.span.end;
            }
        }
        if !steps.is_empty() {
            steps.extend(gap(reached_ns..window.end));
        }
        Ok(Self { steps, notes: answer.notes })
    }
}

/// What the script draws. `None` if there are no steps.
pub fn script_data(pressure: &Pressure, origin_ns: i64) -> Option<Value> {
    let step = |Step { span, percents }: &Step| {
        let times = [span.start, span.end].map(|ns| Value::from(ns.saturating_sub(origin_ns)));
        let rounded = |percent: &Option<f64>| percent.map(|it| (it * 100.0).round() / 100.0).into();
        Value::from_iter(times.into_iter().chain(percents.iter().flatten().map(rounded)))
    };
    let steps = Vec::from_iter(pressure.steps.iter().map(step));
    (!steps.is_empty()).then(|| json!({ "names": PRESSURES.map(|(_, name)| name), "steps": steps }))
}
