//! The rows of one table of one recording that pass a filter.

use std::borrow::Cow;
use std::ops::Range;

use anyhow::{Result, bail, ensure};
use iotape_format::read::{Damage, RowGroup, Segment};
use iotape_format::tables::ANNOUNCERS;

use super::{Filter, Filters, Key, Length, Predicate, Table};
use crate::caveat::Caveats;
use crate::tape::{Batch, Completeness, Coverage, Field, Memo, RowState, Rows, Tape, collect, row};

#[derive(Clone)]
pub struct Scan<'a> {
    pub tape: &'a Tape,
    pub table: &'static Table,
    pub filter: Filter,
    /// Caveats to show with any figures about these rows.
    pub notes: Caveats,
    last_seen: &'a [Segment],
    /// If set, only the row groups that may have rows during these times are read.
    spans: Option<Vec<Range<i64>>>,
}

impl<'a> Scan<'a> {
    pub fn new(table: &'static Table, tape: &'a Tape, filters: &Filters) -> Result<Self> {
        tape.require(table.name)?;
        if let Some(key) = filters.values.keys().find(|key| table.key(key).is_none()) {
            bail!("{} rows have no {key}: leave out --{key}", table.name);
        }
        ensure!(
            filters.get("file").is_empty() || tape.manifest().options.files,
            "--file needs a recording made with --files, and {} was not",
            tape.path.display()
        );
        let (mut notes, mut of_filters) = (Caveats::default(), Caveats::default());
        let mut filter = Filter::resolve(filters, tape, table.name, &mut of_filters)?;
        (table.prepare)(table, tape, filters, &mut filter, &mut notes)?;
        notes.extend(of_filters);
        Ok(Self { notes, ..Self::with_filter(table, tape, filter)? })
    }

    pub fn everything(table: &'static Table, tape: &'a Tape) -> Result<Self> {
        Self::with_filter(table, tape, Filter::everything())
    }

    pub fn with_filter(table: &'static Table, tape: &'a Tape, filter: Filter) -> Result<Self> {
        let last_seen = last_seen(table, tape)?;
        Ok(Self { tape, table, filter, notes: Caveats::default(), last_seen, spans: None })
    }

    /// Only the rows that pass `predicate` too.
    pub fn and(&self, predicate: Predicate) -> Self {
        let mut scan = self.clone();
        scan.filter.predicates.push(predicate);
        scan.filter.memo = Memo::default();
        scan
    }

    /// Only the rows that count in sums over whatever `keys` leaves out.
    pub fn countable(&self, keys: &[Key], notes: &mut Caveats) -> Result<Self> {
        let Some(countable) = self.table.countable else { return Ok(self.clone()) };
        Ok(self.and(countable(self.table, self.tape, &self.filter, keys, notes)?))
    }

    /// Skips the row groups that have no row during any of `spans`. Other rows may still be read.
    pub fn around(&self, spans: &[Range<i64>]) -> Self {
        Self { spans: Some(spans.into()), ..self.clone() }
    }

    /// `also` are the other sources that the view reads.
    pub fn completeness(&self, also: &[&str]) -> Result<Completeness> {
        Completeness::from_tape(self.tape, |it| it == self.table.source() || also.contains(&it))
    }

    pub fn coverage(&self) -> Result<Coverage> {
        Coverage::new(self.tape, self.table.name, &self.filter.window)
    }

    /// Whether the recording watched a disk that the filters allow.
    pub fn watched_any(&self) -> bool {
        let disks = &self.filter.disks;
        disks.is_empty() || disks.iter().any(|disk| self.tape.watched(*disk))
    }

