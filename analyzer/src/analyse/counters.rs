//! `iotape counters`: totals of the counters, and the ratios between them.

use std::collections::BTreeMap;
use std::mem;

use anyhow::Result;
use iotape_format::tables::COUNTERS;
use serde::Serialize;

use super::Answer;
use crate::load::counts::Count;
use crate::load::{Filters, Name, Tape, ThreadRow, ThreadScan};
use crate::units;

/// An event, what it is divided by, and the name of the result.
const RATIOS: &[(&str, &str, &str)] = &[
    ("cycles", "task-clock", "GHz"),
    ("instructions", "cycles", "instructions per cycle"),
    ("cache-misses", "cache-references", "of cache references"),
    ("branch-misses", "branches", "of branches"),
    ("stalled-cycles-frontend", "cycles", "of cycles"),
    ("stalled-cycles-backend", "cycles", "of cycles"),
    ("L1-dcache-load-misses", "L1-dcache-loads", "of L1 loads"),
    ("LLC-load-misses", "LLC-loads", "of LLC loads"),
    ("dTLB-load-misses", "dTLB-loads", "of dTLB loads"),
];

#[derive(Serialize)]
pub struct Counters {
    pub interval_ns: Option<u64>,
    pub rows: Vec<Row>,
}

#[derive(Default, Serialize)]
pub struct Row {
    pub start_ns: i64,
    pub start: Option<String>,
    pub end_ns: i64,
    pub end: Option<String>,
    pub event: Name,
    /// `counted`, `scaled`, `not-counted` or `unavailable`. The last two have no figures.
    pub state: &'static str,
    /// The count, which for a clock is in nanoseconds.
    pub value: Option<u64>,
    /// The value per second of elapsed time, however many CPUs were busy.
    pub per_s: Option<f64>,
    /// The share of its enabled time in which the counter was running.
    pub running: Option<f64>,
    pub ratio: Option<f64>,
    pub ratio_name: Option<&'static str>,
}

/// One event's readings in one interval.
#[derive(Clone, Copy, Default)]
struct Sum {
    value: u128,
    elapsed_ns: u128,
    enabled_ns: u128,
    running_ns: u128,
    /// The part of `enabled_ns` in readings that have a value.
    valued_ns: u128,
}

struct Interval {
    start_ns: i64,
    end_ns: i64,
    sums: BTreeMap<Name, Sum>,
}

pub fn analyse(tape: &Tape, filters: &Filters, interval: Option<u64>) -> Result<Answer<Counters>> {
    let mut counts = ThreadScan::<Count>::new(tape, filters)?;
    // A reading lasts until its `end_ns`, which the shared filter ignores, so `--from` is applied
    // here.
    let from_ns = mem::replace(&mut counts.filter.window.start, i64::MIN);
    let start_ns = tape.extent().start;
    let parts = counts.fold(BTreeMap::new, |intervals, row| {
        // A reading is never split: it goes to the interval that holds its middle.
        let offset_ns = row.time_ns.midpoint(row.detail.end_ns).abs_diff(start_ns);
        let number = interval.and_then(|ns| offset_ns.checked_div(ns)).unwrap_or(0);
        if row.detail.end_ns > from_ns {
            Interval::from_row(row).add_to(intervals, number);
        }
    })?;
    let mut intervals = BTreeMap::new();
    parts.into_iter().flatten().for_each(|(number, part)| part.add_to(&mut intervals, number));

    let listed = |name| tape.setting(COUNTERS.name, name).unwrap_or_default().split_terminator(',');
    let (order, unavailable) =
        (Vec::from_iter(listed("events")), Vec::from_iter(listed("unavailable")));
    let mut rows = Vec::new();
    for interval in intervals.values() {
        let mut events = Vec::from_iter(interval.sums.keys().copied());
        events.extend(unavailable.iter().map(|event| Name::new(event)));
        events.sort_by_key(|event| order.iter().position(|listed| *listed == event.as_str()));
        rows.extend(events.into_iter().map(|event| interval.row(event)));
    }
    let mut notes = counts.notes.clone();
    if rows.is_empty() {
        notes.push("The recording has no reading in this time.".into());
    }
    if rows.iter().any(|row| row.state == "scaled") {
        notes.push(
            "Some counters shared the hardware, so their values are estimates, scaled up from the \
             time in which they ran. Record fewer with --counters."
                .into(),
        );
    }
    let view = Counters { interval_ns: interval, rows };
    Ok(Answer { recording: counts.completeness(false)?, view, notes })
}

impl Interval {
    fn from_row(ThreadRow { time_ns, detail: count, .. }: &ThreadRow<Count>) -> Self {
        let enabled_ns = count.enabled_ns.into();
        let sum = Sum {
            value: count.value.unwrap_or(0).into(),
            elapsed_ns: count.end_ns.abs_diff(*time_ns).into(),
            enabled_ns,
            running_ns: count.running_ns.into(),
            valued_ns: if count.value.is_some() { enabled_ns } else { 0 },
        };
        Self { start_ns: *time_ns, end_ns: count.end_ns, sums: [(count.event, sum)].into() }
    }

