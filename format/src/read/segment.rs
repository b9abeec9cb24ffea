//! One segment's Parquet, and the row groups through which it is read.

use std::fs::File;
use std::hash::{Hash, Hasher};
use std::io;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::sync::Arc;

use arrow_schema::{DataType, Field, Schema};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader,
    ParquetRecordBatchReaderBuilder,
};
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::metadata::RowGroupMetaData;
use parquet::file::reader::Length;
use parquet::file::statistics::Statistics;

use super::guard::decode;
use super::rotation::Member;
use super::{Batch, Damage};
use crate::tables::declared_columns;
use crate::{Column, IntervalMeta, Kind, Span, interval};

/// The most rows in a batch: few enough to stay in the processor's caches while they are analysed.
pub const BATCH_ROWS: usize = 4096;

/// A segment whose footer is sound. The footer itself is not kept, since a day has 17,000 of them
/// for each table.
#[derive(Debug)]
pub struct Segment {
    pub table: String,
    pub number: u64,
    /// One file, unless Spark has rewritten it.
    files: Vec<PathBuf>,
    pub bytes: u64,
    /// `None` if another program rewrote the file without its metadata.
    pub interval: Option<IntervalMeta>,
    pub(super) span: Option<Span>,
    pub(super) member: Option<Arc<Member>>,
    groups: Vec<Outline>,
}

#[derive(Debug)]
struct Outline {
    /// Which of the segment's files holds the row group, and its index there.
    file: usize,
    index: usize,
    rows: u64,
    ranges: Vec<(&'static str, RangeInclusive<i64>)>,
}

impl Segment {
    pub(crate) fn open(
        file: &File,
        path: PathBuf,
        table: &str,
        number: u64,
    ) -> Result<Self, String> {
        let declared = declared_columns(table);
        let footer = decode(|| read_footer(file))?;
        check_schema(footer.schema(), declared)?;
        let bytes = file.len();
        let groups = footer.metadata().row_groups().iter().enumerate();
        let groups = decode(|| groups.map(|group| outline(group, declared, bytes)).collect())?;
        let pairs = footer.metadata().file_metadata().key_value_metadata();
        let interval = pairs.and_then(|pairs| IntervalMeta::from_pairs(pairs, number));
        let span = interval.map(|interval| interval.span);
        let segment = Self {
            table: table.into(),
            number,
            files: vec![path],
            bytes,
            interval,
            span,
            member: None,
            groups,
        };
        if u64::try_from(footer.metadata().file_metadata().num_rows()) != Ok(segment.rows()) {
            return Err("its footer disagrees with itself on the number of rows".into());
        }
        Ok(segment)
    }

    /// Adds the next of the parts that Spark wrote.
    pub(super) fn followed_by(mut self, part: Self) -> Self {
        let file = self.files.len();
        self.groups.extend(part.groups.into_iter().map(|group| Outline { file, ..group }));
        self.files.extend(part.files);
        self.bytes += part.bytes;
        self
    }

    /// Its files, for a reader that needs many archives' segments at once. They stay on disk while
    /// the rest of their archive makes room for others.
    pub fn keep_unpacked(&self) -> io::Result<Vec<PathBuf>> {
        match &self.member {
            Some(member) => self.files.iter().map(|file| member.keep(file)).collect(),
            None => Ok(self.files.clone()),
        }
    }

    fn open_file(&self, index: usize) -> io::Result<File> {
        let path = &self.files[index];
        self.member.as_ref().map_or_else(|| File::open(path), |member| member.open(path))
    }

    /// The time that it covers. Without its metadata, that which it and its neighbours cover together.
    pub fn span(&self) -> Option<Span> {
        self.span
    }

    pub fn rows(&self) -> u64 {
        self.row_groups().fold(0, |rows, group| rows.saturating_add(group.rows()))
    }

    /// The names of the segment's columns, and its metadata keys other than iotape's own.
    pub fn names(&self) -> Result<(Vec<String>, Vec<String>), String> {
        let footer = decode(|| read_footer(&self.open_file(0)?))?;
        let columns = footer.schema().fields().iter().map(|field| field.name().clone());
        let pairs = footer.metadata().file_metadata().key_value_metadata().into_iter().flatten();
        let keys = pairs
            .map(|pair| pair.key.clone())
            .filter(|key| !interval::KEYS.contains(&key.as_str()));
        Ok((columns.collect(), keys.collect()))
    }

    /// The segment's columns of integers and of text.
    pub fn columns(&self) -> Result<Vec<(String, Kind)>, String> {
        let footer = decode(|| read_footer(&self.open_file(0)?))?;
        let typed = footer.schema().fields().iter().filter_map(|field| match field.data_type() {
            DataType::Int64 => Some((field.name().clone(), Kind::Integer)),
            DataType::Utf8 => Some((field.name().clone(), Kind::Text)),
            _ => None,
        });
        Ok(typed.collect())
    }

    pub fn row_groups(&self) -> impl Iterator<Item = RowGroup<'_>> {
        (0..self.groups.len()).map(|index| RowGroup { segment: self, index })
    }
}

/// The unit of reading. Each read opens the file for itself, so any number can run in parallel.
#[derive(Clone, Copy, Debug)]
pub struct RowGroup<'a> {
    pub segment: &'a Segment,
    index: usize,
}

impl PartialEq for RowGroup<'_> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.segment, other.segment) && self.index == other.index
    }
}

impl Eq for RowGroup<'_> {}

