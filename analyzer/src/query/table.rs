//! The descriptor of a table: all that the engine, the views and the gate need to know of it.

use std::ops::Range;

use anyhow::{Result, bail};
use iotape_format::tables::source_of;

use super::{Filter, Filters, Key, KeyValue, Predicate};
use crate::caveat::Caveats;
use crate::tape::{Field, Name, Rows, Tape};

pub struct Table {
    /// The table's name, which is also its source's, but for a tracepoint's.
    pub name: &'static str,
    /// The word for one row, such as `request`.
    pub noun: &'static str,
    /// What the rows are, such as `block I/O`.
    pub title: &'static str,
    pub length: Length,
    /// What `--by` accepts. A filter applies if there is a key of its name.
    pub keys: &'static [Key],
    pub default_keys: &'static [Key],
    /// The first is the default.
    pub measures: &'static [Measure],
    /// Finishes a filter whose common parts are resolved, and adds caveats on the table's rows.
    pub prepare: Prepare,
    /// Chooses the rows that count once each in sums over whatever the keys leave out.
    pub countable: Option<Countable>,
    /// The title of its flame graph, if that simply weighs each stack by its rows' length.
    pub flame: Option<&'static str>,
    /// What it lets `report` call healthy, such as `run queues`.
    pub shows: Option<&'static str>,
    pub gate: Option<Gate>,
}

pub type Prepare = fn(&'static Table, &Tape, &Filters, &mut Filter, &mut Caveats) -> Result<()>;
pub type Countable = fn(&'static Table, &Tape, &Filter, &[Key], &mut Caveats) -> Result<Predicate>;

/// How long a row lasts from its `time_ns`, which decides whether it is in a time window.
#[derive(Clone, Copy)]
pub enum Length {
    /// The sum of these columns. With none, rows are instants.
    Sum(&'static [&'static str]),
    /// Up to, but without, the time in this column.
    Until(&'static str),
}

/// A number that each row may have, of which percentiles can be taken.
#[derive(Clone, Copy)]
pub struct Measure {
    pub name: &'static str,
    pub unit: Unit,
    pub columns: &'static [&'static str],
    /// A value for each of the rows. `None` if it was not observed from start to finish.
    /// Without this function, they are those of its only column.
    pub values: Option<Values>,
}

pub type Values = fn(Rows) -> Vec<Option<u64>>;

#[derive(Clone, Copy, PartialEq)]
pub enum Unit {
    Nanoseconds,
    Bytes,
    /// That of a tracepoint's field, which the kernel does not give.
    Unknown,
}

impl Length {
    /// A stretch of time that has the start and the end of every row of the batch, found at little cost.
    pub fn hull(self, rows: Rows) -> Range<i64> {
        let times = rows.batch.numbers("time_ns");
        let (first, last) = times
            .iter()
            .fold((i64::MAX, i64::MIN), |(first, last), ns| (first.min(*ns), last.max(*ns)));
        // At most twice the greatest, and unlike that it takes many cells a step. A null adds nothing.
        let bound = |column| rows.batch.numbers(column).iter().fold(0, |a, b| a | b) & i64::MAX;
        first..self.columns().iter().copied().map(bound).fold(last, i64::saturating_add)
    }

    pub fn columns(&self) -> &[&'static str] {
        match self {
            Self::Sum(parts) => parts,
            Self::Until(end) => std::slice::from_ref(end),
        }
    }

    /// The function from a row's number to its length, if any of that was observed.
    pub fn reader(self, rows: Rows) -> impl Fn(u32) -> Option<u64> {
        let parts = if let Self::Sum(parts) = self { parts } else { &[] };
        let parts = Vec::from_iter(parts.iter().map(|part| Option::<u64>::reader(rows, part)));
        move |row| parts.iter().filter_map(|part| part(row)).reduce(u64::saturating_add)
    }
}

impl Measure {
    pub fn columns_of(measures: &[Self]) -> impl Iterator<Item = &'static str> {
        measures.iter().flat_map(|measure| measure.columns).copied()
    }

    /// Each measure's values for the whole batch of `rows`, so by row number.
    pub fn of_batch(measures: &[Self], rows: Rows) -> Vec<Vec<Option<u64>>> {
        let all = rows.only(rows.batch.rows().selected);
        let values = |measure: &Self| match measure.values {
            Some(values) => values(all),
            None => all
                .selected
                .iter()
                .copied()
                .map(Option::<u64>::reader(all, measure.columns[0]))
                .collect(),
        };
        measures.iter().map(values).collect()
    }
}

