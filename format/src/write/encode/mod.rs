//! Encodes cells as Parquet. The parquet crate writes the file around the pages, which are encoded
//! here.
//!
//! That crate's own column writers spend about as long on a column that never changes as on one
//! that always does, and most columns of a recording hardly change. docs/performance.md has the
//! figures.

mod bits;
mod chunk;
mod delta;
mod runs;
mod values;

use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::{LogicalType, Repetition, Type as Physical};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::Result;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::{Type, TypePtr};
use zstd::bulk::Compressor;

use super::texts::Texts;
use crate::{Column, IntervalMeta, Kind};
use chunk::Chunk;

/// Each column of a row group is one page, so this bounds the memory of both the writer and the
/// reader.
const ROW_GROUP_ROWS: usize = 1 << 17;
const ZSTD_LEVEL: i32 = 1;

pub struct Encoder {
    /// Holds the closed row groups.
    file: SerializedFileWriter<Vec<u8>>,
    chunks: Vec<Chunk>,
    rows: usize,
    open_bytes: usize,
    zstd: Compressor<'static>,
}

impl Encoder {
    pub fn new(columns: &[Column]) -> Result<Self> {
        let fields = columns.iter().map(field).collect::<Result<_>>()?;
        let schema = Type::group_type_builder("schema").with_fields(fields).build()?;
        let mut zstd = Compressor::new(ZSTD_LEVEL)?;
        // Any reader then notices a damaged page, instead of returning wrong numbers.
        zstd.include_checksum(true)?;
        Ok(Self {
            file: SerializedFileWriter::new(Vec::new(), Arc::new(schema), Arc::default())?,
            chunks: columns.iter().map(Chunk::new).collect(),
            rows: 0,
            open_bytes: 0,
            zstd,
        })
    }

    /// Takes the cells of some rows, row after row. A column whose `changes` is 0 is all one value.
    pub fn write(&mut self, cells: &[i64], changes: &[i64], texts: &Texts) -> Result<()> {
        let rows = cells.chunks_exact(self.chunks.len());
        let Some(first) = rows.clone().next() else { return Ok(()) };
        for (index, chunk) in self.chunks.iter_mut().enumerate() {
            match changes[index] {
                0 => chunk.push_run(first[index], rows.len()),
                _ => chunk.push_each(rows.clone().map(|row| row[index])),
            }
        }
        self.rows += rows.len();
        if self.rows >= ROW_GROUP_ROWS {
            self.close_row_group(texts)?;
        }
        self.open_bytes = self.chunks.iter().map(Chunk::bytes).sum();
        Ok(())
    }

    #[inline]
    pub fn bytes(&self) -> usize {
        self.file.bytes_written() + self.open_bytes
    }

    /// Takes over the rows of an encoder with the same columns, whose `texts` these are.
    pub fn append(&mut self, mut other: Self, texts: &Texts) -> Result<()> {
        other.close_row_group(texts)?;
        let groups = other.file.flushed_row_groups().to_vec();
        let pages = Bytes::from(other.file.into_inner()?);
        for group in groups {
            let columns = group.columns().iter().map(|it| Ok((pages.clone(), it.clone())));
            add_row_group(&mut self.file, columns)?;
        }
        Ok(())
    }

    pub fn finish(mut self, texts: &Texts, interval: Option<IntervalMeta>) -> Result<Vec<u8>> {
        self.close_row_group(texts)?;
        for pair in interval.into_iter().flat_map(IntervalMeta::to_pairs) {
            self.file.append_key_value_metadata(pair);
        }
        let mut bytes = self.file.into_inner()?;
        bytes.shrink_to_fit();
        Ok(bytes)
    }

    fn close_row_group(&mut self, texts: &Texts) -> Result<()> {
        let rows = std::mem::take(&mut self.rows);
        if rows == 0 {
            return Ok(());
        }
        let columns = self.chunks.iter_mut().zip(self.file.schema_descr().columns().to_vec());
        let closed = columns.map(|(chunk, it)| chunk.close(it, rows, texts, &mut self.zstd));
        add_row_group(&mut self.file, closed)
    }
}

/// Each column comes as some bytes, and metadata that says where in them its pages lie.
fn add_row_group(
    file: &mut SerializedFileWriter<Vec<u8>>,
    columns: impl Iterator<Item = Result<(Bytes, ColumnChunkMetaData)>>,
) -> Result<()> {
    let mut group = file.next_row_group()?;
    for column in columns {
        let (pages, metadata) = column?;
        let closed = ColumnCloseResult {
            bytes_written: metadata.compressed_size() as u64,
            rows_written: metadata.num_values() as u64,
            metadata,
            bloom_filter: None,
            column_index: None,
            offset_index: None,
        };
        group.append_column(&pages, closed)?;
    }
    group.close().map(drop)
}

fn field(column: &Column) -> Result<TypePtr> {
    let (physical, logical) = match column.kind {
        Kind::Integer => (Physical::INT64, None),
        Kind::Boolean => (Physical::BOOLEAN, None),
        Kind::Text => (Physical::BYTE_ARRAY, Some(LogicalType::String)),
    };
    let repetition = if column.nullable { Repetition::OPTIONAL } else { Repetition::REQUIRED };
    let field = Type::primitive_type_builder(column.name, physical)
        .with_logical_type(logical)
        .with_repetition(repetition);
    Ok(Arc::new(field.build()?))
}
