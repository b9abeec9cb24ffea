//! One column of the open row group.

use bytes::Bytes;
use parquet::basic::{Compression, Encoding};
use parquet::column::page::{CompressedPage, Page, PageWriter};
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
        let is_present = !self.nullable || cell != NULL;
        self.presence.push(is_present.into(), count);
        match is_present {
            true => self.values.push_run(cell, count),
            false => self.nulls += count as u64,
        }
    }

    pub fn push_each(&mut self, cells: impl Iterator<Item = i64>) {
        let Self { gathered, presence, .. } = self;
        gathered.clear();
        gathered.extend(cells);
        let rows = gathered.len();
        if self.nullable && gathered.contains(&NULL) {
            presence.push_each(gathered.iter().map(|&cell| u32::from(cell != NULL)));
            drop_nulls(gathered);
            self.nulls += (rows - gathered.len()) as u64;
        } else {
            presence.push(1, rows);
        }
        self.values.push_each(gathered);
    }

    /// The chunk's approximate size before compression.
    pub fn bytes(&self) -> usize {
        self.presence.bytes(1) + self.values.bytes()
    }

    /// Returns the chunk's pages and its metadata for the footer, and resets the chunk.
    pub fn close(
        &mut self,
        column: ColumnDescPtr,
        rows: usize,
        texts: &Texts,
        zstd: &mut Compressor<'_>,
    ) -> Result<(Bytes, ColumnChunkMetaData)> {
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
        Ok((pages, metadata))
    }
}

/// As `retain` does, but with no branch on each cell, which is seldom predictable.
fn drop_nulls(cells: &mut Vec<i64>) {
    let mut kept = 0;
    for index in 0..cells.len() {
        cells[kept] = cells[index];
        kept += usize::from(cells[index] != NULL);
    }
    cells.truncate(kept);
}
