//! The hand-written page encoder beside the parquet crate's writer, on the same real requests.

use std::fs::File;
use std::io::Write;
use std::time::Instant;

use anyhow::Result;
use iotape_format::tables::{BLOCK, Block};
use iotape_format::{IntervalMeta, SegmentWriter, Span};
use iotape_tests::bench::{Spread, Verdict, median};
use iotape_tests::{Disk, Recorder, Request};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::basic::{Compression, Encoding, ZstdLevel};
use parquet::file::properties::{EnabledStatistics, WriterProperties};

use crate::load;

/// One row group.
const ROWS: u64 = 1 << 17;
const ROUNDS: usize = 15;

/// The columns that iotape stores as deltas. It gives the others a dictionary.
const DELTA_COLUMNS: [&str; 8] =
    ["time_ns", "sector", "queue_ns", "device_ns", "flush_ns", "q2g_ns", "g2i_ns", "postflush_ns"];

struct Encoded {
    ns_per_row: f64,
    file: Vec<u8>,
}

pub fn compare(disk: &Disk) -> Verdict {
    let requests = Recorder::around(disk, &[], || drop(load(disk).ios(ROWS).run())).0.block();
    let round = |_| {
        let ours = by_iotape(&requests).expect("encode the rows");
        let theirs = by_parquet(&ours.file).expect("encode the rows with the parquet crate");
        [ours, theirs]
    };
    let rounds = Vec::from_iter((0..ROUNDS).map(round));
    for (side, name) in ["iotape", "parquet's ArrowWriter"].into_iter().enumerate() {
        let ns = median(rounds.iter().map(|round| round[side].ns_per_row));
        let bytes = rounds[0][side].file.len() as f64 / requests.len() as f64;
        println!("{name}: {ns:.0} ns and {bytes:.1} bytes a row");
    }
    let ratios = rounds.iter().map(|[ours, theirs]| theirs.ns_per_row / ours.ns_per_row);
    let ratio = Spread::of(ratios).expect("there was a round");
    Verdict {
        target: "encode at least twice as fast as the parquet crate",
        measured: format!("{ratio:.1} times"),
        is_met: Some(ratio.median >= 2.0),
    }
}

/// The clock starts with the rows in memory and their texts interned, as the recorder has them.
fn by_iotape(requests: &[Request]) -> Result<Encoded> {
    let mut segment = SegmentWriter::new(&BLOCK)?;
    let rows = Vec::from_iter(requests.iter().map(|request| row(request, &mut segment)));
    let began = Instant::now();
    rows.iter().try_for_each(|row| segment.push(row))?;
    let span = Span { start_ns: 0, end_ns: 0 };
    let file = segment.finish(IntervalMeta { recording: None, number: 0, span })?.bytes;
    Ok(Encoded { ns_per_row: began.elapsed().as_nanos() as f64 / rows.len() as f64, file })
}

/// The same encodings and compression. The clock starts with the Arrow arrays already built, which
/// favours this side.
fn by_parquet(segment: &[u8]) -> Result<Encoded> {
    let mut stored: File = tempfile::tempfile()?;
    stored.write_all(segment)?;
    let reader = ParquetRecordBatchReaderBuilder::try_new(stored)?;
    let (schema, rows) = (reader.schema().clone(), reader.metadata().file_metadata().num_rows());
    let batches = reader.build()?.collect::<Result<Vec<_>, _>>()?;
    let mut properties = WriterProperties::builder()
        .set_compression(Compression::ZSTD(ZstdLevel::try_new(1)?))
        .set_statistics_enabled(EnabledStatistics::Chunk);
    for column in DELTA_COLUMNS {
        properties = properties
            .set_column_dictionary_enabled(column.into(), false)
            .set_column_encoding(column.into(), Encoding::DELTA_BINARY_PACKED);
    }
    let began = Instant::now();
    let mut writer = ArrowWriter::try_new(Vec::new(), schema, Some(properties.build()))?;
    batches.iter().try_for_each(|batch| writer.write(batch))?;
    let file = writer.into_inner()?;
    Ok(Encoded { ns_per_row: began.elapsed().as_nanos() as f64 / rows as f64, file })
}

/// The columns that the load fills.
fn row(request: &Request, segment: &mut SegmentWriter<Block>) -> Block {
    let signed = |value: Option<u64>| value.map(|value| value as i64);
    Block {
        time_ns: request.time_ns,
        disk: segment.text(&request.disk),
        leaf: request.leaf,
        op: segment.text(&request.op),
        rwbs: segment.text(&request.rwbs),
        sector: signed(request.sector),
        bytes: signed(request.bytes),
        queue_ns: signed(request.queue_ns),
        device_ns: signed(request.device_ns),
        flush_ns: signed(request.flush_ns),
        bios: signed(request.bios),
        pid: request.pid.map(i64::from),
        tid: request.tid.map(i64::from),
        comm: request.comm.as_deref().map(|comm| segment.text(comm)),
        cgroup: request.cgroup.as_deref().map(|cgroup| segment.text(cgroup)),
        state: segment.text(&request.state),
        q2g_ns: signed(request.q2g_ns),
        g2i_ns: signed(request.g2i_ns),
        postflush_ns: signed(request.postflush_ns),
        ..Block::default()
    }
}
