//! Hands rows over in order of time, though they are stored roughly in order of completion.
//!
//! Row groups are read in order of their earliest row. Whatever lies before the earliest row of
//! every unread group is then final, so only a few groups are held at once. The next groups are read
//! and sorted while the final rows are handed over.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};

use anyhow::Result;
use indicatif::ProgressBar;
use iotape_format::read::{Damage, RowGroup};
use rayon::prelude::*;

use super::Scan;
use crate::tape::{Damaged, Rows, progress};

/// Each is held whole, so memory must not grow with the number of cores.
const MAX_READ_AT_ONCE: usize = 4;

/// One request that hung brings its row group up long before the rest of it is due. If more than
/// this many others come first, the rest is dropped and read again later.
const LOOKAHEAD: usize = 4;

pub trait Timed: Copy + Send {
    /// Its time, which is never before its row's `time_ns`, and a number that breaks ties.
    fn place(&self) -> (i64, u64);
}

/// A row group that is still to be read.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Unread {
    earliest_ns: i64,
    group: usize,
    /// Anything before this has been handed over already.
    resume_ns: i64,
}

/// The sorted items of one row group.
struct Run<T> {
    group: usize,
    items: Vec<T>,
    /// How many have been handed over.
    done: usize,
}

pub struct Ordered<'a> {
    columns: Vec<&'static str>,
    groups: Vec<RowGroup<'a>>,
    /// For each group, the scan that it is of.
    owners: Vec<&'a Scan<'a>>,
    progress: ProgressBar,
}

impl<'a> Ordered<'a> {
    /// Recordings that were made at the same time each have a row group held.
    pub fn new(scans: &'a [Scan], columns: impl IntoIterator<Item = &'static str>) -> Self {
        let mut columns = Vec::from_iter(columns.into_iter().chain(["time_ns"]));
        let (mut groups, mut owners) = (Vec::new(), Vec::new());
        for scan in scans {
            columns = scan.with_filter_columns(columns);
            groups.extend(scan.row_groups());
            owners.resize(groups.len(), scan);
        }
        Self { columns, progress: progress(&groups), groups, owners }
    }

    /// For a pass that prints as it goes.
    pub fn without_progress(self) -> Self {
        Self { progress: ProgressBar::hidden(), ..self }
    }

    /// `make` turns rows into any number of items, and `visit` gets them all in order.
    pub fn visit<T: Timed>(
        self,
        make: impl Fn(Rows, &mut Vec<T>) + Sync,
        mut visit: impl FnMut(&[T]) -> Result<()>,
    ) -> Result<()> {
        // Recordings of one time are read in turns, so none can make room for another.
        if self.owners.windows(2).any(|it| !std::ptr::eq(it[0].tape, it[1].tape)) {
            self.groups.iter().try_for_each(|group| group.segment.keep_unpacked().map(drop))?;
        }
        let mut unread =
            BTreeSet::from_iter(self.groups.iter().enumerate().map(|(group, rows)| {
                let earliest_ns = rows.range("time_ns").map_or(i64::MIN, |times| *times.start());
                Unread { earliest_ns, group, resume_ns: i64::MIN }
            }));
        let (at_once, mut held) = (rayon::current_num_threads().min(MAX_READ_AT_ONCE), Vec::new());
        while let Some(final_ns) = unread.first().map(|first| first.earliest_ns) {
            let next = Vec::from_iter((0..at_once).map_while(|_| unread.pop_first()));
            let mut runs = Ok(Vec::new());
            rayon::in_place_scope(|scope| {
                scope.spawn(|_| runs = next.par_iter().map(|at| self.read(at, &make)).collect());
                hand_over(&mut held, Some(final_ns), &mut visit)
            })?;
            let far_ns = unread.iter().nth(LOOKAHEAD).map_or(i64::MAX, |at| at.earliest_ns);
            held.retain(|run| match run.rest().first().map(|item| item.place().0) {
                Some(due_ns) if due_ns > far_ns => {
                    unread.insert(Unread {
                        earliest_ns: due_ns,
                        group: run.group,
                        resume_ns: due_ns,
                    });
                    false
                }
                due_ns => due_ns.is_some(),
            });
            held.extend(runs.map_err(|damage| Damaged(vec![damage]))?);
            self.progress.set_position((self.groups.len() - unread.len()) as u64);
        }
        hand_over(&mut held, None, &mut visit)
    }

    fn read<T: Timed>(
        &self,
        at: &Unread,
        make: impl Fn(Rows, &mut Vec<T>),
    ) -> Result<Run<T>, Damage> {
        let (scan, mut items) = (self.owners[at.group], Vec::new());
        scan.read(&self.groups[at.group], &self.columns, |batch| {
            scan.visit(batch, |rows| make(rows, &mut items));
        })?;
        let items = sorted(items);
        let done = items.partition_point(|item| item.place().0 < at.resume_ns);
        Ok(Run { group: at.group, items, done })
    }
}

