//! What rows can be grouped by.

use std::hash::Hash;
use std::sync::LazyLock;

use serde::Serialize;

use super::Grid;
use crate::tape::Name;

#[derive(Clone, Copy)]
pub struct Key {
    pub name: &'static str,
    pub column: &'static str,
    pub(super) binning: Binning,
    /// The key's values mean nothing beyond their own host.
    pub is_local: bool,
    pub names_a_submitter: bool,
}

/// How a column's value becomes the key's.
#[derive(Clone, Copy)]
pub(super) enum Binning {
    Map(fn(KeyValue) -> KeyValue),
    /// The number of the grid's column.
    Time(Grid),
    /// The recording's host, whatever the row holds.
    Host,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(untagged)]
pub enum KeyValue {
    Number(i64),
    Text(Name),
    Null,
}

impl Key {
    pub const HOST: Self = Self { binning: Binning::Host, ..Self::new("host") };
    pub const DISK: Self = Self::new("disk").local();
    pub const PARTITION: Self = Self::new("partition").local();
    pub const OP: Self = Self::new("op");
    pub const COMM: Self = Self::new("comm").of_submitter();
    pub const PID: Self = Self::new("pid").local().of_submitter();
    pub const TID: Self = Self::new("tid").local().of_submitter();
    pub const CGROUP: Self = Self::new("cgroup").of_submitter();
    pub const FILE: Self = Self::new("file").of_submitter();
    pub const SIZE: Self = Self::new("bytes").mapped("size", |bytes| match bytes.number() {
        Some(bytes @ 0..) => KeyValue::Number(size_class(bytes as u64).min(i64::MAX as u64) as i64),
        _ => KeyValue::Null,
    });

    /// The key whose values are those of the column.
    pub const fn new(column: &'static str) -> Self {
        let binning = Binning::Map(std::convert::identity);
        Self { name: column, column, binning, is_local: false, names_a_submitter: false }
    }

    pub const fn local(self) -> Self {
        Self { is_local: true, ..self }
    }

    const fn of_submitter(self) -> Self {
        Self { names_a_submitter: true, ..self }
    }

    /// A key that is a function of this one's column.
    pub const fn mapped(self, name: &'static str, map: fn(KeyValue) -> KeyValue) -> Self {
        Self { name, binning: Binning::Map(map), ..self }
    }

    /// The number of the column of `grid` in which a row began.
    pub const fn time(grid: Grid) -> Self {
        Self { name: "interval", binning: Binning::Time(grid), ..Self::new("time_ns") }
    }

    /// The key's value for a row whose column holds `name`.
    pub fn of_name(self, name: Name) -> Name {
        match self.binning {
            Binning::Map(map) => map(KeyValue::Text(name)).name().unwrap_or(name),
            _ => name,
        }
    }
}

impl PartialEq for Key {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl KeyValue {
    pub fn name(self) -> Option<Name> {
        if let Self::Text(name) = self { Some(name) } else { None }
    }

    pub fn number(self) -> Option<i64> {
        if let Self::Number(number) = self { Some(number) } else { None }
    }

    pub fn map_name(self, map: fn(Name) -> Name) -> Self {
        self.name().map(map).into()
    }
}

impl From<Option<Name>> for KeyValue {
    fn from(name: Option<Name>) -> Self {
        name.map_or(Self::Null, Self::Text)
    }
}

/// `kworker` for `kworker/u8:2`, whose number differs from run to run.
pub fn role(comm: Name) -> Name {
    static POOLS: LazyLock<[Name; 2]> = LazyLock::new(|| ["kworker", "jbd2"].map(Name::new));
    let Some((pool, _)) = comm.as_str().split_once('/') else { return comm };
    POOLS.iter().copied().find(|known| known.as_str() == pool).unwrap_or(comm)
}

/// The size, rounded up to a power of two.
pub fn size_class(bytes: u64) -> u64 {
    if bytes == 0 { 0 } else { bytes.next_power_of_two() }
}