    fn add_to(self, intervals: &mut BTreeMap<u64, Self>, number: u64) {
        let Self { start_ns, end_ns, sums } = self;
        let all = intervals.entry(number).or_insert(Self { start_ns, end_ns, sums: [].into() });
        (all.start_ns, all.end_ns) = (all.start_ns.min(start_ns), all.end_ns.max(end_ns));
        for (event, part) in sums {
            let sum = all.sums.entry(event).or_default();
            sum.value += part.value;
            sum.elapsed_ns += part.elapsed_ns;
            sum.enabled_ns += part.enabled_ns;
            sum.running_ns += part.running_ns;
            sum.valued_ns += part.valued_ns;
        }
    }

    fn row(&self, event: Name) -> Row {
        let (start_ns, end_ns) = (self.start_ns, self.end_ns);
        let (start, end) = (units::rfc3339(start_ns), units::rfc3339(end_ns));
        let blank = Row { start_ns, start, end_ns, end, event, ..Row::default() };
        let Some(sum) = self.sums.get(&event) else { return Row { state: "unavailable", ..blank } };
        let Some(value) = sum.value() else { return Row { state: "not-counted", ..blank } };
        let (ratio, ratio_name) = self.ratio(event, value, sum).unzip();
        Row {
            state: if sum.running_ns < sum.enabled_ns { "scaled" } else { "counted" },
            value: Some(value.round() as u64),
            per_s: divide(value * 1e9, sum.elapsed_ns as f64),
            running: divide(sum.running_ns as f64, sum.enabled_ns as f64),
            ratio,
            ratio_name,
            ..blank
        }
    }

    fn ratio(&self, event: Name, value: f64, sum: &Sum) -> Option<(f64, &'static str)> {
        if event.as_str().ends_with("-clock") {
            return Some((divide(value, sum.elapsed_ns as f64)?, "CPUs"));
        }
        let (_, base, name) = RATIOS.iter().find(|(of, ..)| *of == event.as_str())?;
        Some((divide(value, self.sums.get(&Name::new(base))?.value()?)?, name))
    }
}

impl Sum {
    /// Readings without a value are taken to be like the others.
    fn value(&self) -> Option<f64> {
        match self.valued_ns == self.enabled_ns {
            true => Some(self.value as f64),
            false => divide(self.value as f64 * self.enabled_ns as f64, self.valued_ns as f64),
        }
    }
}

fn divide(part: f64, whole: f64) -> Option<f64> {
    (whole > 0.0).then(|| part / whole)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Synthetic readings of a second each, as `(event, value, share of the second that it ran)`.
    fn interval(readings: &[(&str, Option<u64>, f64)]) -> Interval {
        let readings = readings.iter().map(|&(event, value, share)| {
            let (event, running_ns) = (Name::new(event), (share * 1e9) as u64);
            let detail = Count {
                event,
                end_ns: 1_000_000_000,
                value,
                enabled_ns: 1_000_000_000,
                running_ns,
            };
            ThreadRow { detail, ..ThreadRow::default() }
        });
        let mut intervals = BTreeMap::new();
        readings.for_each(|reading| Interval::from_row(&reading).add_to(&mut intervals, 0));
        intervals.remove(&0).unwrap()
    }

    #[test]
    fn ratios_come_from_scaled_values() {
        let interval = interval(&[
            ("task-clock", Some(500_000_000), 1.0),
            ("cycles", Some(1_500_000_000), 0.5),
            ("instructions", Some(3_000_000_000), 0.25),
            ("branches", Some(400), 1.0),
            ("branch-misses", Some(10), 1.0),
            ("cache-references", None, 0.0),
            ("cache-misses", Some(10), 1.0),
        ]);
        let found = |event| {
            let row = interval.row(Name::new(event));
            (row.state, row.ratio)
        };
        assert_eq!(found("task-clock"), ("counted", Some(0.5)));
        assert_eq!(found("cycles"), ("scaled", Some(3.0)));
        assert_eq!(found("instructions"), ("scaled", Some(2.0)));
        assert_eq!(found("branch-misses"), ("counted", Some(0.025)));
        assert_eq!(found("cache-references"), ("not-counted", None));
        assert_eq!(found("cache-misses"), ("counted", None));
        assert_eq!(found("LLC-loads"), ("unavailable", None));
    }

    #[test]
    fn a_reading_that_never_ran_is_not_taken_for_0() {
        let row =
            interval(&[("cycles", Some(100), 0.5), ("cycles", None, 0.0)]).row(Name::new("cycles"));
        assert_eq!((row.state, row.value, row.running), ("scaled", Some(200), Some(0.25)));
    }
}
