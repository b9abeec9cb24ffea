//! Cuts the time window into equal intervals.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::{Result, ensure};
use rustc_hash::FxHashMap;
use serde::{Serialize, Serializer};

use super::{Key, Label};
use crate::load::{Coverage, Name, Observed};
use crate::units;

/// The most intervals allowed, since each costs memory for each group.
const MAX_INTERVALS: u64 = 100_000;

/// How many intervals a terminal can show side by side.
pub const PER_LINE: usize = 80;

/// Equal intervals over a time window. Serializes as their width.
pub struct Intervals {
    window: Range<i64>,
    /// The coverage of each recording, by host.
    coverages: BTreeMap<Name, Vec<Coverage>>,
    pub width_ns: u64,
    count: u64,
    observed: RefCell<FxHashMap<(Name, Option<Name>), Observed>>,
}

#[derive(Default, Serialize)]
pub struct Interval {
    #[serde(skip)]
    pub number: u64,
    pub start_ns: i64,
    pub start: Option<String>,
    pub end_ns: i64,
    pub end: Option<String>,
    /// Rows are missing from the interval.
    pub gap: bool,
}

impl Intervals {
    /// With no width given, takes the narrowest round width at which the intervals fit on a line.
    /// Several recordings, each given with its host, share one axis of clock time.
    pub fn new(recordings: Vec<(Name, Coverage)>, width_ns: Option<u64>) -> Result<Self> {
        let window = Coverage::span(recordings.iter().map(|(_, coverage)| coverage));
        let mut coverages = BTreeMap::<_, Vec<_>>::new();
        for (host, coverage) in recordings {
            coverages.entry(host).or_default().push(coverage);
        }
        let length = window.end.abs_diff(window.start);
        let width_ns = width_ns.unwrap_or_else(|| round_up(length.div_ceil(PER_LINE as u64)));
        let count = length.div_ceil(width_ns).max(1);
        ensure!(
            count <= MAX_INTERVALS,
            "that makes {} intervals: choose an --interval of {} or more, or narrow the time with \
             --from and --to",
            units::count(count),
            units::duration(round_up(length.div_ceil(MAX_INTERVALS)))
        );
        Ok(Self { window, coverages, width_ns, count, observed: RefCell::default() })
    }

    pub fn key(&self) -> Key {
        let start_ns = self.window.start;
        Key::Interval { start_ns, width_ns: self.width_ns, last: self.count - 1 }
    }

    /// Interval `number`, with gaps as seen on the label's host and disk, or on all if it names
    /// none.
    pub fn nth(&self, number: u64, label: &Label) -> Interval {
        let window = &self.window;
        let [start_ns, end_ns] = [number, number + 1].map(|edge| {
            window.start.saturating_add_unsigned(edge.saturating_mul(self.width_ns)).min(window.end)
        });
        let mut observed = self.observed.borrow_mut();
        let (host, disk) = (label.host(), label.disk());
        let mut hosts =
            self.coverages.iter().filter(|(name, _)| host.is_none_or(|it| it == **name));
        let gap = hosts.any(|(host, coverages)| {
            let all = || Coverage::observed_by(coverages, disk);
            !observed.entry((*host, disk)).or_insert_with(all).gaps(&(start_ns..end_ns)).is_empty()
        });
        let [start, end] = [start_ns, end_ns].map(units::rfc3339);
        Interval { number, start_ns, start, end_ns, end, gap }
    }

    pub fn hosts(&self) -> impl Iterator<Item = Name> {
        self.coverages.keys().copied()
    }

    pub fn all(&self, label: &Label) -> impl Iterator<Item = Interval> {
        (0..self.count).map(move |number| self.nth(number, label))
    }
}

impl Serialize for Intervals {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        self.width_ns.serialize(to)
    }
}

/// Rounds up to 1, 2 or 5 times a power of ten.
pub fn round_up(ns: u64) -> u64 {
    let power = 10u64.pow(ns.max(1).ilog10());
    [1, 2, 5].map(|step| step * power).into_iter().find(|round| *round >= ns).unwrap_or(10 * power)
}
