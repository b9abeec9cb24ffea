//! One column of the open row group.

use bytes::Bytes;
use parquet::basic::{Compression, Encoding};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::Result;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;
use zstd::bulk::Compressor;

use super::runs::Runs;
use super::values::{Encoded, Values};
use crate::Column;
use crate::schema::NULL;
use crate::write::texts::Texts;

pub struct Chunk {
    nullable: bool,
    /// For each row, 1 if it has a value.
    presence: Runs,
    nulls: u64,
    values: Values,
    gathered: Vec<i64>,
}

impl Chunk {
    pub fn new(column: &Column) -> Self {
        Self {
            nullable: column.nullable,
            presence: Runs::default(),
            nulls: 0,
            values: Values::new(column),
            gathered: Vec::new(),
        }
    }

    pub fn push_run(&mut self, cell: i64, count: usize) {
        if self.note_presence(cell, count) {
            self.values.push_run(cell, count);
        }
    }

    pub fn push_each(&mut self, cells: impl Iterator<Item = i64>) {
        let mut gathered = std::mem::take(&mut self.gathered);
        gathered.extend(cells);
        if self.nullable && gathered.contains(&NULL) {
            gathered.retain(|&cell| self.note_presence(cell, 1));
        } else {
            self.presence.push(1, gathered.len());
        }
        self.values.push_each(&gathered);
        gathered.clear();
        self.gathered = gathered;
    }

    /// The chunk's approximate size before compression.
    pub fn bytes(&self) -> usize {
        self.presence.len() + self.values.bytes()
    }

    /// Returns the chunk's pages and its metadata for the footer, and resets the chunk.
    pub fn close(
        &mut self,
        column: ColumnDescPtr,
        rows: usize,
        texts: &Texts,
        zstd: &mut Compressor<'_>,
    ) -> Result<(Bytes, ColumnCloseResult)> {
        let mut data = Vec::new();
        if self.nullable {
            let mut presence = Vec::new();
            self.presence.write(&mut presence, 1);
            data.extend((presence.len() as u32).to_le_bytes().into_iter().chain(presence));
        }
        let Encoded { encoding, dictionary, statistics } =
            self.values.write(&mut data, self.nulls, texts);
        self.presence.clear();
        self.nulls = 0;

        let mut pages = TrackedWrite::new(Vec::new());
        let mut writer = SerializedPageWriter::new(&mut pages);
        let mut metadata = ColumnChunkMetaData::builder(column);
        let mut encodings = vec![Encoding::RLE, encoding];
        let mut plain_bytes = 0;
        if let Some((entries, plain)) = dictionary {
            let buf = zstd.compress(&plain)?.into();
            let page = Page::DictionaryPage {
                buf,
                num_values: entries as u32,
                encoding: Encoding::PLAIN,
                is_sorted: false,
            };
            plain_bytes +=
                writer.write_page(CompressedPage::new(page, plain.len()))?.uncompressed_size;
            metadata = metadata.set_dictionary_page_offset(Some(0));
            encodings.push(Encoding::PLAIN);
        }
        let page = Page::DataPage {
            buf: zstd.compress(&data)?.into(),
            num_values: rows as u32,
            encoding,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        };
        let written = writer.write_page(CompressedPage::new(page, data.len()))?;
        let pages = Bytes::from(pages.into_inner()?);
        let metadata = metadata
            .set_compression(Compression::ZSTD(Default::default()))
            .set_encodings(encodings)
            .set_num_values(rows as i64)
            .set_data_page_offset(written.offset as i64)
            .set_total_compressed_size(pages.len() as i64)
            .set_total_uncompressed_size((plain_bytes + written.uncompressed_size) as i64)
            .set_statistics(statistics)
            .build()?;
        let (bytes_written, rows_written) = (pages.len() as u64, rows as u64);
        Ok((
            pages,
            ColumnCloseResult {
                bytes_written,
                rows_written,
                metadata,
                bloom_filter: None,
                column_index: None,
                offset_index: None,
            },
        ))
    }

    /// Returns whether the cell holds a value.
    #[inline]
    fn note_presence(&mut self, cell: i64, count: usize) -> bool {
        let is_present = !self.nullable || cell != NULL;
        self.presence.push(is_present.into(), count);
        self.nulls += if is_present { 0 } else { count as u64 };
        is_present
    }
}