    /// `columns` and those that the filter reads, each once.
    pub fn with_filter_columns(&self, mut columns: Vec<&'static str>) -> Vec<&'static str> {
        columns.extend(self.filter.predicates.iter().flat_map(|it| &it.columns));
        if self.filter.has_window() {
            columns.extend(self.table.length.columns().iter().chain(&["time_ns"]));
        }
        columns.sort_unstable();
        columns.dedup();
        columns
    }

    /// Those of `rows` that pass the filter.
    pub fn select<'r>(&self, rows: Rows<'r>) -> Cow<'r, [u32]> {
        let in_window = self.filter.has_window().then(|| self.in_window(rows).into());
        self.filter.passing(rows, in_window.unwrap_or(rows.selected.into()))
    }

    /// Calls `visit` with the rows of `batch` that pass the filter, if there are any.
    pub(super) fn visit(&self, batch: &Batch, visit: impl FnOnce(Rows)) {
        let rows = Rows { window_end_ns: self.filter.window.end, ..batch.rows() };
        let selected = self.select(rows);
        if !selected.is_empty() {
            visit(rows.only(&selected));
        }
    }

    fn in_window(&self, rows: Rows) -> Vec<u32> {
        let (window, time_ns) = (&self.filter.window, i64::reader(rows, "time_ns"));
        match self.table.length {
            Length::Sum(_) => {
                let length_ns = self.table.length.reader(rows);
                rows.passing(|row| {
                    let end_ns = time_ns(row).saturating_add_unsigned(length_ns(row).unwrap_or(0));
                    time_ns(row) < window.end && end_ns >= window.start
                })
            }
            Length::Until(end) => {
                let end_ns = i64::reader(rows, end);
                rows.passing(|row| time_ns(row) < window.end && end_ns(row) > window.start)
            }
        }
    }

    /// The row groups that may have rows which pass the filter.
    pub fn row_groups(&self) -> Vec<RowGroup<'a>> {
        let stored = self.tape.segments(self.table.name).iter().flat_map(Segment::row_groups);
        let window = std::slice::from_ref(&self.filter.window);
        let wanted = stored.filter(|group| {
            self.may_overlap(group, window)
                && self.spans.as_ref().is_none_or(|spans| self.may_overlap(group, spans))
        });
        wanted.chain(self.last_seen.iter().flat_map(Segment::row_groups)).collect()
    }

    /// False only where the statistics prove that no row overlaps any of `spans`.
    fn may_overlap(&self, group: &RowGroup, spans: &[Range<i64>]) -> bool {
        let Some(starts) = group.range("time_ns") else { return true };
        // A column with no statistics could hold anything.
        let greatest = |column: &str| group.range(column).map_or(i64::MAX, |ns| *ns.end().max(&0));
        let latest_end = match self.table.length {
            Length::Sum(parts) => {
                parts.iter().map(|it| greatest(it)).fold(*starts.end(), i64::saturating_add)
            }
            Length::Until(end) => greatest(end),
        };
        spans.iter().any(|span| *starts.start() < span.end && latest_end >= span.start)
    }

    /// Decodes one of [`Self::row_groups`], without filtering it.
    pub fn read(
        &self,
        group: &RowGroup,
        columns: &[&'static str],
        mut each: impl FnMut(&Batch),
    ) -> Result<(), Damage> {
        let (is_last_seen, unobserved) =
            (group.table() != self.table.name, self.tape.unobserved_columns());
        Batch::read(group, columns, |batch| {
            each(&batch.with_context(self.tape.origin, is_last_seen, &unobserved));
        })
    }
}

/// After an unclean end, the segment that announces the rows which never reached `table`. What hung
/// in an earlier interval may have ended since, so only the last segment counts.
fn last_seen<'a>(table: &Table, tape: &'a Tape) -> Result<&'a [Segment]> {
    row! {
        struct Row {
            state: RowState,
        }
    }
    let Some(pair) = ANNOUNCERS.into_iter().find(|(name, _)| *name == table.name) else {
        return Ok(&[]);
    };
    let [own, announced] = <[_; 2]>::from(pair).map(|table| {
        let segments = tape.segments(table);
        &segments[segments.len().saturating_sub(1)..]
    });
    let number = |segments: &[Segment]| segments.first().map(|segment| segment.number);
    if tape.manifest().has_unfinished_rows() || number(announced) < number(own) {
        return Ok(&[]);
    }
    // A recorder that failed late may still have written its unfinished rows.
    let has_them = collect(own, |has: &mut bool, it: &Row| *has |= it.state.is_unfinished())?;
    Ok(if has_them { &[] } else { announced })
}
