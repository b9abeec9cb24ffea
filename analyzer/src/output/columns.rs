//! The typed columns of a result.

use std::borrow::Cow;
use std::ops::Range;

use anyhow::Result;
use serde::Serialize;
use serde_json::{Value, json};

use super::{ABSENT, TextTable};
use crate::query::{Distribution, Statistic, Unit};
use crate::units;

/// What a column's values are, which decides how people see them.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Text,
    /// A number that names something, such as a PID.
    Id,
    Count,
    /// A count that is usually 0. It is shown last, and only if some row has one.
    RareCount,
    Duration,
    Bytes,
    /// From 0 to 1.
    Share,
    PerSecond,
    BytesPerSecond,
    /// A list of buckets with these keys. CSV has a line for each.
    Buckets([&'static str; 3]),
}

impl From<Unit> for Kind {
    fn from(unit: Unit) -> Self {
        match unit {
            Unit::Nanoseconds => Self::Duration,
            Unit::Bytes => Self::Bytes,
            Unit::Unknown => Self::Count,
        }
    }
}

type Getter<'a, R, T> = Box<dyn Fn(&R) -> T + 'a>;

pub(super) struct Column<'a, R> {
    /// The object that holds the key in JSON. In CSV it is a prefix: `queue_p99_ns`.
    parent: Option<&'static str>,
    key: Cow<'a, str>,
    pub kind: Kind,
    /// `None` if the row lacks the key altogether.
    value: Getter<'a, R, Option<Value>>,
}

/// A column of the table that people see.
struct Shown<'a, R> {
    heading: String,
    kind: Kind,
    /// The index of the column whose values it shows, or else its own way to make a cell.
    cell: Result<usize, Getter<'a, R, String>>,
}

pub struct Columns<'a, R> {
    pub(super) all: Vec<Column<'a, R>>,
    shown: Vec<Shown<'a, R>>,
}

impl<'a, R> Columns<'a, R> {
    pub fn new() -> Self {
        Self { all: Vec::new(), shown: Vec::new() }
    }

    /// Adds a column to JSON and CSV.
    pub fn with<V: Serialize>(
        self,
        key: impl Into<Cow<'a, str>>,
        value: impl Fn(&R) -> V + 'a,
    ) -> Self {
        self.sparse(key, move |row| Some(value(row)))
    }

    /// Adds a column whose key is left out of JSON wherever `value` gives `None`.
    pub fn sparse<V: Serialize>(
        mut self,
        key: impl Into<Cow<'a, str>>,
        value: impl Fn(&R) -> Option<V> + 'a,
    ) -> Self {
        let value = Box::new(move |row: &R| value(row).map(|value| json!(value)));
        self.all.push(Column { parent: None, key: key.into(), kind: Kind::Text, value });
        self
    }

    /// Shows the last column to people too.
    pub fn shown(mut self, heading: &str, kind: Kind) -> Self {
        self.shown.push(Shown { heading: heading.into(), kind, cell: Ok(self.all.len() - 1) });
        self
    }

    /// Adds a column for people alone. It is left out if every cell is empty.
    pub fn words(mut self, heading: &str, kind: Kind, cell: impl Fn(&R) -> String + 'a) -> Self {
        self.shown.push(Shown { heading: heading.into(), kind, cell: Err(Box::new(cell)) });
        self
    }

    /// Drops some columns, none of which may come before one that is shown.
    pub fn without(mut self, keys: &[&str]) -> Self {
        self.all.retain(|column| !keys.contains(&&*column.key));
        self
    }

    /// Applies `add` only if `condition` holds.
    pub fn when(self, condition: bool, add: impl FnOnce(Self) -> Self) -> Self {
        if condition { add(self) } else { self }
    }

    /// Puts the columns that `add` adds into an object of their own.
    pub fn nested(self, parent: &'static str, add: impl FnOnce(Self) -> Self) -> Self {
        let first = self.all.len();
        let mut columns = add(self);
        columns.all[first..].iter_mut().for_each(|column| column.parent = Some(parent));
        columns
    }

    /// A time in nanoseconds as `KEY_ns`, and in RFC 3339 as `KEY`.
    pub fn time(self, key: &'static str, ns: impl Fn(&R) -> i64 + Copy + 'a) -> Self {
        self.with(format!("{key}_ns"), ns).with(key, move |row| units::rfc3339(ns(row)))
    }

