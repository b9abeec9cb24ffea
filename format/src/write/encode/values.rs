//! A column's values, without its nulls, in the encoding that suits it.

use std::iter::once;
use std::mem;

use parquet::basic::Encoding;
use parquet::data_type::ByteArray;
use parquet::file::statistics::Statistics;
use rustc_hash::FxHashMap;

use super::bits::{pack, width};
use super::delta::Deltas;
use super::runs::Runs;
use crate::schema::Pattern;
use crate::write::texts::Texts;
use crate::{Column, Kind};

pub enum Values {
    Booleans(Runs),
    Varying(Varying),
    Integers(Dictionary),
    Texts(Dictionary),
}

/// Integers that vary. A short duration takes few values, and is smallest as a dictionary. So each row
/// group begins as one, and turns to deltas once it has many.
#[derive(Default)]
pub struct Varying {
    dictionary: Dictionary,
    rows: usize,
    deltas: Deltas,
    has_turned: bool,
}

/// A dictionary pays up to this many entries, if each serves this many rows.
const MAX_ENTRIES: usize = 1024;
const MIN_ROWS_PER_ENTRY: usize = 32;

impl Varying {
    fn push_run(&mut self, cell: i64, count: usize) {
        if self.has_turned {
            return self.deltas.push_run(cell, count);
        }
        self.dictionary.push(cell, count);
        self.count_rows(count);
    }

    fn push_each(&mut self, cells: &[i64]) {
        if self.has_turned {
            return self.deltas.extend(cells.iter().copied());
        }
        self.dictionary.push_each(cells);
        self.count_rows(cells.len());
    }

    fn count_rows(&mut self, count: usize) {
        self.rows += count;
        if self.dictionary.entries.len() > MAX_ENTRIES {
            self.turn();
        }
    }

    fn turn(&mut self) {
        let Dictionary { entries, rows, .. } = &self.dictionary;
        rows.values().for_each(|index| self.deltas.extend(once(entries[index as usize])));
        self.dictionary.take_entries();
        self.has_turned = true;
    }

    /// Ends the row group, and returns whether it stays a dictionary.
    fn settle(&mut self) -> bool {
        if self.dictionary.entries.len() * MIN_ROWS_PER_ENTRY > mem::take(&mut self.rows) {
            self.turn();
        }
        !mem::take(&mut self.has_turned)
    }
}

pub struct Encoded {
    pub encoding: Encoding,
    /// The dictionary's number of entries, and its page.
    pub dictionary: Option<(usize, Vec<u8>)>,
    pub statistics: Statistics,
}

impl Values {
    pub fn new(column: &Column) -> Self {
        match (column.kind, column.pattern) {
            (Kind::Boolean, _) => Self::Booleans(Runs::default()),
            (Kind::Text, _) => Self::Texts(Dictionary::default()),
            (Kind::Integer, Pattern::Repeating) => Self::Integers(Dictionary::default()),
            (Kind::Integer, Pattern::Varying) => Self::Varying(Varying::default()),
        }
    }

    pub fn push_run(&mut self, cell: i64, count: usize) {
        match self {
            Self::Booleans(runs) => runs.push(cell as u32, count),
            Self::Varying(varying) => varying.push_run(cell, count),
            Self::Integers(dictionary) | Self::Texts(dictionary) => dictionary.push(cell, count),
        }
    }

    pub fn push_each(&mut self, cells: &[i64]) {
        match self {
            Self::Booleans(runs) => runs.push_each(cells.iter().map(|&cell| cell as u32)),
            Self::Varying(varying) => varying.push_each(cells),
            Self::Integers(dictionary) | Self::Texts(dictionary) => dictionary.push_each(cells),
        }
    }

    pub fn bytes(&self) -> usize {
        match self {
            Self::Booleans(runs) => runs.bytes(1),
            Self::Varying(varying) => varying.dictionary.bytes() + varying.deltas.bytes(),
            Self::Integers(dictionary) | Self::Texts(dictionary) => dictionary.bytes(),
        }
    }

