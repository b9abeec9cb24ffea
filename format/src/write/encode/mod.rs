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
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::{SchemaDescriptor, Type, TypePtr};
use zstd::bulk::Compressor;

use super::texts::Texts;
use crate::{Column, IntervalMeta, Kind};
use chunk::Chunk;

/// Each column of a row group is one page, so this bounds the memory of both the writer and the
/// reader.
const ROW_GROUP_ROWS: usize = 1 << 17;
const ZSTD_LEVEL: i32 = 1;
/// Room for one row group's part of the footer.
const FOOTER_BYTES: usize = 4096;

pub struct Encoder {
    schema: SchemaDescriptor,
    /// The closed row groups, each with its columns' pages.
    groups: Vec<Vec<(Bytes, ColumnCloseResult)>>,
    closed_bytes: usize,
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
            schema: SchemaDescriptor::new(Arc::new(schema)),
            groups: Vec::new(),
            closed_bytes: 0,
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
        self.closed_bytes + self.open_bytes
    }

    /// Takes over the rows of an encoder with the same columns, whose `texts` these are.
    pub fn append(&mut self, mut other: Self, texts: &Texts) -> Result<()> {
        other.close_row_group(texts)?;
        self.closed_bytes += other.closed_bytes;
        self.groups.append(&mut other.groups);
        Ok(())
    }

    pub fn finish(mut self, texts: &Texts, interval: Option<IntervalMeta>) -> Result<Vec<u8>> {
        self.close_row_group(texts)?;
        let out = Vec::with_capacity(self.closed_bytes + FOOTER_BYTES * (self.groups.len() + 1));
        let mut file =
            SerializedFileWriter::new(out, self.schema.root_schema_ptr(), Arc::default())?;
        for columns in self.groups {
            let mut group = file.next_row_group()?;
            for (pages, closed) in columns {
                group.append_column(&pages, closed)?;
            }
            group.close()?;
        }
        for pair in interval.into_iter().flat_map(IntervalMeta::to_pairs) {
            file.append_key_value_metadata(pair);
        }
        file.into_inner()
    }

    fn close_row_group(&mut self, texts: &Texts) -> Result<()> {
        let rows = std::mem::take(&mut self.rows);
        if rows > 0 {
            let columns = self.chunks.iter_mut().zip(self.schema.columns());
            let closed =
                columns.map(|(chunk, it)| chunk.close(it.clone(), rows, texts, &mut self.zstd));
            let closed = closed.collect::<Result<Vec<_>>>()?;
            self.closed_bytes += closed.iter().map(|(pages, _)| pages.len()).sum::<usize>();
            self.groups.push(closed);
        }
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
