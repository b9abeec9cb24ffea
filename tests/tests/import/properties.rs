//! Seeded properties of the parsers, on synthetic captures.

use std::fmt::Write;
use std::path::Path;

use iotape_tests::{Request, read_table};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

use crate::model::{self, Expected};
use crate::records::{self, Dialect};
use crate::support::*;

/// In this process, which is far quicker. Also returns how much was lost.
pub fn convert(bytes: impl AsRef<[u8]>) -> anyhow::Result<(Vec<Request>, u64)> {
    let scratch = Scratch::new();
    let (capture, tape) = (scratch.file("capture", bytes), scratch.path("out.tape"));
    let outcome = iotape_import::import(&[capture.into()], Path::new(&tape), &Default::default());
    assert_eq!(outcome.is_ok(), Path::new(&tape).exists());
    outcome?;
    let losses = read_table::<serde_json::Value>(&tape, "loss");
    Ok((
        rows_of(&tape),
        losses.iter().map(|row| row["count"].as_u64().unwrap()).fold(0, u64::saturating_add),
    ))
}

fn figures(row: &Request) -> Option<Expected> {
    let Request { time_ns, sector, bytes, bios, queue_ns, device_ns, flush_ns, .. } = *row;
    Some([time_ns as u64, sector?, bytes?, bios?, queue_ns?, device_ns?, flush_ns?])
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 100, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn interleaved_requests_come_back_exactly(plans in model::plans(), bits: [bool; 4]) {
        let (mut all, expected) = model::play(&plans);
        let [is_v2, is_big_endian, has_cgroups, is_cpu_after_cpu] = bits;
        if is_cpu_after_cpu {
            all.sort_by_key(|record| record.cpu);
        }
        let bytes = records::encode(&all, Dialect { is_v2, is_big_endian, has_cgroups });
        let (rows, lost) = convert(bytes).unwrap();
        prop_assert_eq!(Vec::from_iter(rows.iter().map(figures)), Vec::from_iter(expected.into_iter().map(Some)));
        prop_assert_eq!(lost, 0);
    }

    #[test]
    fn blkparses_text_of_them_does_too(plans in model::plans()) {
        let ((mut all, expected), scratch) = (model::play(&plans), Scratch::new());
        all.iter_mut().for_each(|record| record.cpu = 0);
        records::renumber(&mut all);
        scratch.file("sda.blktrace.0", records::encode(&all, Dialect::default()));
        let (rows, _) = convert(scratch.sh("blkparse sda")).unwrap();
        prop_assert_eq!(Vec::from_iter(rows.iter().filter_map(figures)), expected);
    }

    #[test]
    fn a_gap_is_counted_and_makes_no_false_time(plans in model::plans(), at: Index, length in 1..30usize) {
        let (mut all, expected) = model::play(&plans);
        all.iter_mut().for_each(|record| record.cpu = 0);
        records::renumber(&mut all);
        let first = 1 + at.index(all.len() - 2);
        let dropped = all.drain(first..(first + length).min(all.len() - 1)).count();
        let (rows, lost) = match convert(records::encode(&all, Dialect::default())) {
            Err(error) if format!("{error:#}").contains("has no Q, D or C event") => return Ok(()),
            converted => converted.unwrap(),
        };
        prop_assert_eq!(lost, dropped as u64);
        for row in rows.iter().filter(|row| row.bios.is_some() || row.device_ns.is_some()) {
            prop_assert_ne!(&row.state, "unfinished", "{:?}", row);
            let is_true = |it: &Expected| Some(it[5]) == row.device_ns;
            prop_assert!(row.device_ns.is_none() || expected.iter().any(is_true), "{row:?}");
        }
    }

    #[test]
    fn biosnoop_rows_come_back_in_every_layout(
        lines in vec(("[a-z][a-z0-9:/ -]{0,12}[a-z0-9]", 1..4_194_304u32, "(sd[a-z]|nvme10n[12])?", 0..1u64 << 40, 1..4096u64, 0..999_999u64, 0..999_999u64), 1..20),
        [has_pattern, has_queue]: [bool; 2],
    ) {
        let [pattern, queue] = [(has_pattern, "P "), (has_queue, "QUE(ms) ")].map(|(has, it)| if has { it } else { "" });
        let mut text = format!("TIME(s) COMM PID DISK T SECTOR BYTES {pattern}{queue}LAT(ms)\n");
        let ms = |hundredths: u64| format!("{:4}.{:02} ", hundredths / 100, hundredths % 100);
        for (index, (comm, pid, disk, sector, kib, queue, device)) in lines.iter().enumerate() {
            let (time, bytes) = (index as f64 * 30.0, kib << 10);
            let pattern = if has_pattern { "S " } else { "" };
            let (queue, device) = (if has_queue { ms(*queue) } else { String::new() }, ms(*device));
            writeln!(text, "{time:<11.6} {comm:14} {pid:<6} {disk:7} W {sector:<10} {bytes:<7}{pattern}{queue}{device}").unwrap();
        }
        let (rows, _) = convert(&text).unwrap();
        prop_assert_eq!(rows.len(), lines.len(), "{}", text);
        for (row, (comm, pid, disk, sector, kib, queue, device)) in rows.iter().zip(&lines) {
            prop_assert!(row.is_from(comm) && row.disk.trim_matches('?') == disk, "{row:?}");
            prop_assert_eq!((row.pid, row.sector, row.bytes), (Some(*pid), Some(*sector), Some(kib << 10)));
            prop_assert_eq!((row.queue_ns, row.device_ns), (has_queue.then_some(queue * 10_000), Some(device * 10_000)));
        }
    }
}
