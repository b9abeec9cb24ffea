//! Splits the rows of a batch by their keys' values.
//!
//! Rows are numbered by dictionary code, so a name is compared once a batch and never once a row.
//! Consumers then go a group at a time, which makes rows alike enough for branches to be predicted.

use std::borrow::Cow;

use iotape_format::NULL;
use rustc_hash::FxHashMap;

use super::key::Binning;
use super::{Key, KeyValue};
use crate::tape::{Column, Field, Rows};

/// Up to this many combinations of codes each get a part, whether rows have them or not.
const FEW: usize = 32;

/// The most combinations of codes that are looked up in an array rather than a hash map.
const MAX_DENSE: usize = 1 << 14;

/// Some rows, in parts. Several parts may have the same values.
pub struct Split<'a> {
    /// A value for each key, part after part.
    values: Vec<KeyValue>,
    /// The rows' numbers, part after part.
    members: Cow<'a, [u32]>,
    /// Where each part ends in `members`.
    ends: Vec<usize>,
}

/// One key's values, and each row's index into them. There are no indices if there is one value.
struct Encoded {
    values: Vec<KeyValue>,
    codes: Vec<u32>,
}

impl<'a> Rows<'a> {
    pub fn split(self, keys: &[Key]) -> Split<'a> {
        // For each key, each part's value.
        let (mut columns, mut count) = (Vec::<Vec<KeyValue>>::new(), self.selected.len().min(1));
        let mut parts = Vec::new();
        for key in keys {
            let Encoded { values, codes } = encode(self, key);
            if codes.is_empty() {
                columns.push(values.repeat(count));
                continue;
            }
            parts.resize(self.selected.len(), 0);
            let pairs = subdivide(&mut parts, count, &codes, values.len());
            for column in &mut columns {
                *column = pairs.iter().map(|pair| column[pair / values.len()]).collect();
            }
            columns.push(pairs.iter().map(|pair| values[pair % values.len()]).collect());
            count = pairs.len();
        }
        let values = (0..count).flat_map(|part| columns.iter().map(move |it| it[part])).collect();
        if count == 1 {
            return Split {
                values,
                members: self.selected.into(),
                ends: vec![self.selected.len()],
            };
        }
        let (members, ends) = sort_by_part(self.selected, &parts, count);
        Split { values, members: members.into(), ends }
    }

    /// Each value of `key` with a number of rows, which takes no sorting. A value may come several times.
    pub fn count_by(self, key: &Key) -> impl Iterator<Item = (KeyValue, u64)> {
        let Encoded { values, codes } = encode(self, key);
        let mut counts = vec![0; values.len()];
        match codes.is_empty() {
            true => counts.fill(self.selected.len() as u64),
            false => codes.iter().for_each(|code| counts[*code as usize] += 1),
        }
        values.into_iter().zip(counts).filter(|(_, count)| *count > 0)
    }
}

/// A stable counting sort, which also returns where each part ends. With few parts, each increment
/// would wait for the last, so several stretches of the rows take turns, with counters of their own.
fn sort_by_part(rows: &[u32], parts: &[u32], count: usize) -> (Vec<u32>, Vec<usize>) {
    const STRETCHES: usize = 4;
    let length = parts.len().div_ceil(STRETCHES);
    // First the sizes, then the starts, and at last the ends.
    let mut next = vec![[0u32; STRETCHES]; count];
    for step in 0..length {
        for stretch in 0..STRETCHES {
            let Some(part) = parts.get(stretch * length + step) else { continue };
            let sizes = &mut next[*part as usize];
            sizes[stretch] += 1;
        }
    }
    next.as_flattened_mut()
        .iter_mut()
        .fold(0, |start, size| start + std::mem::replace(size, start));
    let mut members = vec![0; parts.len()];
    for step in 0..length {
        for stretch in 0..STRETCHES {
            let at = stretch * length + step;
            let Some(part) = parts.get(at) else { continue };
            let places = &mut next[*part as usize];
            members[places[stretch] as usize] = rows[at];
            places[stretch] += 1;
        }
    }
    (members, next.iter().map(|ends| ends[STRETCHES - 1] as usize).collect())
}

