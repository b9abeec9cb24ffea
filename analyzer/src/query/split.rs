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
    /// For each part, a value for each key.
    values: Vec<Vec<KeyValue>>,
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
        let mut values = Vec::from_iter((!self.selected.is_empty()).then(Vec::new));
        let mut parts = Vec::new();
        for key in keys {
            match encode(self, key) {
                Encoded { values: only, codes } if codes.is_empty() => {
                    values.iter_mut().for_each(|values| values.push(only[0]));
                }
                encoded => {
                    parts.resize(self.selected.len(), 0);
                    values = subdivide(&mut parts, &values, &encoded);
                }
            }
        }
        if values.len() == 1 {
            return Split {
                values,
                members: self.selected.into(),
                ends: vec![self.selected.len()],
            };
        }
        let mut ends = vec![0; values.len()];
        parts.iter().for_each(|part| ends[*part as usize] += 1);
        ends.iter_mut().fold(0, |start, end| start + std::mem::replace(end, start));
        let mut members = vec![0; parts.len()];
        for (&part, &row) in parts.iter().zip(self.selected) {
            members[ends[part as usize]] = row;
            ends[part as usize] += 1;
        }
        Split { values, members: members.into(), ends }
    }
}

impl Split<'_> {
    /// Each part's values and rows.
    pub fn parts(&self) -> impl Iterator<Item = (&[KeyValue], &[u32])> {
        let starts = [0].into_iter().chain(self.ends.iter().copied());
        let members = starts.zip(&self.ends).map(|(start, end)| &self.members[start..*end]);
        self.values.iter().map(Vec::as_slice).zip(members).filter(|(_, rows)| !rows.is_empty())
    }
}

/// Renumbers each row's part by one more key, and returns the values of the new parts.
fn subdivide(parts: &mut [u32], values: &[Vec<KeyValue>], key: &Encoded) -> Vec<Vec<KeyValue>> {
    let (width, mut subdivided) = (key.values.len(), Vec::new());
    let mut add = |pair: usize| {
        subdivided.push([&values[pair / width][..], &[key.values[pair % width]]].concat());
        subdivided.len() as u32 - 1
    };
    let pairs = parts.iter_mut().zip(&key.codes);
    let pairs = pairs.map(|(part, code)| (*part as usize * width + *code as usize, part));
    if values.len() * width <= FEW {
        pairs.for_each(|(pair, part)| *part = pair as u32);
        (0..values.len() * width).for_each(|pair| _ = add(pair));
    } else if values.len() * width <= MAX_DENSE {
        let mut numbers = vec![None; values.len() * width];
        pairs.for_each(|(pair, part)| *part = *numbers[pair].get_or_insert_with(|| add(pair)));
    } else {
        let mut numbers = FxHashMap::default();
        pairs.for_each(|(pair, part)| *part = *numbers.entry(pair).or_insert_with(|| add(pair)));
    }
    subdivided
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
            // Going through a dictionary that is longer than the batch would cost more than hashing.
            if names.len() > rows.selected.len() {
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
