//! Counts a series' events, and the time that they took in each slice of the run.

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::caveat::Caveat;
use crate::gate::model::Untimed;
use crate::gate::statistics::{BATCHES, Slicing, TimeBatches, TotalWithVariance};
use crate::merge::{Max, Merge, merge_fields};
use crate::query::{Fold, Key, KeyValue, Measure, Scan, Table};
use crate::spans;
use crate::tape::{Field, row};

#[derive(Clone, Default)]
pub struct Counts {
    /// All events, timed or not. A sampled row counts by its weight.
    pub all: u64,
    pub untimed: Untimed,
    /// A lower bound on the total time of the untimed events, weighted like `all`.
    pub untimed_ns: u64,
    /// The most events that one row stands for.
    pub weight: Max<u64>,
    /// The number of timed rows that began in each slice, and their weighted time.
    slices: FxHashMap<u64, (u64, u64)>,
}
merge_fields!(Counts: all, untimed, untimed_ns, weight, slices);

impl Counts {
    /// `None` if every event was recorded.
    pub fn sampling(&self) -> Option<Caveat> {
        self.weight.0.filter(|weight| *weight > 1).map(Caveat::Sampled)
    }

    pub fn batches(&self) -> TimeBatches {
        let rows =
            BTreeMap::from_iter(self.slices.iter().map(|(slice, (rows, _))| (*slice, *rows)));
        TimeBatches::from_counts(rows.iter().map(|(slice, rows)| (*slice, *rows)))
    }

    /// The sum of the durations. Its variance comes from batches of equal length, which run from
    /// the first event to the last.
    pub fn time(&self, recorded_ns: u64) -> TotalWithVariance {
        let mut sums = [0u64; BATCHES];
        if let Some((first, last)) = self.slices.keys().min().zip(self.slices.keys().max()) {
            for (slice, (_, ns)) in &self.slices {
                sums[((slice - first) * BATCHES as u64 / (last - first + 1)) as usize].merge(*ns);
            }
        }
        TotalWithVariance::from_batches(sums, recorded_ns)
    }
}

pub struct Counting {
    /// The part of the recording that the filters leave.
    pub window: Range<i64>,
    pub slicing: Slicing,
}

row! {
    struct Event {
        time_ns: i64,
        weight: u64,
    }
}

impl Counting {
    pub fn new(scan: &Scan) -> Self {
        let window = scan.tape.clamp(&scan.filter.window);
        Self { slicing: Slicing::new(&window), window }
    }

    /// Counts by what `regroup` makes of the keys' values. A row is timed if it has any measure.
    pub fn fold<'a>(
        &'a self,
        scan: &Scan<'a>,
        keys: &'a [Key],
        regroup: impl Fn(&[KeyValue]) -> Option<Vec<KeyValue>> + Sync + 'a,
    ) -> Fold<'a, FxHashMap<Vec<KeyValue>, Counts>> {
        let Table { measures, length, gate, .. } = scan.table;
        let escapes = gate.and_then(|gate| gate.escapes).map(|escapes| escapes());
        let mut columns = Vec::from_iter(keys.iter().map(|key| key.column).chain(Event::columns()));
        columns.extend(
            Measure::columns_of(measures).chain(escapes.iter().flat_map(|it| it.columns.clone())),
        );
        scan.fold(columns, move |all: &mut FxHashMap<_, Counts>, rows| {
            let (read, length_ns) = (rows.reader::<Event>(), length.reader(rows));
            let measured = Measure::of_batch(measures, rows);
            let escaped = escapes.as_ref().map(|it| it.passing(rows)).unwrap_or_default();
            for (values, members) in rows.split(keys).parts() {
                let Some(counts) = regroup(values).map(|it| all.entry(it).or_default()) else {
                    continue;
                };
                for &row in members {
                    let (Event { time_ns, weight }, length_ns) = (read(row), length_ns(row));
                    let span = time_ns..time_ns.saturating_add_unsigned(length_ns.unwrap_or(0));
                    let weight = weight.max(1);
                    let ns = spans::length_ns(&spans::within(&span, &self.window))
                        .saturating_mul(weight);
                    counts.all.merge(weight);
                    counts.weight.add(weight);
                    if measured.iter().any(|values| values[row as usize].is_some()) {
                        counts
                            .slices
                            .entry(self.slicing.slice(time_ns))
                            .or_default()
                            .merge((1, ns));
                    } else {
                        let escaped = escaped.binary_search(&row).is_ok().into();
                        counts.untimed.merge(Untimed {
                            rows: 1,
                            escaped,
                            longest_ns: Max(length_ns),
                        });
                        counts.untimed_ns.merge(ns);
                    }
                }
            }
        })
    }
}