impl Split<'_> {
    /// Each part's values and rows.
    pub fn parts(&self) -> impl Iterator<Item = (&[KeyValue], &[u32])> {
        let starts = [0].into_iter().chain(self.ends.iter().copied());
        let members = starts.zip(&self.ends).map(|(start, end)| &self.members[start..*end]);
        let keys = self.values.len().checked_div(self.ends.len()).unwrap_or(0);
        (0..self.ends.len())
            .map(move |part| &self.values[part * keys..][..keys])
            .zip(members)
            .filter(|(_, rows)| !rows.is_empty())
    }
}

/// Renumbers each row's part, of `count`, by its code, of `width`. Returns for each new part its old
/// number times `width`, plus its code.
fn subdivide(parts: &mut [u32], count: usize, codes: &[u32], width: usize) -> Vec<usize> {
    let pairs = parts.iter_mut().zip(codes);
    let pairs = pairs.map(|(part, code)| (*part as usize * width + *code as usize, part));
    if count * width <= FEW {
        pairs.for_each(|(pair, part)| *part = pair as u32);
        return (0..count * width).collect();
    }
    let mut used = Vec::new();
    let mut add = |pair: usize| {
        used.push(pair);
        used.len() as u32 - 1
    };
    if count * width <= MAX_DENSE {
        let mut numbers = vec![None; count * width];
        pairs.for_each(|(pair, part)| *part = *numbers[pair].get_or_insert_with(|| add(pair)));
    } else {
        let mut numbers = FxHashMap::with_capacity_and_hasher(codes.len(), Default::default());
        pairs.for_each(|(pair, part)| *part = *numbers.entry(pair).or_insert_with(|| add(pair)));
    }
    used
}

fn encode(rows: Rows, key: &Key) -> Encoded {
    let constant = |value| Encoded { values: vec![value], codes: Vec::new() };
    let number = |cell| if cell == NULL { KeyValue::Null } else { KeyValue::Number(cell) };
    match (key.binning, rows.batch.column(key.column)) {
        (Binning::Host, _) => constant(KeyValue::Text(rows.batch.origin.host)),
        (Binning::Time(grid), _) => {
            let time_ns = i64::reader(rows, key.column);
            by_number(rows, |row| grid.column_at(time_ns(row)) as i64, KeyValue::Number)
        }
        (Binning::Map(map), None) => constant(map(KeyValue::Null)),
        (Binning::Map(map), Some(Column::Numbers(cells))) => match is_constant(cells) {
            true => constant(map(number(cells[0]))),
            false => by_number(rows, |row| cells[row as usize], |cell| map(number(cell))),
        },
        (Binning::Map(map), Some(Column::Names(codes, names))) => {
            let value = |code: i64| map(names.get(code as usize).copied().into());
            if is_constant(codes) {
                return constant(value(codes[0].into()));
            }
            // Going through a dictionary that is much longer than the batch would cost more than hashing.
            if names.len() > 4 * rows.selected.len() {
                return by_number(rows, |row| codes[row as usize].into(), value);
            }
            let null = names.len() as u32;
            let code = |row: &u32| (codes[*row as usize] as u32).min(null);
            let values = (0..=null.into()).map(value).collect();
            Encoded { values, codes: rows.selected.iter().map(code).collect() }
        }
    }
}

fn is_constant<T: Copy + Eq>(cells: &[T]) -> bool {
    cells[1..] == cells[..cells.len() - 1]
}

fn by_number(rows: Rows, cell: impl Fn(u32) -> i64, value: impl Fn(i64) -> KeyValue) -> Encoded {
    let (mut values, mut known, mut last) = (Vec::new(), FxHashMap::default(), None);
    let code = |row: &u32| match (cell(*row), last) {
        (cell, Some((same, code))) if cell == same => code,
        (cell, _) => {
            let code = *known.entry(cell).or_insert_with(|| {
                values.push(value(cell));
                values.len() as u32 - 1
            });
            last.insert((cell, code)).1
        }
    };
    let codes = rows.selected.iter().map(code).collect();
    Encoded { values, codes }
}