impl Hash for RowGroup<'_> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (self.segment.number, self.index).hash(hasher);
    }
}

impl RowGroup<'_> {
    pub fn table(&self) -> &str {
        &self.segment.table
    }

    pub fn rows(&self) -> u64 {
        self.segment.groups[self.index].rows
    }

    /// Bounds on a declared integer column's values, where the file's statistics give them.
    pub fn range(&self, column: &str) -> Option<RangeInclusive<i64>> {
        let ranges = &self.segment.groups[self.index].ranges;
        ranges.iter().find(|(name, _)| *name == column).map(|(_, range)| range.clone())
    }

    /// Decodes the named columns. On an error, `each` may have seen some of the rows already.
    pub fn read(&self, columns: &[&str], each: impl FnMut(&Batch)) -> Result<(), Damage> {
        self.read_where(&|name| columns.contains(&name), each)
    }

    /// Decodes every column, only to learn whether that can be done.
    pub fn verify(&self) -> Result<(), Damage> {
        self.read_where(&|_| true, |_| {})
    }

    fn read_where(
        &self,
        wanted: &dyn Fn(&str) -> bool,
        mut each: impl FnMut(&Batch),
    ) -> Result<(), Damage> {
        let Segment { table, number, .. } = self.segment;
        let damage = |cause| Damage { table: table.clone(), number: *number, cause };
        let mut reader = decode(|| self.reader(wanted)).map_err(damage)?;
        let mut rows = 0;
        while let Some(batch) = decode(|| reader.next().transpose()).map_err(damage)? {
            rows += batch.num_rows() as u64;
            each(&Batch(batch));
        }
        if rows != self.rows() {
            return Err(damage(format!("a row group has {rows} of its {} rows", self.rows())));
        }
        Ok(())
    }

    fn reader(&self, wanted: &dyn Fn(&str) -> bool) -> ParquetResult<ParquetRecordBatchReader> {
        let Outline { file, index, .. } = self.segment.groups[self.index];
        let file = self.segment.open_file(file)?;
        let footer = read_footer(&file)?;
        let fields = footer.schema().fields();
        let mut roots: Vec<_> = (0..fields.len()).filter(|&at| wanted(fields[at].name())).collect();
        // Decode at least one column, or nothing would check the footer's row count.
        if roots.is_empty() {
            roots.push(0);
        }
        let projection = ProjectionMask::roots(footer.parquet_schema(), roots);
        let group = footer.metadata().row_group(index);
        let schema =
            Schema::new(Vec::from_iter(fields.iter().map(|field| as_stored(field, group))));
        let options = ArrowReaderOptions::new().with_schema(Arc::new(schema));
        let footer = ArrowReaderMetadata::try_new(footer.metadata().clone(), options)?;
        ParquetRecordBatchReaderBuilder::new_with_metadata(file, footer)
            .with_row_groups(vec![index])
            .with_projection(projection)
            .with_batch_size(BATCH_ROWS)
            .build()
    }
}

fn read_footer(file: &File) -> ParquetResult<ArrowReaderMetadata> {
    ArrowReaderMetadata::load(file, ArrowReaderOptions::new().with_skip_arrow_metadata(true))
}

/// Reads a text column as a dictionary only if it is stored as one. A column of nulls has no
/// dictionary, and the decoder would make one by comparing every row.
fn as_stored(field: &Field, group: &RowGroupMetaData) -> Field {
    let chunk = group.columns().iter().find(|chunk| chunk.column_descr().name() == field.name());
    let has_dictionary = chunk.is_some_and(|chunk| chunk.dictionary_page_offset().is_some());
    let dictionary = DataType::Dictionary(DataType::Int32.into(), DataType::Utf8.into());
    match field.data_type() {
        DataType::Utf8 if has_dictionary => field.clone().with_data_type(dictionary),
        _ => field.clone(),
    }
}

/// Checks the column types. Only a table's first column must be present, since any other may be
/// newer than the file.
fn check_schema(schema: &Schema, declared: &[Column]) -> Result<(), String> {
    for (position, Column { name, kind, .. }) in declared.iter().enumerate() {
        let expected = match kind {
            Kind::Integer => DataType::Int64,
            Kind::Boolean => DataType::Boolean,
            Kind::Text => DataType::Utf8,
        };
        match schema.column_with_name(name).map(|(_, field)| field.data_type()) {
            None if position == 0 => return Err(format!("it has no column {name}")),
            Some(found) if *found != expected => {
                return Err(format!("its column {name} holds {found}, not {expected}"));
            }
            _ => {}
        }
    }
    Ok(())
}

fn outline(
    (index, group): (usize, &RowGroupMetaData),
    declared: &[Column],
    bytes: u64,
) -> ParquetResult<Outline> {
    let mut ranges = Vec::new();
    for chunk in group.columns() {
        // The decoder would allocate whatever a corrupt length asks for.
        let (start, length) = chunk.byte_range();
        if start.saturating_add(length) > bytes {
            return Err(ParquetError::General("a column lies beyond the end of the file".into()));
        }
        let name = chunk.column_path().string();
        if let Some(column) = declared.iter().find(|column| column.name == name)
            && let Some(Statistics::Int64(statistics)) = chunk.statistics()
            && let (Some(min), Some(max)) = (statistics.min_opt(), statistics.max_opt())
        {
            ranges.push((column.name, *min..=*max));
        }
    }
    Ok(Outline { file: 0, index, rows: group.num_rows().try_into()?, ranges })
}
