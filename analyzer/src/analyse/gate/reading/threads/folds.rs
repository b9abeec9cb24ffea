//! The passes that count each group's events, and sketch them by time batch.

use std::collections::BTreeMap;

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::{Gated, Group, Reader};
use crate::analyse::gate::model::{Kind, Untimed};
use crate::analyse::gate::statistics::{BATCHES, Sketch, TimeBatches, TotalWithVariance};
use crate::load::ThreadRow;
use crate::units::count;

#[derive(Default)]
pub struct Tally {
    /// All events, timed or not. A sampled row counts by its weight.
    pub all: u64,
    pub untimed: Untimed,
    /// A lower bound on the total time of the unfinished events, weighted like `all`.
    pub unfinished_ns: u64,
    /// The most events that one row stands for.
    pub weight: u64,
    slices: BTreeMap<u64, Slice>,
}

/// The timed rows that began in one slice of time.
#[derive(Clone, Copy, Default)]
struct Slice {
    rows: u64,
    weighed_ns: u64,
}

impl Slice {
    fn add(&mut self, other: Self) {
        self.rows += other.rows;
        self.weighed_ns = self.weighed_ns.saturating_add(other.weighed_ns);
    }
}

impl Tally {
    pub fn merge(&mut self, other: &Self) {
        self.all = self.all.saturating_add(other.all);
        self.untimed.rows += other.untimed.rows;
        self.untimed.escaped += other.untimed.escaped;
        self.untimed.longest_ns = self.untimed.longest_ns.max(other.untimed.longest_ns);
        self.unfinished_ns = self.unfinished_ns.saturating_add(other.unfinished_ns);
        self.weight = self.weight.max(other.weight);
        other.slices.iter().for_each(|(at, slice)| self.slices.entry(*at).or_default().add(*slice));
    }

    /// The sum of the durations. Its variance comes from batches of equal length, which run from
    /// the first event to the last.
    pub fn time(&self, recorded_ns: u64) -> TotalWithVariance {
        let mut sums = [0u64; BATCHES];
        if let Some((first, last)) = self.slices.keys().next().zip(self.slices.keys().next_back()) {
            for (at, slice) in &self.slices {
                let sum = &mut sums[((at - first) * BATCHES as u64 / (last - first + 1)) as usize];
                *sum = sum.saturating_add(slice.weighed_ns);
            }
        }
        TotalWithVariance::from_batches(sums, recorded_ns)
    }

    pub fn sampling_note(&self) -> Option<String> {
        (self.weight > 1).then(|| {
            format!(
                "One futex call in {} was recorded: counts of waits and wait time are scaled up, \
                 and percentiles are of the sample.",
                count(self.weight)
            )
        })
    }
}

impl<D: Gated> Reader<'_, D> {
    pub(super) fn tally<K: Copy + Ord + Send>(
        &self,
        group: impl Fn(&ThreadRow<D>) -> Option<K> + Sync,
    ) -> Result<BTreeMap<K, Tally>> {
        let slicing = self.slicing();
        let all = self.rows.fold(BTreeMap::<K, Tally>::new, |tallies, row| {
            let Some(group) = group(row) else { return };
            let (tally, weight) = (tallies.entry(group).or_default(), row.detail.weight());
            let weighed_ns = row.within_ns(&self.window).saturating_mul(weight);
            tally.all = tally.all.saturating_add(weight);
            tally.weight = tally.weight.max(weight);
            if row.measured_ns().is_some() {
                let slice = tally.slices.entry(slicing.slice(row.time_ns)).or_default();
                slice.add(Slice { rows: 1, weighed_ns });
            } else {
                tally.untimed.rows += 1;
                tally.untimed.escaped += u64::from(row.detail.has_escaped());
                tally.untimed.longest_ns = tally.untimed.longest_ns.max(row.duration_ns);
                tally.unfinished_ns = tally.unfinished_ns.saturating_add(weighed_ns);
            }
        })?;
        let mut merged = BTreeMap::<K, Tally>::new();
        for (group, tally) in all.into_iter().flatten() {
            merged.entry(group).or_default().merge(&tally);
        }
        Ok(merged)
    }

    /// Rows count once each. One recording samples all calls alike, so their percentiles need no
    /// weights, and their noise is that of the rows that were kept.
    pub(super) fn sketch(
        &self,
        group: impl Fn(&ThreadRow<D>) -> Option<Group> + Sync,
        tallies: &BTreeMap<Group, Tally>,
    ) -> Result<BTreeMap<Group, BTreeMap<Kind, Vec<Sketch>>>> {
        let slicing = self.slicing();
        let blocks = FxHashMap::from_iter(tallies.iter().map(|(group, tally)| {
            (
                *group,
                TimeBatches::from_counts(tally.slices.iter().map(|(at, slice)| (*at, slice.rows))),
            )
        }));
        let all = self.rows.fold(FxHashMap::<_, Sketch>::default, |sketches, row| {
            let Some((group, ns)) = group(row).zip(row.measured_ns()) else { return };
            let Some(blocks) = blocks.get(&group) else { return };
            let kind = Kind { size: None, comm: D::kind(row.thread.comm) };
            let block = blocks.holding(slicing.slice(row.time_ns));
            sketches.entry((group, kind)).or_default().add(block, ns);
        })?;
        let mut merged = BTreeMap::<_, BTreeMap<_, _>>::new();
        for ((group, kind), sketch) in all.into_iter().flatten() {
            let parts = merged.entry(group).or_default().entry(kind);
            parts.or_insert_with(|| vec![Sketch::default()])[0].merge(sketch);
        }
        Ok(merged)
    }
}