    /// Writes all the values and resets the encoder.
    pub fn write(&mut self, out: &mut Vec<u8>, nulls: u64, texts: &Texts) -> Encoded {
        let nulls = Some(nulls);
        let of_integers = |bounds: Option<(i64, i64)>| {
            let (least, most) = bounds.unzip();
            Statistics::int64(least, most, None, nulls, false)
        };
        let with_integers = |entries: Vec<i64>| {
            let bounds = entries.iter().copied().min().zip(entries.iter().copied().max());
            let page = entries.iter().flat_map(|entry| entry.to_le_bytes()).collect();
            with_dictionary(entries.len(), page, of_integers(bounds))
        };
        match self {
            Self::Booleans(runs) => {
                pack(out, runs.values(), 1);
                runs.clear();
                Encoded {
                    encoding: Encoding::PLAIN,
                    dictionary: None,
                    statistics: Statistics::boolean(None, None, None, nulls, false),
                }
            }
            Self::Varying(varying) => match varying.settle() {
                // zstd codes common bytes in fewer bits, so whole bytes end up smaller than packed bits.
                true => with_integers(varying.dictionary.write(out, u8::BITS)),
                false => {
                    let bounds = varying.deltas.write(out);
                    let encoding = if bounds.is_some() {
                        Encoding::DELTA_BINARY_PACKED
                    } else {
                        Encoding::PLAIN
                    };
                    Encoded { encoding, dictionary: None, statistics: of_integers(bounds) }
                }
            },
            Self::Integers(dictionary) => with_integers(dictionary.write(out, 1)),
            Self::Texts(dictionary) => {
                let entries: Vec<_> =
                    dictionary.write(out, 1).into_iter().map(|cell| texts.get(cell)).collect();
                let [least, most] = [entries.iter().min(), entries.iter().max()]
                    .map(|text| text.map(|&text| ByteArray::from(text)));
                let page = entries.iter().flat_map(|text| {
                    (text.len() as u32).to_le_bytes().into_iter().chain(text.bytes())
                });
                with_dictionary(
                    entries.len(),
                    page.collect(),
                    Statistics::byte_array(least, most, None, nulls, false),
                )
            }
        }
    }
}

/// A column of nothing but nulls needs no dictionary.
fn with_dictionary(entries: usize, page: Vec<u8>, statistics: Statistics) -> Encoded {
    let encoding = if entries > 0 { Encoding::RLE_DICTIONARY } else { Encoding::PLAIN };
    Encoded { encoding, dictionary: (entries > 0).then_some((entries, page)), statistics }
}

#[inline(always)]
fn index_of(cell: i64, index: &mut FxHashMap<i64, u32>, entries: &mut Vec<i64>) -> u32 {
    index.get(&cell).copied().unwrap_or_else(|| add_entry(cell, index, entries))
}

#[cold]
fn add_entry(cell: i64, index: &mut FxHashMap<i64, u32>, entries: &mut Vec<i64>) -> u32 {
    index.insert(cell, entries.len() as u32);
    entries.push(cell);
    entries.len() as u32 - 1
}

#[derive(Default)]
pub struct Dictionary {
    entries: Vec<i64>,
    index: FxHashMap<i64, u32>,
    rows: Runs,
}

impl Dictionary {
    #[inline]
    fn push(&mut self, cell: i64, count: usize) {
        self.rows.push(index_of(cell, &mut self.index, &mut self.entries), count);
    }

    fn push_each(&mut self, cells: &[i64]) {
        let Self { entries, index, rows } = self;
        rows.push_each(cells.iter().map(|&cell| index_of(cell, index, entries)));
    }

    fn index_width(&self) -> u32 {
        width(self.entries.len().saturating_sub(1) as u64).max(1)
    }

    fn bytes(&self) -> usize {
        self.entries.len() * size_of::<i64>() + self.rows.bytes(self.index_width())
    }

    /// Writes each row's index in a multiple of `unit` bits, returns the entries, and resets the
    /// dictionary.
    fn write(&mut self, out: &mut Vec<u8>, unit: u32) -> Vec<i64> {
        if !self.entries.is_empty() {
            let width = self.index_width().next_multiple_of(unit);
            out.push(width as u8);
            self.rows.write(out, width);
        }
        self.take_entries()
    }

    fn take_entries(&mut self) -> Vec<i64> {
        self.rows.clear();
        self.index.clear();
        mem::take(&mut self.entries)
    }
}
