//! Decoded rows, handed over a column at a time.

use arrow_array::cast::AsArray;
use arrow_array::types::{Int32Type, Int64Type};
use arrow_array::{Array, RecordBatch};

/// A run of rows from one row group.
///
/// Each method calls `set` for each of `rows` with that row's value. A column that the file lacks,
/// or that was not asked for, is null throughout.
pub struct Batch(pub(super) RecordBatch);

impl Batch {
    pub fn rows(&self) -> usize {
        self.0.num_rows()
    }

    pub fn integers<R>(&self, column: &str, rows: &mut [R], set: impl Fn(&mut R, Option<i64>)) {
        match self.0.column_by_name(column).and_then(|array| array.as_primitive_opt::<Int64Type>())
        {
            Some(array) if array.null_count() == 0 => {
                fill(rows, array.values().iter().copied().map(Some), set);
            }
            Some(array) => fill(rows, array.iter(), set),
            None => fill(rows, std::iter::repeat(None), set),
        }
    }

    pub fn booleans<R>(&self, column: &str, rows: &mut [R], set: impl Fn(&mut R, Option<bool>)) {
        match self.0.column_by_name(column).and_then(|array| array.as_boolean_opt()) {
            Some(array) => fill(rows, array.iter(), set),
            None => fill(rows, std::iter::repeat(None), set),
        }
    }

    /// Calls `convert` once for each dictionary entry in use, rather than once for each row.
    pub fn texts<R, T: Clone>(
        &self,
        column: &str,
        rows: &mut [R],
        convert: impl Fn(&str) -> T,
        set: impl Fn(&mut R, Option<T>),
    ) {
        let array = self.0.column_by_name(column);
        let Some(array) = array.and_then(|array| array.as_dictionary_opt::<Int32Type>()) else {
            return fill(rows, std::iter::repeat(None), set);
        };
        let texts = array.values().as_string::<i32>();
        let mut converted = vec![None; texts.len()];
        let mut look_up = |key: i32| {
            let slot = converted.get_mut(key as usize)?;
            Some(slot.get_or_insert_with(|| convert(texts.value(key as usize))).clone())
        };
        match array.keys() {
            keys if keys.null_count() == 0 => {
                fill(rows, keys.values().iter().map(|key| look_up(*key)), set);
            }
            keys => fill(rows, keys.iter().map(|key| look_up(key?)), set),
        }
    }
}

fn fill<R, T>(rows: &mut [R], values: impl Iterator<Item = T>, set: impl Fn(&mut R, T)) {
    rows.iter_mut().zip(values).for_each(|(row, value)| set(row, value));
}