impl<T> Run<T> {
    fn rest(&self) -> &[T] {
        &self.items[self.done..]
    }
}

/// Merges the runs' items that lie before `end_ns`. Runs overlap only at their edges, so most items
/// are handed over in long slices.
fn hand_over<T: Timed>(
    runs: &mut [Run<T>],
    end_ns: Option<i64>,
    visit: &mut impl FnMut(&[T]) -> Result<()>,
) -> Result<()> {
    let is_final = |item: &&T| end_ns.is_none_or(|end_ns| item.place().0 < end_ns);
    let head = |index: usize, run: &Run<T>| {
        Some(Reverse((run.rest().first().filter(is_final)?.place(), run.group, index)))
    };
    let mut heads =
        BinaryHeap::from_iter(runs.iter().enumerate().filter_map(|(at, run)| head(at, run)));
    while let Some(Reverse((_, group, index))) = heads.pop() {
        let (run, rival) =
            (&mut runs[index], heads.peek().map(|Reverse((place, group, _))| (*place, *group)));
        let is_next =
            |item: &&T| is_final(item) && rival.is_none_or(|it| (item.place(), group) < it);
        // Doubling steps find the end of a long slice without looking at each item.
        let (rest, mut limit) = (run.rest(), 1);
        while rest.get(limit).is_some_and(|item| is_next(&item)) {
            limit *= 2;
        }
        let count = limit / 2
            + rest[limit / 2..limit.min(rest.len())].partition_point(|item| is_next(&item));
        visit(&run.rest()[..count])?;
        run.done += count;
        heads.extend(head(index, run));
    }
    Ok(())
}

/// Deals the items into buckets of time, about two for each item, and sorts only the few buckets that
/// are then out of order. That is several times as fast as comparing them all.
fn sorted<T: Timed>(items: Vec<T>) -> Vec<T> {
    let times = items.iter().map(|item| item.place().0);
    let (first_ns, last_ns) = times.fold((i64::MAX, i64::MIN), |(a, b), ns| (a.min(ns), b.max(ns)));
    let Some(bucket_bits) = items.len().checked_ilog2().map(|bits| bits + 2) else { return items };
    let shift =
        (u64::BITS - last_ns.abs_diff(first_ns).leading_zeros()).saturating_sub(bucket_bits);
    let bucket = |item: &T| (item.place().0.abs_diff(first_ns) >> shift) as usize;
    // For each bucket: first its size, then its start, and at last its end.
    let mut ends = vec![0u32; (last_ns.abs_diff(first_ns) >> shift) as usize + 1];
    items.iter().for_each(|item| ends[bucket(item)] += 1);
    ends.iter_mut().fold(0, |start, end| start + std::mem::replace(end, start));
    let mut order = vec![0u32; items.len()];
    for (index, item) in (0..).zip(&items) {
        let end = &mut ends[bucket(item)];
        order[*end as usize] = index;
        *end += 1;
    }
    let mut sorted = Vec::from_iter(order.iter().map(|index| items[*index as usize]));
    let mut next = 1;
    while let Some(item) = sorted.get(next) {
        if item.place() < sorted[next - 1].place() {
            let number = bucket(item);
            let start = number.checked_sub(1).map_or(0, |before| ends[before] as usize);
            next = ends[number] as usize;
            sorted[start..next].sort_by_key(T::place);
        }
        next += 1;
    }
    sorted
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Timed for (i64, u64) {
        fn place(&self) -> (i64, u64) {
            *self
        }
    }

    #[test]
    fn items_are_sorted_whether_times_tie_or_span_all_64_bits() {
        let items =
            vec![(5, 2), (i64::MAX, 0), (5, 1), (4, 9), (i64::MIN, 0), (6, 0), (i64::MAX - 1, 3)];
        let mut expected = items.clone();
        expected.sort();
        assert_eq!(sorted(items), expected);
    }

    proptest::proptest! {
        #![proptest_config(proptest::test_runner::Config {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..Default::default()
        })]

        #[test]
        fn synthetic_bursts_are_sorted(bursts in proptest::collection::vec((0..4i64, 0..50i64, 0..3u64), 0..200)) {
            let items = Vec::from_iter(bursts.iter().map(|(burst, ns, tie)| (burst * 2_000 + ns, *tie)));
            let mut expected = items.clone();
            expected.sort();
            assert_eq!(sorted(items), expected);
        }
    }
}
