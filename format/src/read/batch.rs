//! Decoded rows, handed over as a slice for each column.

use std::borrow::Cow;

use arrow_array::cast::AsArray;
use arrow_array::types::{Int32Type, Int64Type};
use arrow_array::{Array, ArrowPrimitiveType, PrimitiveArray, RecordBatch, StringArray};

use crate::schema::NULL;

/// A run of rows from one row group.
pub struct Batch(pub(super) RecordBatch);

/// One column of a [`Batch`], with a cell for each row.
pub enum Cells<'a> {
    /// Integers, or booleans as 0 and 1. A null is [`NULL`].
    Numbers(Cow<'a, [i64]>),
    /// Indices into the dictionary. A null is negative.
    Texts(Cow<'a, [i32]>, Dictionary),
}

/// The strings of a column, which the batches of one row group usually share.
#[derive(Clone)]
pub struct Dictionary(StringArray);

impl Batch {
    pub fn rows(&self) -> usize {
        self.0.num_rows()
    }

    /// `None` if the column is null throughout, as is one that the file lacks or that was not read.
    pub fn cells(&self, column: &str) -> Option<Cells<'_>> {
        let array = self.0.column_by_name(column).filter(|it| it.null_count() < it.len())?;
        if let Some(integers) = array.as_primitive_opt::<Int64Type>() {
            return Some(Cells::Numbers(values(integers, NULL)));
        }
        if let Some(booleans) = array.as_boolean_opt() {
            return Some(Cells::Numbers(match booleans.true_count() == booleans.len() {
                true => vec![1; booleans.len()].into(),
                false => booleans.iter().map(|is| is.map_or(NULL, i64::from)).collect(),
            }));
        }
        if let Some(plain) = array.as_string_opt() {
            let codes = (0..).zip(plain).map(|(row, text)| text.map_or(-1, |_| row));
            return Some(Cells::Texts(codes.collect(), Dictionary(plain.clone())));
        }
        let encoded = array.as_dictionary_opt::<Int32Type>()?;
        let dictionary = Dictionary(encoded.values().as_string_opt()?.clone());
        Some(Cells::Texts(values(encoded.keys(), -1), dictionary))
    }

    /// A column of integers or booleans, row by row.
    pub fn numbers(&self, column: &str) -> Vec<Option<i64>> {
        let Some(Cells::Numbers(cells)) = self.cells(column) else {
            return vec![None; self.rows()];
        };
        cells.iter().map(|cell| Some(*cell).filter(|cell| *cell != NULL)).collect()
    }

    /// A column of text, row by row. Calls `convert` once for each distinct string.
    pub fn texts<T: Clone>(&self, column: &str, convert: impl Fn(&str) -> T) -> Vec<Option<T>> {
        let Some(Cells::Texts(codes, dictionary)) = self.cells(column) else {
            return vec![None; self.rows()];
        };
        let converted = Vec::from_iter(dictionary.texts().map(convert));
        codes.iter().map(|code| converted.get(*code as usize).cloned()).collect()
    }
}

impl Dictionary {
    pub fn texts(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(Option::unwrap_or_default)
    }

    /// Whether both are the same memory, so that what was derived from one holds for the other.
    pub fn is(&self, other: &Self) -> bool {
        self.0.offsets().ptr_eq(other.0.offsets()) && self.0.values().ptr_eq(other.0.values())
    }
}

fn values<T: ArrowPrimitiveType>(
    array: &PrimitiveArray<T>,
    null: T::Native,
) -> Cow<'_, [T::Native]> {
    let Some(nulls) = array.nulls().filter(|nulls| nulls.null_count() > 0) else {
        return array.values()[..].into();
    };
    let mut cells = vec![null; array.len()];
    nulls.valid_indices().for_each(|row| cells[row] = array.values()[row]);
    cells.into()
}
