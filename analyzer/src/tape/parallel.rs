//! Reads row groups on every core.

use std::fmt;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use iotape_format::read::{Damage, RowGroup, Segment};

use super::{Batch, Field, Rows};
use crate::merge::Merge;
use crate::units::counted;

/// A scan of fewer rows is over before a progress bar could be read.
const ROWS_WORTH_PROGRESS: u64 = 5_000_000;

/// The segments that a scan found damaged. `Tape::retry_without_damaged` handles it.
#[derive(Debug)]
pub struct Damaged(pub Vec<Damage>);

impl fmt::Display for Damaged {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} row groups are damaged", self.0.len())
    }
}

impl std::error::Error for Damaged {}

/// Counts row groups on standard error if that is a terminal, and is wiped when dropped.
pub fn progress(groups: &[RowGroup]) -> ProgressBar {
    let rows = groups.iter().map(RowGroup::rows).fold(0, u64::saturating_add);
    if rows < ROWS_WORTH_PROGRESS {
        return ProgressBar::hidden();
    }
    let style = ProgressStyle::with_template("{msg} {bar:40} {percent}%").expect("it is valid");
    ProgressBar::new(groups.len() as u64)
        .with_style(style)
        .with_message(format!("Reading {}", counted(rows, "row")))
        .with_finish(ProgressFinish::AndClear)
}

/// Visits each row group's index once. Each thread has a state, which it passes to `end` at last.
/// The scan goes on past damage, so that one more attempt is enough however much there is.
pub fn each_group<S: Default>(
    groups: &[RowGroup],
    visit: impl Fn(&mut S, usize) -> Result<(), Damage> + Sync,
    end: impl Fn(S) + Sync,
) -> Result<(), Damaged> {
    let (progress, next) = (progress(groups), AtomicUsize::new(0));
    let damage = rayon::broadcast(|_| {
        let (mut state, mut damage) = (S::default(), Vec::new());
        let indices = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        for index in indices.take_while(|index| *index < groups.len()) {
            damage.extend(visit(&mut state, index).err());
            progress.inc(1);
        }
        end(state);
        damage
    });
    let damage = damage.concat();
    if damage.is_empty() { Ok(()) } else { Err(Damaged(damage)) }
}

/// Checks for damage by decoding these segments in full.
pub fn verify<'a>(segments: impl Iterator<Item = &'a Segment>) -> Result<(), Damaged> {
    let groups = Vec::from_iter(segments.flat_map(Segment::row_groups));
    each_group(&groups, |(), index| groups[index].verify(), drop)
}

/// Folds every row of some segments, with no filter. For the tables that describe the others.
pub fn collect<'a, S: Default + Merge + Send, R: Field>(
    segments: impl IntoIterator<Item = &'a Segment>,
    add: impl Fn(&mut S, &R) + Sync,
) -> Result<S, Damaged> {
    collect_batches(segments, &R::columns(), |state, rows| rows.for_each(|row| add(state, row)))
}

/// Like [`collect`], a batch at a time.
pub fn collect_batches<'a, S: Default + Merge + Send>(
    segments: impl IntoIterator<Item = &'a Segment>,
    columns: &[&'static str],
    add: impl Fn(&mut S, Rows) + Sync,
) -> Result<S, Damaged> {
    let groups = Vec::from_iter(segments.into_iter().flat_map(Segment::row_groups));
    let all = Mutex::new(S::default());
    let visit = |state: &mut S, index: usize| {
        Batch::read(&groups[index], columns, |batch| add(state, batch.rows()))
    };
    each_group(&groups, visit, |state| all.lock().expect("nothing here panics").merge(state))?;
    Ok(all.into_inner().expect("nothing here panics"))
}
