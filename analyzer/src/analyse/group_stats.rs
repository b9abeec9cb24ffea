//! Groups the rows of a table that follows threads, with exact percentiles of their durations.

use std::hash::Hash;

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::Distribution;
use super::grouping::ROOM;
use super::percentile::{Histogram, QuantileAccumulator, Search};
use crate::load::{RowState, ThreadRow, ThreadScan, ThreadTable};

/// Whatever else a view counts for each group.
pub trait Counter<D>: Default + Send {
    fn add(&mut self, row: &ThreadRow<D>);
    fn merge(&mut self, other: Self);
}

impl<D> Counter<D> for () {
    fn add(&mut self, _: &ThreadRow<D>) {}
    fn merge(&mut self, (): Self) {}
}

pub struct GroupStats<K, C> {
    pub key: K,
    /// The durations of the rows that were observed from start to finish.
    pub distribution: Distribution,
    pub histogram: Histogram,
    /// The sum of the distribution.
    pub total_ns: u64,
    pub unfinished: u64,
    pub counter: C,
}

#[derive(Default)]
struct Counted<C> {
    accumulator: QuantileAccumulator,
    total_ns: u64,
    unfinished: u64,
    counter: C,
}

/// The groups in order of key. Rows without a key are left out.
pub fn by<D: ThreadTable, K: Copy + Ord + Hash + Send + Sync, C: Counter<D>>(
    rows: &ThreadScan<D>,
    key: impl Fn(&ThreadRow<D>) -> Option<K> + Sync,
) -> Result<Vec<GroupStats<K, C>>> {
    let (mut all_stats, mut accumulators) = (Vec::new(), Vec::new());
    for (key, Counted { accumulator, total_ns, unfinished, counter }) in count(rows, &key)? {
        let (distribution, histogram) = (Distribution::default(), accumulator.histogram());
        all_stats.push(GroupStats { key, distribution, histogram, total_ns, unfinished, counter });
        accumulators.push(accumulator);
    }
    let numbers = FxHashMap::from_iter(all_stats.iter().map(|stats| stats.key).zip(0..));
    let mut search = Search::new(accumulators);
    while !search.is_settled() {
        let buckets = || search.buckets(ROOM / rayon::current_num_threads() as u64);
        let all = rows.fold(buckets, |buckets, row| {
            if let Some((ns, number)) =
                row.measured_ns().zip(key(row).and_then(|key| numbers.get(&key)))
            {
                buckets.add(*number, ns);
            }
        })?;
        let merged = all.into_iter().reduce(|mut merged, buckets| {
            merged.merge(buckets);
            merged
        });
        search.narrow(merged.expect("there is at least one thread"))?;
    }
    all_stats
        .iter_mut()
        .zip(search.distributions())
        .for_each(|(it, exact)| it.distribution = exact);
    Ok(all_stats)
}

fn count<D: ThreadTable, K: Copy + Ord + Hash + Send, C: Counter<D>>(
    rows: &ThreadScan<D>,
    key: &(impl Fn(&ThreadRow<D>) -> Option<K> + Sync),
) -> Result<Vec<(K, Counted<C>)>> {
    let all = rows.fold(FxHashMap::<K, Counted<C>>::default, |groups, row| {
        let Some(key) = key(row) else { return };
        let group = groups.entry(key).or_default();
        if let Some(ns) = row.measured_ns() {
            group.accumulator.add(ns);
            group.total_ns = group.total_ns.saturating_add(ns);
        }
        group.unfinished += u64::from(row.progress == RowState::Unfinished);
        group.counter.add(row);
    })?;
    let mut merged = std::collections::BTreeMap::<K, Counted<C>>::new();
    for (key, theirs) in all.into_iter().flatten() {
        let ours = merged.entry(key).or_default();
        ours.accumulator.merge(theirs.accumulator);
        ours.total_ns = ours.total_ns.saturating_add(theirs.total_ns);
        ours.unfinished += theirs.unfinished;
        ours.counter.merge(theirs.counter);
    }
    Ok(merged.into_iter().collect())
}
