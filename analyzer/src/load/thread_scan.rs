//! Scans the rows of any table that follows threads, under a view's filters.

use anyhow::{Result, bail, ensure};
use iotape_format::read::{Batch, RowGroup, Segment};
use iotape_format::tables::STACKS;

use super::filter::Filter;
use super::{Completeness, Filters, Name, RowState, Tape, io, scan};

/// A row. Its `detail` holds the columns that only its table has.
#[derive(Clone, Copy, Debug, Default)]
pub struct ThreadRow<D> {
    pub time_ns: i64,
    /// A lower bound unless the row is done. `None` for an instant, or if it was not observed.
    pub duration_ns: Option<u64>,
    pub thread: Thread,
    pub cgroup: Option<Name>,
    pub stack: Option<i64>,
    pub progress: RowState,
    pub detail: D,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
pub struct Thread {
    pub pid: u64,
    pub tid: u64,
    pub comm: Name,
}

pub trait ThreadTable: Copy + Default + Send + Sync {
    /// The table's name, which is also its source's.
    const TABLE: &str;
    /// The column that says how long a row lasted. Without one, rows are instants, and all done.
    const DURATION: Option<&str>;
    const COLUMNS: &[&str] = &[];

    fn decode(_batch: &Batch, _rows: &mut [ThreadRow<Self>]) {}
}

impl<D> ThreadRow<D> {
    pub fn end_ns(&self) -> i64 {
        self.time_ns.saturating_add_unsigned(self.duration_ns.unwrap_or(0))
    }

    /// The time that belongs in a distribution: one that was observed from start to finish.
    pub fn measured_ns(&self) -> Option<u64> {
        self.duration_ns.filter(|_| self.progress == RowState::Done)
    }

    /// How much of the row's duration lies in `window`.
    pub fn within_ns(&self, window: &std::ops::Range<i64>) -> u64 {
        let (start, end) = (self.time_ns.max(window.start), self.end_ns().min(window.end));
        if start < end { end.abs_diff(start) } else { 0 }
    }
}

pub struct ThreadScan<'a, D> {
    pub tape: &'a Tape,
    pub filter: Filter,
    /// Caveats to show with any figures about these rows.
    pub notes: Vec<String>,
    columns: Vec<&'static str>,
    detail: std::marker::PhantomData<D>,
}

impl<'a, D: ThreadTable> ThreadScan<'a, D> {
    pub fn is_recorded(tape: &Tape) -> bool {
        tape.tables().contains_key(D::TABLE)
    }

    pub fn new(tape: &'a Tape, filters: &Filters) -> Result<Self> {
        let table = D::TABLE;
        tape.require(table)?;
        ensure!(
            filters.disk.is_empty() && filters.op.is_empty(),
            "--disk and --op choose block I/O, and {table} rows have neither"
        );
        if filters.in_command && !tape.manifest().options.follows_command() {
            bail!("--in-command needs {table} rows that followed a COMMAND, and these did not");
        }
        let mut notes = tape.warnings(table);
        let filters = Filters { in_command: false, ..filters.clone() };
        let filter = Filter::resolve(&filters, tape, table, &mut notes)?;
        let shared = ["time_ns", "pid", "tid", "comm", "cgroup", "stack", "state"];
        let columns = shared.into_iter().chain(D::DURATION).chain(D::COLUMNS.iter().copied());
        Ok(Self { tape, filter, notes, columns: columns.collect(), detail: Default::default() })
    }

    /// One pass over the rows, in no particular order. Returns each thread's state.
    pub fn fold<S: Send>(
        &self,
        start: impl Fn() -> S + Sync,
        add: impl Fn(&mut S, &ThreadRow<D>) + Sync,
    ) -> Result<Vec<S>> {
        let groups = self.tape.segments(D::TABLE).iter().flat_map(Segment::row_groups);
        let groups = Vec::from_iter(groups.filter(|group| self.may_match(group)));
        Ok(scan::in_parallel(&groups, start, |state, group| {
            let mut rows = Vec::new();
            group.read(&self.columns, |batch| {
                decode(batch, &mut rows);
                rows.iter().filter(|row| self.admits(row)).for_each(|row| add(state, row));
            })
        })?)
    }

    /// `with_stacks` is for a view that shows stacks, to which lost stacks matter too.
    pub fn completeness(&self, with_stacks: bool) -> Result<Completeness> {
        Completeness::from_tape(self.tape, |source| {
            source == D::TABLE || (with_stacks && source == STACKS.name)
        })
    }

    fn admits(&self, row: &ThreadRow<D>) -> bool {
        let (window, Thread { pid, comm, .. }) = (&self.filter.window, row.thread);
        row.time_ns < window.end
            && row.end_ns() >= window.start
            && self.filter.admits_task(pid, comm, row.cgroup)
    }

    /// False only where the statistics prove that no row overlaps the window.
    fn may_match(&self, group: &RowGroup) -> bool {
        let Some(starts) = group.range("time_ns") else { return true };
        let longest = |column| group.range(column).map_or(i64::MAX, |ns| *ns.end().max(&0));
        let latest_end = starts.end().saturating_add(D::DURATION.map_or(0, longest));
        *starts.start() < self.filter.window.end && latest_end >= self.filter.window.start
    }
}

fn decode<D: ThreadTable>(batch: &Batch, rows: &mut Vec<ThreadRow<D>>) {
    rows.resize(batch.rows(), ThreadRow { progress: RowState::Done, ..ThreadRow::default() });
    batch.integers("time_ns", rows, |row, time| row.time_ns = time.unwrap_or(0));
    batch.integers("pid", rows, |row, pid| row.thread.pid = unsigned(pid).unwrap_or(0));
    batch.integers("tid", rows, |row, tid| row.thread.tid = unsigned(tid).unwrap_or(0));
    batch.integers("stack", rows, |row, stack| row.stack = stack);
    batch.texts("comm", rows, Name::new, |row, comm| row.thread.comm = comm.unwrap_or_default());
    batch.texts("cgroup", rows, Name::new, |row, cgroup| row.cgroup = cgroup);
    if let Some(column) = D::DURATION {
        batch.integers(column, rows, |row, ns| row.duration_ns = unsigned(ns));
        batch.texts("state", rows, io::progress, |row, it| row.progress = it.unwrap_or_default());
    }
    D::decode(batch, rows);
}

/// A negative count or duration cannot be true, so it counts as not observed.
pub fn unsigned(value: Option<i64>) -> Option<u64> {
    u64::try_from(value?).ok()
}
