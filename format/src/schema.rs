//! How a table is declared. One declaration gives the row type, the schema, the encodings
//! and the redaction rules.

use std::marker::PhantomData;

use crate::redaction::Rule;

/// A table of a recording: a folder of segments whose rows are `R`.
pub struct Table<R> {
    pub name: &'static str,
    rows: PhantomData<fn(R)>,
}

impl<R> Table<R> {
    pub(crate) const fn new(name: &'static str) -> Self {
        Self { name, rows: PhantomData }
    }
}

impl<R: Row> Table<R> {
    pub(crate) fn declaration(&self) -> (&'static str, &'static [Column]) {
        (self.name, R::COLUMNS)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Column {
    pub name: &'static str,
    pub kind: Kind,
    pub rule: Rule,
    pub(crate) nullable: bool,
    pub(crate) pattern: Pattern,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Integer,
    Boolean,
    Text,
}

/// What a column's values usually look like, which decides how they are encoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pattern {
    /// Few distinct values, often in runs.
    Repeating,
    /// Integers that are nearly all distinct.
    Varying,
}

/// A string in one segment, from [`SegmentWriter::text`](crate::SegmentWriter::text).
/// The default is the empty string.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Text(pub(crate) u32);

/// The cell that stands for null. No count, time or [`Text`] comes near it.
pub const NULL: i64 = i64::MIN;

/// A value on its way into a column. Every kind travels as an `i64`, so one encoder serves all.
pub(crate) trait Cell: Copy {
    const KIND: Kind;
    const NULLABLE: bool = false;
    fn cell(self) -> i64;
}

impl Cell for i64 {
    const KIND: Kind = Kind::Integer;
    fn cell(self) -> i64 {
        self
    }
}

impl Cell for bool {
    const KIND: Kind = Kind::Boolean;
    fn cell(self) -> i64 {
        self.into()
    }
}

impl Cell for Text {
    const KIND: Kind = Kind::Text;
    fn cell(self) -> i64 {
        self.0.into()
    }
}

impl<T: Cell> Cell for Option<T> {
    const KIND: Kind = T::KIND;
    const NULLABLE: bool = true;
    fn cell(self) -> i64 {
        self.map_or(NULL, T::cell)
    }
}

/// A row type from [`tables`](crate::tables).
pub trait Row {
    const COLUMNS: &'static [Column];

    /// Fills `cells`, one for each of [`Self::COLUMNS`].
    #[doc(hidden)]
    fn fill(&self, cells: &mut [i64]);
}

/// Declares a row type. Each field is a column, written as `name: Type = Pattern => Rule`.
macro_rules! row {
    ($(#[$doc:meta])* $row:ident { $($(#[$field_doc:meta])* $field:ident: $type:ty = $pattern:ident => $rule:expr,)+ }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default)]
        pub struct $row {
            $($(#[$field_doc])* pub $field: $type,)+
        }

        impl $crate::Row for $row {
            const COLUMNS: &'static [$crate::Column] = &[$($crate::Column {
                name: stringify!($field),
                kind: <$type as $crate::schema::Cell>::KIND,
                rule: $rule,
                nullable: <$type as $crate::schema::Cell>::NULLABLE,
                pattern: $crate::schema::Pattern::$pattern,
            },)+];

            #[inline(always)]
            fn fill(&self, cells: &mut [i64]) {
                cells.copy_from_slice(&[$($crate::schema::Cell::cell(self.$field),)+]);
            }
        }
    };
}
pub(crate) use row;
