//! Sums one object's counters over some steps, and derives rates, means and ratios.

use std::cell::Cell;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::reading::{CounterKey, Step, Values};
use crate::tape::{Name, Tape};

/// A process's start is known only to a clock tick.
const TICK_NS: i64 = 10_000_000;
/// diskstats prints its times in 32 bits.
const WRAP: i64 = 1 << 32;

/// The sizes of the recorded kernel's units.
#[derive(Clone, Copy)]
pub struct Scale {
    pub page_bytes: Option<f64>,
}

impl Scale {
    pub fn from_tape(tape: &Tape) -> Self {
        let page_bytes = tape.setting(iotape_format::tables::SYSTEM.name, "page_bytes");
        Self { page_bytes: page_bytes.and_then(|it| it.parse::<u32>().ok()).map(f64::from) }
    }
}

/// The file does not say whether a counter only grows or is a level, so both are kept.
#[derive(Default)]
struct Tally {
    growth: f64,
    /// The time in which `growth` was observed.
    growth_ns: f64,
    went_back: bool,
    readings: f64,
    sum: f64,
    least: Option<f64>,
    most: f64,
    last: f64,
}

pub struct Sums {
    pub span: Range<i64>,
    scale: Scale,
    tallies: FxHashMap<(Name, Name), Tally>,
    /// Whether a counter whose growth was asked for was reset.
    pub met_reset: Cell<bool>,
}

impl Sums {
    pub fn new(step: &Step, scale: Scale) -> Self {
        let (tallies, met_reset) = Default::default();
        Self { span: step.span.clone(), scale, tallies, met_reset }
    }

    pub fn add(&mut self, step: &Step, subject: &CounterKey, after: &Values) {
        self.span.end = step.span.end;
        let file = subject.file.as_str();
        let before = step.before.values.get(subject).map_or(&[][..], Vec::as_slice);
        let born_ns = subject.object.process.map(|id| id.started_ns.saturating_add(TICK_NS));
        let is_new = before.is_empty() && born_ns.is_some_and(|ns| ns >= step.span.start);
        let changes = after.iter().enumerate().map(|(place, &(name, value))| {
            let in_place = before.get(place).filter(|(other, _)| *other == name);
            let earlier = in_place.or_else(|| before.iter().find(|(other, _)| *other == name));
            let earlier = earlier.and_then(|(_, value)| *value).or(is_new.then_some(0));
            (name, value, earlier.zip(value).map(|(old, new)| change(subject, name, old, new)))
        });
        // When a device is replaced, all its counters restart, even those that seem to have grown.
        let is_replaced = matches!(file, "diskstats" | "net/dev")
            && (changes.clone())
                .any(|(name, _, it)| it.is_some_and(|it| it < 0) && name.as_str() != "in_flight");
        for (name, value, change) in changes {
            let tally = self.tallies.entry((subject.file, name)).or_default();
            match change {
                Some(growth @ 0..) if !is_replaced => {
                    tally.growth += growth as f64;
                    tally.growth_ns += step.length_ns() as f64;
                }
                Some(_) => tally.went_back = true,
                None => {}
            }
            tally.last = value.map_or(f64::INFINITY, |value| value as f64);
            tally.least = Some(tally.least.map_or(tally.last, |least| least.min(tally.last)));
            tally.most = tally.most.max(tally.last);
            tally.sum += tally.last;
            tally.readings += 1.0;
        }
    }

    fn tally(&self, file: &str, counter: &str) -> Option<&Tally> {
        self.tallies.get(&(Name::new(file), Name::new(counter)))
    }

    pub fn growth(&self, file: &str, counter: &str) -> Option<f64> {
        let tally = self.tally(file, counter)?;
        self.met_reset.set(self.met_reset.get() || tally.went_back);
        (tally.growth_ns > 0.0).then_some(tally.growth)
    }

    /// The counter's growth per second.
    pub fn rate(&self, file: &str, counter: &str) -> Option<f64> {
        Some(self.growth(file, counter)? * 1e9 / self.tally(file, counter)?.growth_ns)
    }

    /// One counter's growth per unit of another's. `None` unless the other grew.
    pub fn ratio(&self, file: &str, counter: &str, for_each: &str) -> Option<f64> {
        Some(self.growth(file, counter)? / self.growth(file, for_each).filter(|it| *it > 0.0)?)
    }

    pub fn mean(&self, file: &str, counter: &str) -> Option<f64> {
        self.tally(file, counter).map(|tally| tally.sum / tally.readings)
    }

    pub fn most(&self, file: &str, counter: &str) -> Option<f64> {
        self.tally(file, counter).map(|tally| tally.most)
    }

    /// Infinite for a limit that was never set. One that was lifted meanwhile still explains its time.
    pub fn least(&self, file: &str, counter: &str) -> Option<f64> {
        self.tally(file, counter)?.least
    }

    pub fn last(&self, file: &str, counter: &str) -> Option<f64> {
        self.tally(file, counter).map(|tally| tally.last)
    }

    pub fn in_bytes(&self, pages: Option<f64>) -> Option<f64> {
        Some(pages? * self.scale.page_bytes?)
    }
}

/// The counter's change, allowing for wraparound. Negative if the counter was reset.
fn change(subject: &CounterKey, counter: Name, old: i64, new: i64) -> i64 {
    let change = new - old;
    match subject.file.as_str() {
        _ if change >= 0 => change,
        // The kernel moves time between idle and iowait after the fact.
        "stat" if subject.object.device.is_some() => 0,
        "diskstats"
            if counter.as_str().ends_with("_ms") && (1 - WRAP..-WRAP / 2).contains(&change) =>
        {
            change + WRAP
        }
        _ => change,
    }
}
