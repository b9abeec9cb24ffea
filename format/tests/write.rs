//! Synthetic rows, written by this crate's encoder, come back the same through the parquet crate's
//! own decoder.

use bytes::Bytes;
use iotape_format::tables::{BLOCK, Block};
use iotape_format::{IntervalMeta, SegmentWriter, Span};
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::file::statistics::Statistics;
use parquet::record::{Field, Row};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// One cell for each encoding: deltas, a dictionary of integers, text, and booleans.
type Cells = (Option<i64>, Option<i64>, Option<String>, bool);

fn writer_with(rows: &[Cells]) -> SegmentWriter<Block> {
    let mut writer = SegmentWriter::new(&BLOCK).unwrap();
    for (index, (sector, bytes, comm, leaf)) in rows.iter().enumerate() {
        let comm = comm.as_ref().map(|comm| writer.text(comm));
        let row = Block {
            time_ns: index as i64,
            sector: *sector,
            bytes: *bytes,
            comm,
            leaf: *leaf,
            ..Block::default()
        };
        writer.push(&row).unwrap();
    }
    writer
}

fn finish(writer: SegmentWriter<Block>) -> Bytes {
    let span = Span { start_ns: 0, end_ns: 1 };
    writer.finish(IntervalMeta { recording: None, number: 0, span }).unwrap().bytes.into()
}

fn decode(file: Bytes) -> parquet::errors::Result<Vec<Cells>> {
    let cells = |row: Row| {
        let field =
            |name| row.get_column_iter().find(|(found, _)| *found == name).unwrap().1.clone();
        let integer = |name| if let Field::Long(value) = field(name) { Some(value) } else { None };
        let comm = if let Field::Str(comm) = field("comm") { Some(comm) } else { None };
        (integer("sector"), integer("bytes"), comm, field("leaf") == Field::Bool(true))
    };
    SerializedFileReader::new(file)?.get_row_iter(None)?.map(|row| row.map(cells)).collect()
}

/// Runs of all lengths, so that every encoding meets its block and group edges.
fn rows() -> impl Strategy<Value = Vec<Cells>> {
    let integer =
        || prop::option::of(prop_oneof![-2..3i64, 0..1i64 << 40, i64::MIN + 1..=i64::MAX]);
    let cells = (integer(), integer(), prop::option::of("\\PC{0,3}"), any::<bool>());
    let length = prop_oneof![6 => 1..3usize, 2 => 1..40usize, 1 => 120..400usize];
    prop::collection::vec((cells, length), 0..60)
        .prop_map(|runs| runs.into_iter().flat_map(|(cells, length)| vec![cells; length]).collect())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 60, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn rows_and_their_bounds_come_back_unchanged(rows in rows()) {
        let file = finish(writer_with(&rows));
        prop_assert_eq!(&decode(file.clone()).unwrap(), &rows);

        let reader = SerializedFileReader::new(file).unwrap();
        for group in reader.metadata().row_groups() {
            let sectors = group.columns().iter().find(|column| column.column_descr().name() == "sector").unwrap();
            let Some(Statistics::Int64(stored)) = sectors.statistics() else { panic!("no statistics") };
            let present = rows.iter().filter_map(|row| row.0);
            prop_assert_eq!((stored.min_opt().copied(), stored.max_opt().copied()), (present.clone().min(), present.clone().max()));
            prop_assert_eq!(stored.null_count_opt(), Some((rows.len() - present.count()) as u64));
        }
    }

    #[test]
    fn a_writer_that_takes_over_another_has_the_rows_of_both(own in rows(), other in rows()) {
        let mut writer = writer_with(&own);
        writer.append(writer_with(&other)).unwrap();
        let (mut found, mut expected) = (decode(finish(writer)).unwrap(), [own, other].concat());
        found.sort();
        expected.sort();
        prop_assert_eq!(found, expected);
    }
}

#[test]
fn each_row_group_starts_afresh() {
    let row = |index: i64| {
        (
            Some(index * index),
            Some(index / 50_000),
            Some(format!("c{}", index / 70_000)),
            index % 3 == 0,
        )
    };
    let rows: Vec<Cells> = (0..140_000).map(row).collect();
    let file = finish(writer_with(&rows));
    assert_eq!(SerializedFileReader::new(file.clone()).unwrap().num_row_groups(), 2);
    assert!(decode(file).unwrap() == rows);
}

#[test]
fn a_changed_bit_in_a_page_is_an_error_and_not_a_wrong_number() {
    let rows: Vec<Cells> = (0..1000i64)
        .map(|index| (Some(index.wrapping_mul(0x9e37_79b9) % 1_000_003), None, None, true))
        .collect();
    let file = finish(writer_with(&rows));
    let reader = SerializedFileReader::new(file.clone()).unwrap();
    let columns = reader.metadata().row_group(0).columns();
    let (start, length) = columns
        .iter()
        .find(|column| column.column_descr().name() == "sector")
        .unwrap()
        .byte_range();
    let mut damaged = file.to_vec();
    damaged[(start + length) as usize - 8] ^= 1;
    assert!(decode(damaged.into()).is_err());
}

#[test]
fn a_varying_column_is_a_dictionary_in_just_the_row_groups_that_have_few_values() {
    let value = |index: i64| if index < 131_072 + 500 { index * 7919 % 300 } else { index };
    let rows: Vec<Cells> =
        (0..140_000).map(|index| (Some(value(index)), None, None, true)).collect();
    let file = finish(writer_with(&rows));
    let reader = SerializedFileReader::new(file.clone()).unwrap();
    let has_dictionary = reader.metadata().row_groups().iter().map(|group| {
        let sectors =
            group.columns().iter().find(|column| column.column_descr().name() == "sector");
        sectors.unwrap().dictionary_page_offset().is_some()
    });
    assert_eq!(Vec::from_iter(has_dictionary), [true, false]);
    assert!(decode(file).unwrap() == rows);
}
