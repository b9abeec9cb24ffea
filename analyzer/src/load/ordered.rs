//! Hands rows over in order of time, though they are stored roughly in order of completion.
//!
//! Row groups are read in order of their earliest row. Whatever lies before the earliest row of
//! every unread group is then final, so only a few groups are held at once. The next groups are read
//! while the final rows are handed over.

use std::collections::BTreeSet;

use anyhow::Result;
use indicatif::ProgressBar;
use iotape_format::read::{Damage, RowGroup};
use rayon::prelude::*;

use super::scan::{self, Damaged};
use super::{BlockScan, Io};

/// Each is held whole, so memory must not grow with the number of cores.
const MAX_READ_AT_ONCE: usize = 4;

/// One request that hung brings its row group up long before the rest of it is due. If more than
/// this many others come first, the rest is dropped and read again later.
const LOOKAHEAD: usize = 4;

pub trait Timed: Send {
    /// Its time, which is never before its row's `time_ns`, and a number that breaks ties.
    fn place(&self) -> (i64, u64);
}

impl Timed for Io {
    fn place(&self) -> (i64, u64) {
        (self.time_ns, self.sector.unwrap_or(0))
    }
}

/// A row group that is still to be read.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Unread {
    earliest_ns: i64,
    group: usize,
    /// Anything before this has been handed over already.
    resume_ns: i64,
}

/// The sorted items of one row group that have not been handed over.
struct Run<T> {
    group: Option<usize>,
    items: Vec<T>,
}

pub struct Ordered<'a> {
    scans: &'a [BlockScan<'a>],
    columns: Vec<&'a str>,
    groups: Vec<RowGroup<'a>>,
    /// For each group, the scan that it is of.
    owners: Vec<&'a BlockScan<'a>>,
    progress: ProgressBar,
}

impl<'a> Ordered<'a> {
    pub fn new(scan: &'a BlockScan, columns: &[&'a str]) -> Self {
        Self::together(std::slice::from_ref(scan), columns)
    }

    /// Recordings that were made at the same time each have a row group held.
    pub fn together(scans: &'a [BlockScan], columns: &[&'a str]) -> Self {
        let mut columns = [columns, &["time_ns"]].concat();
        let (mut groups, mut owners) = (Vec::new(), Vec::new());
        for scan in scans {
            columns = scan.with_filter_columns(&columns);
            groups.extend(scan.row_groups());
            owners.resize(groups.len(), scan);
        }
        Self { scans, columns, progress: scan::progress(&groups), groups, owners }
    }

    /// For a pass that prints as it goes.
    pub fn without_progress(self) -> Self {
        Self { progress: ProgressBar::hidden(), ..self }
    }

    /// `make` turns each row into any number of items, and `visit` gets them all in order.
    pub fn visit<T: Timed>(
        self,
        make: impl Fn(&Io, &mut Vec<T>) + Sync,
        mut visit: impl FnMut(&[T]) -> Result<()>,
    ) -> Result<()> {
        let mut unread =
            BTreeSet::from_iter(self.groups.iter().enumerate().map(|(group, rows)| {
                let earliest_ns = rows.range("time_ns").map_or(i64::MIN, |times| *times.start());
                Unread { earliest_ns, group, resume_ns: i64::MIN }
            }));
        let mut hanging = Vec::new();
        for scan in self.scans {
            scan.hanging(&self.columns)?.iter().for_each(|io| make(io, &mut hanging));
        }
        hanging.sort_by_key(T::place);
        let mut held = vec![Run { group: None, items: hanging }];
        let at_once = rayon::current_num_threads().min(MAX_READ_AT_ONCE);
        let mut ready = Vec::new();
        let mut hand_over = |ready: &mut Vec<T>| {
            // This sort merges runs that are already in order.
            ready.sort_by_key(T::place);
            visit(ready).map(|()| ready.clear())
        };

        while !(unread.is_empty() && held.is_empty()) {
            let next = Vec::from_iter((0..at_once).map_while(|_| unread.pop_first()));
            let mut runs = Ok(Vec::new());
            rayon::in_place_scope(|scope| {
                scope.spawn(|_| runs = next.par_iter().map(|at| self.read(at, &make)).collect());
                hand_over(&mut ready)
            })?;
            held.extend(runs.map_err(|damage| Damaged(vec![damage]))?);

            let is_final =
                |item: &T| unread.first().is_none_or(|at| item.place().0 < at.earliest_ns);
            for Run { items, .. } in &mut held {
                let count = items.partition_point(is_final);
                ready.extend(items.drain(..count));
            }

            let far_ns = unread.iter().nth(LOOKAHEAD).map_or(i64::MAX, |at| at.earliest_ns);
            held.retain(|run| match (run.group, run.items.first().map(|item| item.place().0)) {
                (Some(group), Some(due_ns)) if due_ns > far_ns => {
                    unread.insert(Unread { earliest_ns: due_ns, group, resume_ns: due_ns });
                    false
                }
                (_, due_ns) => due_ns.is_some(),
            });
            self.progress.set_position((self.groups.len() - unread.len()) as u64);
        }
        hand_over(&mut ready)
    }

    fn read<T: Timed>(
        &self,
        at: &Unread,
        make: impl Fn(&Io, &mut Vec<T>),
    ) -> Result<Run<T>, Damage> {
        let mut items = Vec::new();
        self.owners[at.group].read(&self.groups[at.group], &self.columns, |ios| {
            ios.iter().for_each(|io| make(io, &mut items));
        })?;
        items.retain(|item| item.place().0 >= at.resume_ns);
        items.sort_unstable_by_key(T::place);
        Ok(Run { group: Some(at.group), items })
    }
}
