//! Writes a segment from the batches of another, for copies in which values are changed.

use bytes::Bytes;
use parquet::file::metadata::ParquetMetaDataReader;

use super::encode::Encoder;
use super::texts::Texts;
use super::{Entry, WriteError};
use crate::schema::NULL;
use crate::{Column, IntervalMeta, Text};

/// Nothing of the original file reaches this one except through [`Self::push`].
pub struct CopyWriter {
    columns: Vec<Column>,
    texts: Texts,
    encoder: Encoder,
}

impl CopyWriter {
    /// Makes every column nullable, since the original file may be older than the column.
    pub fn new(columns: impl Iterator<Item = Column>) -> Result<Self, WriteError> {
        let columns = Vec::from_iter(columns.map(|column| Column { nullable: true, ..column }));
        Ok(Self { encoder: Encoder::new(&columns)?, texts: Texts::new(), columns })
    }

    pub fn text(&mut self, text: &str) -> i64 {
        let Text(cell) = self.texts.intern(text);
        cell.into()
    }

    /// Takes some rows, as the cells of each column. A cell is an integer, a boolean as 0 or 1, or
    /// what [`Self::text`] gave.
    pub fn push(&mut self, columns: &[Vec<Option<i64>>]) -> Result<(), WriteError> {
        let rows = columns.first().map_or(0, Vec::len);
        let row = |row: usize| columns.iter().map(move |cells| cells[row].unwrap_or(NULL));
        let varies = |cells: &Vec<Option<i64>>| cells.iter().any(|cell| *cell != cells[0]).into();
        let cells = Vec::from_iter((0..rows).flat_map(row));
        Ok(self.encoder.write(&cells, &Vec::from_iter(columns.iter().map(varies)), &self.texts)?)
    }

    /// The `damaged` columns are left unreadable, as they were in the original file.
    pub fn finish(
        self,
        table: &str,
        number: u64,
        interval: Option<IntervalMeta>,
        damaged: &[&str],
    ) -> Result<Entry, WriteError> {
        let bytes = Bytes::from(self.encoder.finish(&self.texts, interval)?);
        let footer = ParquetMetaDataReader::new().parse_and_finish(&bytes)?;
        let mut bytes = Vec::from(bytes);
        let chunks =
            footer.row_groups().iter().flat_map(|it| it.columns().iter().zip(&self.columns));
        for (chunk, _) in chunks.filter(|(_, column)| damaged.contains(&column.name)) {
            let (start, length) = chunk.byte_range();
            bytes[start as usize..][..length as usize].fill(0);
        }
        Ok(Entry::segment(table, number, bytes, footer.file_metadata().num_rows() as u64))
    }
}
