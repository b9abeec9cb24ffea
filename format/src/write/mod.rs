//! Turns rows and manifests into the files of a recording. Where those go is the caller's choice.

mod dynamic;
mod encode;
mod texts;

use std::marker::PhantomData;

use crate::layout::segment_name;
use crate::{IntervalMeta, MANIFEST_FILE, Manifest, Row, Table, Text};
pub use dynamic::DynamicWriter;
use encode::Encoder;
use texts::Texts;

/// Rows are gathered in batches that stay in the processor's nearest caches.
const BATCH_ROWS: usize = 128;
const MAX_COLUMNS: usize = 64;

#[derive(Debug, thiserror::Error)]
#[error("cannot encode a segment: {0}")]
pub struct WriteError(#[from] parquet::errors::ParquetError);

/// One whole file of a recording.
pub struct Entry {
    /// Relative to the recording, with `/` after the table's name.
    pub path: String,
    pub bytes: Vec<u8>,
    /// 0 for a manifest.
    pub rows: u64,
}

impl Entry {
    pub fn manifest(manifest: &Manifest) -> Self {
        let mut bytes = serde_json::to_vec_pretty(manifest).expect("all keys are strings");
        bytes.push(b'\n');
        Self { path: MANIFEST_FILE.into(), bytes, rows: 0 }
    }

    pub fn segment(table: &str, number: u64, bytes: Vec<u8>, rows: u64) -> Self {
        Self { path: format!("{table}/{}", segment_name(number)), bytes, rows }
    }

    /// The segment's table, or `None` for a manifest.
    pub fn table(&self) -> Option<&str> {
        self.path.split_once('/').map(|(table, _)| table)
    }
}

/// Encodes one segment of one table, in memory.
pub struct SegmentWriter<R> {
    table: &'static str,
    texts: Texts,
    /// The cells that are not yet encoded, row after row.
    batch: Vec<i64>,
    batched: usize,
    rows: u64,
    encoder: Encoder,
    row: PhantomData<fn(R)>,
}

impl<R: Row> SegmentWriter<R> {
    pub fn new(table: &Table<R>) -> Result<Self, WriteError> {
        const { assert!(R::COLUMNS.len() <= MAX_COLUMNS) };
        Ok(Self {
            table: table.name,
            texts: Texts::new(),
            batch: vec![0; BATCH_ROWS * R::COLUMNS.len()],
            batched: 0,
            rows: 0,
            encoder: Encoder::new(R::COLUMNS)?,
            row: PhantomData,
        })
    }

    /// The [`Text`] that stands for `text` in this segment, and in no other.
    pub fn text(&mut self, text: &str) -> Text {
        self.texts.intern(text)
    }

    #[inline(always)]
    pub fn push(&mut self, row: &R) -> Result<(), WriteError> {
        let width = R::COLUMNS.len();
        row.fill(&mut self.batch[self.batched * width..][..width]);
        self.batched += 1;
        self.rows += 1;
        if self.batched == BATCH_ROWS {
            self.encode_batch()?;
        }
        Ok(())
    }

    pub fn rows(&self) -> u64 {
        self.rows
    }

    /// About how large the file would be if it were finished now.
    #[inline]
    pub fn bytes(&self) -> u64 {
        (self.encoder.bytes() + self.texts.bytes()) as u64
    }

    /// Takes over the rows of another writer, so that several threads can fill one segment.
    pub fn append(&mut self, mut other: Self) -> Result<(), WriteError> {
        other.encode_batch()?;
        self.rows += other.rows;
        Ok(self.encoder.append(other.encoder, &other.texts)?)
    }

    /// Closes the segment as the table's file of this interval.
    pub fn finish(mut self, interval: IntervalMeta) -> Result<Entry, WriteError> {
        self.encode_batch()?;
        let bytes = self.encoder.finish(&self.texts, Some(interval))?;
        Ok(Entry::segment(self.table, interval.number, bytes, self.rows))
    }

    #[inline(never)]
    fn encode_batch(&mut self) -> Result<(), WriteError> {
        // Here the width is a constant, so this compiles to a few vector operations a row.
        let width = R::COLUMNS.len();
        let cells = &self.batch[..self.batched * width];
        let mut changes = [0; MAX_COLUMNS];
        for row in cells.chunks_exact(width) {
            for (change, (cell, first)) in
                changes[..width].iter_mut().zip(row.iter().zip(&self.batch[..width]))
            {
                *change |= cell ^ first;
            }
        }
        self.batched = 0;
        Ok(self.encoder.write(cells, &changes[..width], &self.texts)?)
    }
}