impl Unit {
    /// The ending of a key that has this unit.
    pub fn suffix(self) -> &'static str {
        match self {
            Self::Nanoseconds => "ns",
            Self::Bytes => "bytes",
            Self::Unknown => "value",
        }
    }
}

/// How `compare` and `check` read a table's latencies.
#[derive(Clone, Copy)]
pub struct Gate {
    /// The keys that name a series, which the policy selects by.
    pub keys: &'static [Key],
    /// The keys within a series whose rows are expected to take equally long.
    pub kinds: &'static [Key],
    /// The comm, without what differs from run to run.
    pub comm: Key,
    /// What a regression is put down to, if no part of the latency is.
    pub cause: &'static str,
    /// Rows wait for those of deeper tables, so the deepest regression names the overall cause.
    pub depth: u8,
    /// The table is judged even if the policy does not name it.
    pub is_default: bool,
    /// The rows are waits, of which the fewer the better, so too few for a percentile is a pass.
    pub none_is_good: bool,
    /// Chooses the rows that are gated, and names their series, if the keys alone do not.
    pub series: Option<ChooseSeries>,
    /// Flags the untimed rows that did end, but where no probe could see it.
    pub escapes: Option<fn() -> Predicate>,
}

pub type ChooseSeries = fn(&Tape) -> Result<(Predicate, Rename)>;

/// Maps the value of a table's first gate key to its series' name, if it has one that lasts from
/// run to run.
pub type Rename = Box<dyn Fn(KeyValue) -> Option<Name> + Sync>;

impl Table {
    pub fn key(&self, name: &str) -> Option<Key> {
        self.keys.iter().copied().find(|key| key.name == name)
    }

    pub fn source(&self) -> &'static str {
        source_of(self.name)
    }

    pub fn is_in(&self, tape: &Tape) -> bool {
        tape.tables().contains_key(self.name)
    }

    /// The keys that `--by` names, each once. `thread` is comm, pid and tid, and `all` is none.
    pub fn keys_named(&self, names: &[String]) -> Result<Vec<Key>> {
        let mut keys = Vec::new();
        let spelled_out = names.iter().flat_map(|name| match name.as_str() {
            "thread" => vec!["comm", "pid", "tid"],
            "all" => Vec::new(),
            name => vec![name],
        });
        for name in spelled_out {
            let Some(key) = self.key(name) else {
                let known = Vec::from_iter(self.key_names()).join(", ");
                bail!("{} rows have no {name}: --by takes {known}", self.name);
            };
            keys.extend((!keys.contains(&key)).then_some(key));
        }
        Ok(if names.is_empty() { self.default_keys.into() } else { keys })
    }

    pub fn key_names(&self) -> impl Iterator<Item = &'static str> {
        self.keys.iter().map(|key| key.name).chain(["thread", "all"])
    }
}

impl Filters {
    /// Whether any is of a disk, an op or a file, which most threads' rows lack.
    pub fn are_of_storage(&self) -> bool {
        [Key::DISK, Key::OP, Key::FILE].iter().any(|key| self.values.contains_key(key.name))
    }

    /// Without the filters that mean nothing for `table`. For a command that reads several tables.
    pub fn for_table(&self, table: &Table) -> Self {
        let mut filters = self.clone();
        filters.values.retain(|key, _| table.key(key).is_some());
        filters
    }
}
