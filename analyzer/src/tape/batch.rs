//! A few thousand rows as a slice for each column, and a selection of those rows.

use std::borrow::Cow;
use std::sync::Arc;

use anyhow::Result;
use iotape_format::NULL;
use iotape_format::read::{BATCH_ROWS, Cells, Damage, Dictionary, RowGroup};

use super::Name;

/// Which recording of a fleet some rows are from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Origin {
    pub host: Name,
    pub tape: u16,
}

pub struct Batch<'a> {
    pub origin: Origin,
    /// The rows come from `inflight`, so what became of them is unknown.
    pub is_last_seen: bool,
    /// Columns that an imported capture could not observe. They hold 0, so that sums work.
    pub unobserved: &'a [&'static str],
    columns: Vec<(&'static str, Column<'a>)>,
    /// The numbers of all rows.
    all: &'a [u32],
}

/// A cell for each row, and then copies of the last. With one length for all, a read needs no check.
pub type Padded<T> = [T; BATCH_ROWS];

pub enum Column<'a> {
    /// A null is [`NULL`].
    Numbers(Cow<'a, [i64]>),
    /// Indices into the names. Any other index is a null.
    Names(Cow<'a, [i32]>, Arc<[Name]>),
}

/// Some rows of a batch.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    pub batch: &'a Batch<'a>,
    /// In rising order.
    pub selected: &'a [u32],
    /// Where the scan's time window ends.
    pub window_end_ns: i64,
}

impl<'a> Batch<'a> {
    /// Decodes `columns`. On an error, `each` may have seen some of the rows already.
    pub fn read(
        group: &RowGroup,
        columns: &[&'static str],
        mut each: impl FnMut(Batch),
    ) -> Result<(), Damage> {
        let (mut all, mut interned) = (Vec::new(), vec![None; columns.len()]);
        group.read(columns, |decoded| {
            all.extend(all.len() as u32..decoded.rows() as u32);
            let columns = columns.iter().zip(&mut interned).filter_map(|(name, interned)| {
                Some((*name, Column::new(decoded.cells(name)?, interned)))
            });
            each(Batch {
                origin: Origin::default(),
                is_last_seen: false,
                unobserved: &[],
                columns: columns.collect(),
                all: &all[..decoded.rows()],
            });
        })
    }

    pub fn with_context(
        self,
        origin: Origin,
        is_last_seen: bool,
        unobserved: &'a [&'static str],
    ) -> Self {
        Self { origin, is_last_seen, unobserved, ..self }
    }

    /// `None` if the column is null throughout, or was not read.
    pub fn column(&self, name: &str) -> Option<&Column<'a>> {
        self.columns.iter().find(|(own, _)| *own == name).map(|(_, column)| column)
    }

    pub fn numbers(&self, name: &str) -> &Padded<i64> {
        static NULLS: Padded<i64> = [NULL; _];
        match self.column(name) {
            Some(Column::Numbers(numbers)) => numbers.first_chunk().expect("it was padded"),
            _ => &NULLS,
        }
    }

    /// Each row's index into the names, and the names.
    pub fn names(&self, name: &str) -> (&Padded<i32>, &[Name]) {
        static NULLS: Padded<i32> = [-1; _];
        match self.column(name) {
            Some(Column::Names(codes, names)) => {
                (codes.first_chunk().expect("it was padded"), names)
            }
            _ => (&NULLS, &[]),
        }
    }

    pub fn rows(&self) -> Rows<'_> {
        Rows { batch: self, selected: self.all, window_end_ns: i64::MAX }
    }
}

impl<'a> Column<'a> {
    /// `interned` keeps the last dictionary's names, since the next batch usually has the same.
    fn new(cells: Cells<'a>, interned: &mut Option<(Dictionary, Arc<[Name]>)>) -> Self {
        match cells {
            Cells::Numbers(numbers) => Self::Numbers(padded(numbers)),
            Cells::Texts(codes, dictionary) => {
                interned.take_if(|(known, _)| !known.is(&dictionary));
                let (_, names) = interned.get_or_insert_with(|| {
                    let names = dictionary.texts().map(Name::new).collect();
                    (dictionary, names)
                });
                Self::Names(padded(codes), names.clone())
            }
        }
    }
}

fn padded<T: Copy>(mut cells: Cow<[T]>) -> Cow<[T]> {
    if let Some(&last) = cells.last().filter(|_| cells.len() < BATCH_ROWS) {
        cells.to_mut().resize(BATCH_ROWS, last);
    }
    cells
}

#[inline(always)]
pub fn cell<T: Copy>(cells: &Padded<T>, row: u32) -> T {
    cells[row as usize % BATCH_ROWS]
}

impl<'a> Rows<'a> {
    pub fn only(self, selected: &'a [u32]) -> Self {
        Self { selected, ..self }
    }

    /// The numbers of the selected rows that pass `test`.
    #[inline(always)]
    pub fn passing(self, test: impl Fn(u32) -> bool) -> Vec<u32> {
        // Free of branches, since rows pass in no predictable order.
        let (mut kept, mut count) = (vec![0; self.selected.len()], 0);
        for &row in self.selected {
            kept[count] = row;
            count += usize::from(test(row));
        }
        kept.truncate(count);
        kept
    }
}
