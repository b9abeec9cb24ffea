//! Adds up the readings of counters, and finds the ratios between them.

use std::collections::BTreeMap;

use crate::merge::{Max, Merge, Min, merge_fields};
use crate::tables::counters::Count;
use crate::tape::Name;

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

#[derive(Default)]
pub struct Row {
    pub start_ns: i64,

    pub end_ns: i64,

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
merge_fields!(Sum: value, elapsed_ns, enabled_ns, running_ns, valued_ns);

#[derive(Default)]
pub struct Interval {
    start_ns: Min<i64>,
    end_ns: Max<i64>,
    sums: BTreeMap<Name, Sum>,
}
merge_fields!(Interval: start_ns, end_ns, sums);

impl Interval {
    pub fn add(&mut self, count: &Count) {
        let enabled_ns = count.enabled_ns.into();
        self.start_ns.add(count.time_ns);
        self.end_ns.add(count.end_ns);
        self.sums.entry(count.event).or_default().merge(Sum {
            value: count.value.unwrap_or(0).into(),
            elapsed_ns: count.end_ns.abs_diff(count.time_ns).into(),
            enabled_ns,
            running_ns: count.running_ns.into(),
            valued_ns: if count.value.is_some() { enabled_ns } else { 0 },
        });
    }

    pub fn events(&self) -> impl Iterator<Item = Name> {
        self.sums.keys().copied()
    }

    pub fn row(&self, event: Name) -> Row {
        let (start_ns, end_ns) = (self.start_ns.0.unwrap_or(0), self.end_ns.0.unwrap_or(0));
        let blank = Row { start_ns, end_ns, event, ..Row::default() };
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
        let mut interval = Interval::default();
        for &(event, value, share) in readings {
            let (event, running_ns) = (Name::new(event), (share * 1e9) as u64);
            interval.add(&Count {
                time_ns: 0,
                end_ns: 1_000_000_000,
                event,
                value,
                enabled_ns: 1_000_000_000,
                running_ns,
            });
        }
        interval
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
