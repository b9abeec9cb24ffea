//! Scans the block rows that pass a view's filters.

use std::ops::Range;

use anyhow::Result;
use iotape_format::read::{Damage, RowGroup, Segment};
use iotape_format::tables::{BLOCK, INFLIGHT};

use super::filter::Filter;
use super::scan::{self, Fold};
use super::{Filters, Io, Name, Origin, RowState, Tape, distinct, io};

pub struct BlockScan<'a> {
    pub tape: &'a Tape,
    pub filter: Filter,
    /// Caveats to show with any figures about these rows.
    pub notes: Vec<String>,
    /// The `inflight` segment whose requests never reached `block`, if there is one.
    last_seen: &'a [Segment],
}

impl<'a> BlockScan<'a> {
    pub fn new(tape: &'a Tape, filters: &Filters) -> Result<Self> {
        tape.require(BLOCK.name)?;
        let mut notes = Vec::from_iter(tape.only_slower_note().or_else(|| tape.import_note()));
        let filter = Filter::resolve(filters, tape, BLOCK.name, &mut notes)?;
        Ok(Self { tape, filter, notes, last_seen: last_seen(tape)? })
    }

    /// One pass over the rows, in bounded memory. Only `columns` are sure to be filled in.
    pub fn fold<F: Fold>(&self, columns: &[&str], start: impl Fn() -> F + Sync) -> Result<F> {
        self.fold_groups(&self.row_groups(), columns, start)
    }

    /// Like [`Self::fold`], but over only the row groups that may hold I/O that was in flight
    /// during one of `spans`.
    pub fn fold_during<F: Fold>(
        &self,
        spans: &[Range<i64>],
        columns: &[&str],
        start: impl Fn() -> F + Sync,
    ) -> Result<F> {
        let mut groups = self.row_groups();
        groups.retain(|group| Filter::may_overlap(group, spans));
        self.fold_groups(&groups, columns, start)
    }

    fn fold_groups<F: Fold>(
        &self,
        groups: &[RowGroup],
        columns: &[&str],
        start: impl Fn() -> F + Sync,
    ) -> Result<F> {
        let columns = self.with_filter_columns(columns);
        let folds = scan::in_parallel(groups, &start, |fold, group| {
            self.read(group, &columns, |ios| fold.add(ios))
        })?;
        let merged = folds.into_iter().reduce(|mut merged, fold| {
            merged.merge(fold);
            merged
        });
        let mut merged = merged.unwrap_or_else(start);
        merged.add(&self.hanging(&columns)?);
        Ok(merged)
    }

    pub(super) fn with_filter_columns<'c>(&self, columns: &[&'c str]) -> Vec<&'c str> {
        let mut columns = [columns, &self.filter.columns()].concat();
        columns.sort_unstable();
        columns.dedup();
        columns
    }

    pub(super) fn row_groups(&self) -> Vec<RowGroup<'a>> {
        let all = self.tape.segments(BLOCK.name).iter().flat_map(Segment::row_groups);
        all.filter(|group| self.filter.may_match(group)).collect()
    }

    pub(super) fn read(
        &self,
        group: &RowGroup,
        columns: &[&str],
        mut each: impl FnMut(&[Io]),
    ) -> Result<(), Damage> {
        let mut ios = Vec::new();
        group.read(columns, |batch| {
            io::decode(batch, columns, &mut ios);
            self.filter.apply(&mut ios);
            if self.tape.origin != Origin::default() {
                ios.iter_mut().for_each(|io| io.origin = self.tape.origin);
            }
            each(&ios);
        })
    }

    /// The selected requests from `inflight`, which are in no row group of `block`.
    pub(super) fn hanging(&self, columns: &[&str]) -> Result<Vec<Io>> {
        let mut hanging = read_ios(self.last_seen, columns, |_| true)?;
        hanging
            .iter_mut()
            .for_each(|io| (io.progress, io.origin) = (RowState::LastSeen, self.tape.origin));
        self.filter.apply(&mut hanging);
        Ok(hanging)
    }

    /// The time that rates are taken over.
    pub fn covered_ns(&self) -> Option<u64> {
        self.tape.covered_ns(BLOCK.name, &self.filter.window)
    }

    /// Whether the recording watched a disk that the filters allow.
    pub fn watched_any(&self) -> bool {
        let disks = &self.filter.disks;
        disks.is_empty() || disks.iter().any(|disk| self.tape.watched(*disk))
    }

    /// The recorded disks or partitions that the filters allow.
    pub fn devices(&self) -> Vec<Name> {
        match &self.filter.disks[..] {
            [] => self.tape.manifest().disks.iter().map(|disk| Name::new(&disk.name)).collect(),
            chosen => chosen.iter().copied().filter(|disk| self.tape.watched(*disk)).collect(),
        }
    }

    /// For a view that found no rows: what the recording does hold.
    pub fn explain_emptiness(&self) -> Result<String> {
        if self.tape.is_resumed {
            return Ok("Nothing matched in an interval.".into());
        }
        distinct::describe(&Self::new(self.tape, &Filters::default())?, &self.filter)
    }
}

/// The `inflight` segment to read after an unclean end. A request that hung in an earlier interval
/// may have finished since, so only the last segment counts.
fn last_seen(tape: &Tape) -> Result<&[Segment]> {
    let [block, inflight] = [BLOCK.name, INFLIGHT.name].map(|table| {
        let segments = tape.segments(table);
        &segments[segments.len().saturating_sub(1)..]
    });
    let number = |segments: &[Segment]| segments.first().map(|segment| segment.number);
    if tape.ended_cleanly() || number(inflight) < number(block) {
        return Ok(&[]);
    }
    // A recorder that failed late may still have written its unfinished rows.
    let already_in_block = !read_ios(block, &["state"], Io::is_unfinished)?.is_empty();
    Ok(if already_in_block { &[] } else { inflight })
}

fn read_ios(segments: &[Segment], columns: &[&str], keep: fn(&Io) -> bool) -> Result<Vec<Io>> {
    Ok(scan::collect(segments, columns, |batch| {
        let mut ios = Vec::new();
        io::decode(batch, columns, &mut ios);
        ios.into_iter().filter(keep).collect()
    })?)
}
