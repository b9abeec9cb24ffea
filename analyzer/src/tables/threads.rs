//! What the tables that follow threads have in common.

use std::hash::Hash;
use std::ops::Range;

use anyhow::{Result, ensure};
use serde::Serialize;

use crate::caveat::Caveats;
use crate::query::{Filter, Filters, Key, Length, Measure, Table, Unit};
use crate::tape::{Field, Name, RowState, Rows, Tape, row};
use crate::{spans, units};

/// The columns that only one such table has.
pub trait ThreadTable: Field + Copy {
    /// The column that says how long a row lasted. Without one, rows are instants, and all done.
    const DURATION: Option<&str>;

    /// False if the row's duration is no time that its thread waited or worked.
    fn has_duration(&self) -> bool {
        true
    }
}

#[derive(Clone, Copy, Default)]
pub struct ThreadRow<D> {
    pub time_ns: i64,
    /// A lower bound unless the row is done. `None` for an instant, or if it was not observed.
    pub duration_ns: Option<u64>,
    pub thread: Thread,
    pub stack: Option<i64>,
    pub state: RowState,
    pub detail: D,
}

row! {
    #[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
    pub struct Thread {
        pid: u64,
        tid: u64,
        comm: Name,
    }
}

row! {
    struct Common {
        time_ns: i64,
        thread: Thread,
        stack: Option<i64>,
        state: RowState,
    }
}

impl<D: ThreadTable> Field for ThreadRow<D> {
    fn columns_of(_: &'static str, columns: &mut Vec<&'static str>) {
        columns.extend(Common::columns().into_iter().chain(D::DURATION).chain(D::columns()));
    }

    #[inline(always)]
    fn reader(rows: Rows, _: &'static str) -> impl Fn(u32) -> Self {
        let (common, detail) = (rows.reader::<Common>(), rows.reader::<D>());
        let duration_ns = Option::<u64>::reader(rows, D::DURATION.unwrap_or_default());
        #[inline(always)]
        move |row| {
            let (Common { time_ns, thread, stack, state }, detail) = (common(row), detail(row));
            let duration_ns = duration_ns(row).filter(|_| detail.has_duration());
            let state = if D::DURATION.is_some() { state } else { RowState::Done };
            Self { time_ns, duration_ns, thread, stack, state, detail }
        }
    }
}

impl<D> ThreadRow<D> {
    pub fn end_ns(&self) -> i64 {
        self.time_ns.saturating_add_unsigned(self.duration_ns.unwrap_or(0))
    }

    /// The time that belongs in a distribution: one that was observed from start to finish.
    pub fn measured_ns(&self) -> Option<u64> {
        self.duration_ns.filter(|_| self.state == RowState::Done)
    }

    /// How much of the row's duration lies in `window`.
    pub fn within_ns(&self, window: &Range<i64>) -> u64 {
        spans::length_ns(&spans::within(&(self.time_ns..self.end_ns()), window))
    }
}

/// The measure of a row's duration. `columns` are those that decide it.
pub const fn duration<D: ThreadTable>(columns: &'static [&'static str]) -> Measure {
    let values = |rows: Rows| rows.map(ThreadRow::<D>::measured_ns);
    Measure { name: "total", unit: Unit::Nanoseconds, columns, values: Some(values) }
}

/// `worker-*` for every thread of a pool.
pub const COMM_FAMILY: Key = Key::COMM.mapped("comm", |comm| comm.map_name(Name::without_digits));

/// What a descriptor of such a table starts from.
pub const THREADS: Table = Table {
    name: "",
    noun: "",
    title: "",
    length: Length::Sum(&[]),
    keys: &[Key::HOST, Key::COMM, Key::PID, Key::TID, Key::CGROUP],
    default_keys: &[Key::COMM],
    measures: &[],
    prepare,
    countable: None,
    flame: None,
    shows: None,
    gate: None,
};

/// A source that followed a COMMAND or a target has no other rows, so `--in-command` filters nothing.
fn prepare(
    table: &Table,
    tape: &Tape,
    filters: &Filters,
    _: &mut Filter,
    notes: &mut Caveats,
) -> Result<()> {
    let options = &tape.manifest().options;
    ensure!(
        !filters.in_command || options.follows_command() || options.has_target(),
        "--in-command needs {} rows that followed a COMMAND, and these did not",
        table.name
    );
    notes.extend(tape.warnings(table.source()));
    Ok(())
}

/// Says what the threshold of `waits` or `offcpu` left out, if anything.
pub fn short_sleeps(tape: &Tape, source: &str, option: &str) -> Option<String> {
    let shortest_ns = tape.setting(source, "shortest_ns")?.parse().ok()?;
    let counts = &tape.manifest().sources.get(source)?.diagnostics;
    let sleeps = counts.get("short_sleeps").filter(|count| **count > 0)?;
    let (count, total) = (units::count(*sleeps), units::duration(*counts.get("short_sleeps_ns")?));
    // While following, totals that grow would make this a new note in each interval.
    let totals = match tape.is_resumed {
        true => String::new(),
        false => format!(": the whole recording had {count}, of {total} in all"),
    };
    Some(format!(
        "Sleeps shorter than {} are only counted{totals}. Record with a lower {option} to see them.",
        units::duration(shortest_ns),
    ))
}
