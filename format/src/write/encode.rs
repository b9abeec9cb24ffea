//! Cells into Parquet.

use std::sync::Arc;

use arrow_array::types::Int32Type;
use arrow_array::{
    ArrayRef, BooleanArray, DictionaryArray, Int32Array, Int64Array, RecordBatch, StringArray,
};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::basic::{Compression, Encoding, ZstdLevel};
use parquet::errors::Result;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{EnabledStatistics, WriterProperties};

use super::texts::Texts;
use super::{END_KEY, START_KEY, Span};
use crate::schema::{NULL, Pattern};
use crate::{Column, Kind};

const BATCH_ROWS: usize = 4096;
const ROW_GROUP_ROWS: usize = 1 << 18;

pub struct Encoder {
    columns: &'static [Column],
    schema: SchemaRef,
    cells: Vec<Vec<i64>>,
    writer: ArrowWriter<Vec<u8>>,
}

impl Encoder {
    pub fn new(columns: &'static [Column]) -> Result<Self> {
        let mut properties = WriterProperties::builder()
            .set_compression(Compression::ZSTD(ZstdLevel::try_new(1)?))
            .set_max_row_group_row_count(Some(ROW_GROUP_ROWS))
            .set_statistics_enabled(EnabledStatistics::Chunk);
        let mut fields = Vec::new();
        for column in columns {
            let data_type = match column.kind {
                Kind::Integer => DataType::Int64,
                Kind::Boolean => DataType::Boolean,
                Kind::Text => DataType::Dictionary(DataType::Int32.into(), DataType::Utf8.into()),
            };
            fields.push(Field::new(column.name, data_type, column.nullable));
            let encoding = match column.pattern {
                Pattern::Repeating => continue,
                Pattern::Drifting => Encoding::DELTA_BINARY_PACKED,
                Pattern::Scattered => Encoding::PLAIN,
            };
            properties = properties
                .set_column_dictionary_enabled(column.name.into(), false)
                .set_column_encoding(column.name.into(), encoding);
        }
        let schema = Arc::new(Schema::new(fields));
        let options = ArrowWriterOptions::new()
            .with_properties(properties.build())
            .with_skip_arrow_metadata(true);
        let writer = ArrowWriter::try_new_with_options(Vec::new(), schema.clone(), options)?;
        Ok(Self { columns, schema, cells: vec![Vec::new(); columns.len()], writer })
    }

    pub fn write(&mut self, rows: &[i64], texts: &Texts) -> Result<()> {
        for (index, cells) in self.cells.iter_mut().enumerate() {
            cells.extend(rows.chunks_exact(self.columns.len()).map(|row| row[index]));
        }
        if self.cells[0].len() >= BATCH_ROWS {
            self.write_batch(texts)?;
        }
        Ok(())
    }

    pub fn bytes(&self) -> u64 {
        (self.writer.bytes_written() + self.writer.in_progress_size()) as u64
    }

    pub fn finish(mut self, texts: &Texts, span: Span) -> Result<Vec<u8>> {
        self.write_batch(texts)?;
        for (key, time_ns) in [(START_KEY, span.start_ns), (END_KEY, span.end_ns)] {
            self.writer.append_key_value_metadata(KeyValue::new(key.into(), time_ns.to_string()));
        }
        self.writer.into_inner()
    }

    fn write_batch(&mut self, texts: &Texts) -> Result<()> {
        let strings = Arc::new(StringArray::from_iter_values(texts.all()));
        let mut arrays: Vec<ArrayRef> = Vec::new();
        for (column, cells) in self.columns.iter().zip(&mut self.cells) {
            let values = cells.drain(..).map(|cell| (cell != NULL).then_some(cell));
            arrays.push(match column.kind {
                Kind::Integer => Arc::new(Int64Array::from_iter(values)),
                Kind::Boolean => {
                    Arc::new(BooleanArray::from_iter(values.map(|cell| cell.map(|cell| cell != 0))))
                }
                Kind::Text => {
                    let keys =
                        Int32Array::from_iter(values.map(|cell| cell.map(|cell| cell as i32)));
                    Arc::new(DictionaryArray::<Int32Type>::try_new(keys, strings.clone())?)
                }
            });
        }
        self.writer.write(&RecordBatch::try_new(self.schema.clone(), arrays)?)
    }
}
