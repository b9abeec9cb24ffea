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

use parquet::basic::{LogicalType, Repetition, Type as Physical};
use parquet::errors::Result;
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

    pub fn finish(mut self, texts: &Texts, interval: Option<IntervalMeta>) -> Result<Vec<u8>> {
        if self.rows > 0 {
            self.close_row_group(texts)?;
        }
        for pair in interval.into_iter().flat_map(IntervalMeta::to_pairs) {
            self.file.append_key_value_metadata(pair);
        }
        self.file.into_inner()
    }

    fn close_row_group(&mut self, texts: &Texts) -> Result<()> {
        let descriptors = self.file.schema_descr().columns().to_vec();
        let mut group = self.file.next_row_group()?;
        for (chunk, descriptor) in self.chunks.iter_mut().zip(descriptors) {
            let (pages, closed) = chunk.close(descriptor, self.rows, texts, &mut self.zstd)?;
            group.append_column(&pages, closed)?;
        }
        group.close()?;
        self.rows = 0;
        Ok(())
    }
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
