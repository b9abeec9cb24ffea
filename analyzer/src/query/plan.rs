//! The planner. However many aggregates ask for a row group, it is decoded once a round.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use iotape_format::read::RowGroup;
use rustc_hash::FxHashMap;

use super::Scan;
use crate::tape::{Damaged, Rows, each_group};

/// A thread hands over what it has gathered after this many rows, which bounds its memory.
const ROWS_PER_PART: u64 = 1 << 18;

/// A computation over the rows of some scans. Its result must not depend on the order of rows.
pub trait Aggregate: Sync {
    fn scans(&self) -> &[Scan<'_>];
    fn columns(&self) -> Vec<&'static str>;
    /// Starts one thread's part of the work.
    fn part(&self) -> Box<dyn Part + '_>;
    /// Called once every part of a round has been merged.
    fn end_round(&mut self) -> Result<()>;
    /// False while the aggregate needs another round.
    fn is_done(&self) -> bool;
}

pub trait Part {
    fn update(&mut self, rows: Rows);
    /// Adds the part to its aggregate.
    fn merge(self: Box<Self>);
}

/// An aggregate's index, one of its scans, and the columns that the two need.
type Reader<'a> = (usize, &'a Scan<'a>, Vec<&'static str>);

/// One thread's parts, by the index of their aggregates.
#[derive(Default)]
struct Parts<'a> {
    open: BTreeMap<usize, Box<dyn Part + 'a>>,
    rows: u64,
}

/// Gives one pass over their rows to those of `aggregates` that are not done.
pub fn run_round<'a>(
    aggregates: impl IntoIterator<Item = &'a mut (dyn Aggregate + 'a)>,
) -> Result<()> {
    let pending = Vec::from_iter(aggregates.into_iter().filter(|it| !it.is_done()));
    scan(&Vec::from_iter(pending.iter().map(|it| &**it as &dyn Aggregate)))?;
    pending.into_iter().try_for_each(|aggregate| aggregate.end_round())
}

fn scan<'a>(aggregates: &[&'a dyn Aggregate]) -> Result<(), Damaged> {
    let readers =
        Vec::<Reader>::from_iter(aggregates.iter().enumerate().flat_map(|(index, it)| {
            it.scans().iter().map(move |scan| (index, scan, scan.with_filter_columns(it.columns())))
        }));
    let (mut groups, mut readers_of) = (Vec::new(), FxHashMap::<RowGroup, Vec<&Reader>>::default());
    for reader in &readers {
        for group in reader.1.row_groups() {
            let others = readers_of.entry(group).or_default();
            groups.extend(others.is_empty().then_some(group));
            others.push(reader);
        }
    }
    let visit = |parts: &mut Parts<'a>, index: usize| {
        // Threads that began level would all come to merge at once, and wait for each other.
        let threads = rayon::current_num_threads();
        if index < threads {
            parts.rows += ROWS_PER_PART * index as u64 / threads as u64;
        }
        let (group, readers) = (&groups[index], &readers_of[&groups[index]]);
        let columns =
            BTreeSet::from_iter(readers.iter().flat_map(|(.., columns)| columns).copied());
        readers[0].1.read(group, &Vec::from_iter(columns), |batch| {
            for (index, scan, _) in readers {
                let part = parts.open.entry(*index).or_insert_with(|| aggregates[*index].part());
                scan.visit(batch, |rows| part.update(rows));
            }
            parts.rows += batch.rows().selected.len() as u64;
            if parts.rows >= ROWS_PER_PART {
                std::mem::take(parts).merge();
            }
        })
    };
    each_group(&groups, visit, Parts::merge)
}

impl Parts<'_> {
    fn merge(self) {
        self.open.into_values().for_each(Part::merge);
    }
}
