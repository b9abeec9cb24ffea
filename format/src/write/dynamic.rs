//! Writes a segment whose columns are known only at run time: a tracepoint's, or a copy of another.

use bytes::Bytes;
use parquet::file::metadata::ParquetMetaDataReader;

use super::encode::Encoder;
use super::texts::Texts;
use super::{BATCH_ROWS, Entry, WriteError};
use crate::schema::NULL;
use crate::{Column, IntervalMeta, Text};

pub struct DynamicWriter {
    columns: Vec<Column>,
    texts: Texts,
    /// The cells that are not yet encoded, row after row.
    batch: Vec<i64>,
    encoder: Encoder,
}

impl DynamicWriter {
    pub fn new(columns: impl IntoIterator<Item = Column>) -> Result<Self, WriteError> {
        let columns = Vec::from_iter(columns);
        let encoder = Encoder::new(&columns)?;
        Ok(Self { columns, texts: Texts::new(), batch: Vec::new(), encoder })
    }

    /// Makes every column nullable, since the original file may be older than the column.
    pub fn for_copy(columns: &[Column]) -> Result<Self, WriteError> {
        Self::new(columns.iter().map(|column| Column { nullable: true, ..*column }))
    }

    pub fn text(&mut self, text: &str) -> i64 {
        let Text(cell) = self.texts.intern(text);
        cell.into()
    }

    /// Takes the next cell, row after row: an integer, a boolean as 0 or 1, or what [`Self::text`] gave.
    #[inline]
    pub fn push(&mut self, cell: Option<i64>) -> Result<(), WriteError> {
        self.batch.push(cell.unwrap_or(NULL));
        if self.batch.len() == BATCH_ROWS * self.columns.len() {
            self.encode_batch()?;
        }
        Ok(())
    }

    fn encode_batch(&mut self) -> Result<(), WriteError> {
        let width = self.columns.len();
        let varies = |column: usize| {
            let mut cells = self.batch.iter().skip(column).step_by(width);
            cells.any(|cell| *cell != self.batch[column]).into()
        };
        self.encoder.write(&self.batch, &Vec::from_iter((0..width).map(varies)), &self.texts)?;
        self.batch.clear();
        Ok(())
    }

    /// The `damaged` columns are left unreadable, as they were in the original file.
    pub fn finish(
        mut self,
        table: &str,
        number: u64,
        interval: Option<IntervalMeta>,
        damaged: &[&str],
    ) -> Result<Entry, WriteError> {
        self.encode_batch()?;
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
