//! Reads row groups on every core.

use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use iotape_format::read::{Batch, Damage, RowGroup, Segment};

use super::Io;
use crate::units::counted;

/// A scan of fewer rows is over before a progress bar could be read.
const ROWS_WORTH_PROGRESS: u64 = 5_000_000;

/// A computation over rows that holds none of them. Each thread has one, and they are merged at
/// the end, so the result must not depend on the order of rows.
pub trait Fold: Send {
    fn add(&mut self, ios: &[Io]);
    fn merge(&mut self, other: Self);
}

/// Two folds share one scan.
impl<A: Fold, B: Fold> Fold for (A, B) {
    fn add(&mut self, ios: &[Io]) {
        self.0.add(ios);
        self.1.add(ios);
    }

    fn merge(&mut self, other: Self) {
        self.0.merge(other.0);
        self.1.merge(other.1);
    }
}

/// The segments that a scan found damaged. [`Tape::retry_without_damaged`](super::Tape::retry_without_damaged)
/// handles it.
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

/// Visits each row group once and returns each thread's state. The scan goes on past damage, so
/// that one more attempt is enough however many segments are damaged.
pub fn in_parallel<S: Send>(
    groups: &[RowGroup],
    start: impl Fn() -> S + Sync,
    visit: impl Fn(&mut S, &RowGroup) -> Result<(), Damage> + Sync,
) -> Result<Vec<S>, Damaged> {
    let progress = progress(groups);
    let next = AtomicUsize::new(0);
    let outcomes = rayon::broadcast(|_| {
        let (mut state, mut damage) = (start(), Vec::new());
        while let Some(group) = groups.get(next.fetch_add(1, Ordering::Relaxed)) {
            damage.extend(visit(&mut state, group).err());
            progress.inc(1);
        }
        (state, damage)
    });
    let (states, damage): (Vec<_>, Vec<_>) = outcomes.into_iter().unzip();
    let damage = damage.concat();
    if damage.is_empty() { Ok(states) } else { Err(Damaged(damage)) }
}

/// Checks for damage by decoding these segments in full.
pub fn verify<'a>(segments: impl Iterator<Item = &'a Segment>) -> Result<(), Damaged> {
    let groups: Vec<_> = segments.flat_map(Segment::row_groups).collect();
    in_parallel(&groups, || (), |(), group| group.verify()).map(drop)
}

/// The rows that `decode` makes of a small table, in no particular order.
pub fn collect<R: Send>(
    segments: &[Segment],
    columns: &[&str],
    decode: impl Fn(&Batch) -> Vec<R> + Sync,
) -> Result<Vec<R>, Damaged> {
    let groups: Vec<_> = segments.iter().flat_map(Segment::row_groups).collect();
    let rows = in_parallel(&groups, Vec::new, |rows, group| {
        group.read(columns, |batch| rows.extend(decode(batch)))
    })?;
    Ok(rows.into_iter().flatten().collect())
}