    /// Each of `statistics`, as `p99_ns` or `p99_bytes`. People see those that are `shown`.
    pub fn statistics(
        mut self,
        (statistics, shown): (&[Statistic], &[Statistic]),
        unit: Unit,
        of: impl Fn(&R) -> &Distribution + Copy + 'a,
    ) -> Self {
        for &statistic in statistics {
            let key = format!("{}_{}", statistic.key(), unit.suffix());
            self = self
                .with(key, move |row| of(row).get(statistic))
                .when(shown.contains(&statistic), |it| it.shown(statistic.heading(), unit.into()));
        }
        self
    }

    /// The count and every statistic of some durations.
    pub fn distribution(self, of: impl Fn(&R) -> &Distribution + Copy + 'a) -> Self {
        self.with("count", move |row| of(row).count).shown("count", Kind::Count).statistics(
            (&Statistic::ALL, &Statistic::ALL),
            Unit::Nanoseconds,
            of,
        )
    }

    /// Each bucket reaches from its low bound up to, but without, its high one.
    pub fn histogram(self, unit: Unit, of: impl Fn(&R) -> &Distribution + 'a) -> Self {
        let keys @ [low, high, count] = match unit {
            Unit::Nanoseconds => ["low_ns", "high_ns", "count"],
            Unit::Bytes => ["low_bytes", "high_bytes", "count"],
            Unit::Unknown => ["low_value", "high_value", "count"],
        };
        let bucket = move |(at, rows): (Range<u64>, u64)| json!({ low: at.start, high: at.end, count: rows });
        let mut columns =
            self.with("histogram", move |row| Vec::from_iter(of(row).histogram().map(bucket)));
        columns.all.last_mut().expect("it was just added").kind = Kind::Buckets(keys);
        columns
    }

    pub fn object(&self, row: &R) -> Value {
        let mut object = json!({});
        for Column { parent, key, value, .. } in &self.all {
            let Some(value) = value(row) else { continue };
            match parent {
                Some(parent) => object[parent][&**key] = value,
                None => object[&**key] = value,
            }
        }
        object
    }

    pub fn objects<'r>(&self, rows: impl IntoIterator<Item = &'r R>) -> Value
    where
        R: 'r,
    {
        rows.into_iter().map(|row| self.object(row)).collect()
    }

    /// The table that people see.
    pub fn table(&self, rows: &[R]) -> TextTable {
        let mut shown = Vec::from_iter(&self.shown);
        shown.sort_by_key(|it| (it.heading.is_empty(), it.kind == Kind::RareCount));
        shown.into_iter().fold(TextTable::unbounded(), |table, Shown { heading, kind, cell }| {
            let cells = rows.iter().map(|row| match cell {
                Ok(index) => kind.spell(&self.all[*index].value(row)),
                Err(cell) => cell(row),
            });
            table.column(heading, *kind != Kind::Text, cells).unless_blank()
        })
    }
}

impl<R> Column<'_, R> {
    pub fn value(&self, row: &R) -> Value {
        (self.value)(row).unwrap_or_default()
    }

    /// The column's headers in CSV.
    pub fn headers(&self) -> Vec<String> {
        match (self.parent, self.kind) {
            (_, Kind::Buckets(keys)) => keys.map(|key| format!("{}_{key}", self.key)).into(),
            (Some(parent), _) => vec![format!("{parent}_{}", self.key)],
            (None, _) => vec![self.key.to_string()],
        }
    }
}

impl Kind {
    pub fn spell(self, value: &Value) -> String {
        match (self, value.as_u64(), value.as_f64()) {
            (Self::RareCount, None | Some(0), _) => String::new(),
            (Self::Count | Self::RareCount, Some(count), _) => units::count(count),
            (Self::Duration, Some(ns), _) => units::duration(ns),
            (Self::Bytes, Some(bytes), _) => units::bytes(bytes),
            (Self::Share, _, Some(share)) => units::percent(share),
            (Self::PerSecond, _, Some(rate)) => units::rate(rate),
            (Self::BytesPerSecond, _, Some(rate)) => format!("{}/s", units::bytes(rate as u64)),
            _ => match value {
                Value::Null => ABSENT.into(),
                Value::String(text) => text.clone(),
                other => other.to_string(),
            },
        }
    }
}
