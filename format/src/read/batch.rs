//! Decoded rows, handed over a column at a time.

use arrow_array::cast::AsArray;
use arrow_array::types::{Int32Type, Int64Type};
use arrow_array::{Array, RecordBatch};

/// A dictionary of up to this many strings is converted whole, which costs less than checking in
/// each row whether its entry has been converted.
const FEW_TEXTS: usize = 32;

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
            Some(array) if array.true_count() == array.len() => {
                fill(rows, std::iter::repeat(Some(true)), set);
            }
            Some(array) => fill(rows, array.iter(), set),
            None => fill(rows, std::iter::repeat(None), set),
        }
    }

    /// Calls `convert` at most once for each dictionary entry, rather than once for each row.
    pub fn texts<R, T: Clone>(
        &self,
        column: &str,
        rows: &mut [R],
        convert: impl Fn(&str) -> T,
        set: impl Fn(&mut R, Option<T>),
    ) {
        let array = self.0.column_by_name(column);
        if let Some(plain) = array.and_then(|array| array.as_string_opt::<i32>()) {
            return fill(rows, plain.iter().map(|text| text.map(&convert)), set);
        }
        let Some(array) = array.and_then(|array| array.as_dictionary_opt::<Int32Type>()) else {
            return fill(rows, std::iter::repeat(None), set);
        };
        let texts = array.values().as_string::<i32>();
        if texts.len() <= FEW_TEXTS && array.keys().null_count() == 0 {
            let converted = Vec::from_iter((0..texts.len()).map(|key| convert(texts.value(key))));
            let keys = array.keys().values().iter();
            return fill(rows, keys.map(|key| converted.get(*key as usize).cloned()), set);
        }
        let mut converted = vec![None; texts.len()];
        let mut look_up = |key: i32| {
            let slot = converted.get_mut(key as usize)?;
            Some(slot.get_or_insert_with(|| convert(texts.value(key as usize))).clone())
        };
        fill(rows, array.keys().iter().map(|key| look_up(key?)), set);
    }
}

fn fill<R, T>(rows: &mut [R], values: impl Iterator<Item = T>, set: impl Fn(&mut R, T)) {
    rows.iter_mut().zip(values).for_each(|(row, value)| set(row, value));
}
