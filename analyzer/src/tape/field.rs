//! Reads a batch's columns as typed rows.
//!
//! A row is put together from the column slices where it is used. No step of that can fail or has a
//! side effect, so the compiler drops the fields that a loop does not look at.

use iotape_format::{NULL, Op, State};
use serde::Serialize;

use super::batch::cell;
use super::{Name, Origin, Rows};

/// A value that each row has: one column's, or a struct of them from [`row!`].
pub trait Field: Sized {
    /// Adds the columns that a field named `column` is read from.
    fn columns_of(column: &'static str, columns: &mut Vec<&'static str>) {
        columns.push(column);
    }

    /// Returns the function from a row's number to its value.
    fn reader(rows: Rows, column: &'static str) -> impl Fn(u32) -> Self;

    /// All the columns of a row struct.
    fn columns() -> Vec<&'static str> {
        let mut columns = Vec::new();
        Self::columns_of("", &mut columns);
        columns
    }
}

/// Declares a row struct. Each field is read from the column of its name, or the one after `=`.
/// A field whose column the scan did not read is null, or else its type's default.
macro_rules! row {
    ($(#[$meta:meta])* $visibility:vis struct $row:ident {
        $($(#[$field_meta:meta])* $field:ident: $type:ty $(= $column:literal)?,)*
    }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Default)]
        $visibility struct $row {
            $($(#[$field_meta])* pub $field: $type,)*
        }

        impl $crate::tape::Field for $row {
            fn columns_of(_: &'static str, columns: &mut Vec<&'static str>) {
                $(<$type as $crate::tape::Field>::columns_of([$($column,)? stringify!($field)][0], columns);)*
            }

            #[inline(always)]
            fn reader(rows: $crate::tape::Rows, _: &'static str) -> impl Fn(u32) -> Self {
                $(let $field = <$type as $crate::tape::Field>::reader(rows, [$($column,)? stringify!($field)][0]);)*
                #[inline(always)]
                move |row| Self { $($field: $field(row),)* }
            }
        }
    };
}
pub(crate) use row;

impl<'a> Rows<'a> {
    /// The function from a row's number to that row.
    #[inline(always)]
    pub fn reader<R: Field>(self) -> impl Fn(u32) -> R {
        R::reader(self, "")
    }

    #[inline(always)]
    pub fn for_each<R: Field>(self, mut visit: impl FnMut(&R)) {
        let read = self.reader();
        for &row in self.selected {
            visit(&read(row));
        }
    }

    /// One value for each selected row.
    #[inline(always)]
    pub fn map<R: Field, T>(self, value: impl Fn(&R) -> T) -> Vec<T> {
        let read = self.reader();
        let mut values = Vec::with_capacity(self.selected.len());
        for &row in self.selected {
            values.push(value(&read(row)));
        }
        values
    }
}

macro_rules! number_fields {
    ($($type:ty: |$number:ident| $value:expr;)+) => {$(
        impl Field for $type {
            #[inline(always)]
            fn reader(rows: Rows, column: &'static str) -> impl Fn(u32) -> Self {
                let numbers = rows.batch.numbers(column);
                #[inline(always)]
                move |row| {
                    let $number = cell(numbers, row);
                    $value
                }
            }
        }
    )+};
}

// A negative count or duration cannot be true, so it counts as not observed.
number_fields! {
    Option<i64>: |number| (number != NULL).then_some(number);
    i64: |number| if number == NULL { 0 } else { number };
    Option<u64>: |number| u64::try_from(number).ok();
    u64: |number| u64::try_from(number).unwrap_or(0);
    Option<bool>: |number| (number != NULL).then_some(number == 1);
    bool: |number| number == 1;
}

impl Field for Option<Name> {
    #[inline(always)]
    fn reader(rows: Rows, column: &'static str) -> impl Fn(u32) -> Self {
        let (codes, names) = rows.batch.names(column);
        #[inline(always)]
        move |row| names.get(cell(codes, row) as usize).copied()
    }
}

impl Field for Name {
    #[inline(always)]
    fn reader(rows: Rows, column: &'static str) -> impl Fn(u32) -> Self {
        let (read, unknown) = (Option::<Name>::reader(rows, column), Name::default());
        #[inline(always)]
        move |row| read(row).unwrap_or(unknown)
    }
}

/// Reads a column of text through `parse`, which runs once for each distinct string.
#[inline(always)]
pub fn word_reader<W: Copy>(
    rows: Rows,
    column: &'static str,
    parse: impl Fn(&str) -> Option<W>,
) -> impl Fn(u32) -> Option<W> {
    let (codes, names) = rows.batch.names(column);
    let words = Vec::from_iter(names.iter().map(|name| parse(name.as_str())));
    #[inline(always)]
    move |row| *words.get(cell(codes, row) as usize)?
}

/// Makes `Option<Word>` a field. It is `None` for a word that is newer than this release.
macro_rules! word_fields {
    ($($word:ty),+) => {$(
        impl $crate::tape::Field for Option<$word> {
            #[inline(always)]
            fn reader(rows: $crate::tape::Rows, column: &'static str) -> impl Fn(u32) -> Self {
                $crate::tape::word_reader(rows, column, <$word>::parse)
            }
        }
    )+};
}
pub(crate) use word_fields;

word_fields!(Op);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum RowState {
    Done,
    Partial,
    EndUnseen,
    Unfinished,
    /// Still in flight when the last interval closed, in a save or a recording that did not end cleanly.
    LastSeen,
    /// A state that is newer than this release, so nothing says what its times mean.
    #[default]
    Unknown,
}

impl RowState {
    #[inline(always)]
    pub fn is_finished(self) -> bool {
        matches!(self, Self::Done | Self::Partial | Self::EndUnseen)
    }

    /// Whether the row's times reach to its end, or to the recording's.
    #[inline(always)]
    pub fn shows_end(self) -> bool {
        !matches!(self, Self::EndUnseen | Self::Unknown)
    }

    #[inline(always)]
    pub fn is_unfinished(self) -> bool {
        matches!(self, Self::Unfinished | Self::LastSeen)
    }
}

impl Field for RowState {
    #[inline(always)]
    fn reader(rows: Rows, column: &'static str) -> impl Fn(u32) -> Self {
        let read = word_reader(rows, column, move |word| match State::parse(word) {
            _ if rows.batch.is_last_seen => Some(Self::LastSeen),
            Some(State::Done) => Some(Self::Done),
            Some(State::Partial) => Some(Self::Partial),
            Some(State::EndUnseen) => Some(Self::EndUnseen),
            Some(State::Unfinished) => Some(Self::Unfinished),
            _ => None,
        });
        #[inline(always)]
        move |row| read(row).unwrap_or_default()
    }
}

/// Where the scan's time window ends.
#[derive(Clone, Copy, Default)]
pub struct WindowEnd(pub i64);

/// Whether the recording could observe a column at all, which an import may not.
#[derive(Clone, Copy, Default)]
pub struct IsObserved(pub bool);

/// Fields that are the same for all rows of a batch.
macro_rules! batch_fields {
    ($($type:ty: |$rows:pat_param, $column:pat_param| $value:expr;)+) => {$(
        impl Field for $type {
            fn columns_of(_: &'static str, _: &mut Vec<&'static str>) {}

            #[inline(always)]
            fn reader($rows: Rows, $column: &'static str) -> impl Fn(u32) -> Self {
                let value = $value;
                move |_| value
            }
        }
    )+};
}

batch_fields! {
    (): |_, _| ();
    Origin: |rows, _| rows.batch.origin;
    WindowEnd: |rows, _| WindowEnd(rows.window_end_ns);
    IsObserved: |rows, column| IsObserved(!rows.batch.unobserved.contains(&column));
}
