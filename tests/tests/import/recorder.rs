//! blktrace and the recorder watched one run down the block layer's harder paths.

use iotape_tests::*;

use crate::records::{self, COMPLETE, Dialect, QUEUE, Record};
use crate::support::*;

/// The two read the clock in turn, and emulation makes each probe slow.
const USUAL_GAP_NS: u64 = 200_000;

#[test]
fn an_import_has_the_recorders_rows() {
    let by_disk = |mut rows: Vec<Request>| {
        rows.sort_by_key(|row| (row.disk.clone(), row.op.clone(), row.sector, row.time_ns));
        rows
    };
    let imported = by_disk(import(&[&fixture("hard-paths")]).rows);
    let recorded = by_disk(rows_of(&fixture("hard-paths.tape")));
    let facts = |row: &Request| {
        let Request { disk, leaf, op, rwbs, sector, bytes, bios, tid, comm, state, .. } = row;
        let times = [row.queue_ns, row.device_ns, row.flush_ns, row.g2i_ns, row.postflush_ns];
        let rest = (row.error, row.split, row.requeues, times.map(|ns| ns.map(|ns| ns > 0)));
        format!("{:?}", (disk, leaf, op, rwbs, sector, bytes, bios, tid, comm, state, rest))
    };
    assert_eq!(imported.len(), recorded.len());
    for (ours, theirs) in imported.iter().zip(&recorded) {
        assert_eq!(facts(ours), facts(theirs));
    }
    let is_close = |(ours, theirs): &(&Request, &Request)| {
        let parts = |row: &Request| {
            [row.queue_ns, row.device_ns, row.flush_ns].map(Option::unwrap_or_default)
        };
        parts(ours).into_iter().zip(parts(theirs)).all(|(a, b)| a.abs_diff(b) < USUAL_GAP_NS)
    };
    assert!(imported.iter().zip(&recorded).filter(is_close).count() * 10 >= imported.len() * 8);

    let paths: [fn(&Request) -> bool; 7] = [
        |row| row.requeues > 0,
        |row| row.error != 0,
        |row| row.bios > Some(2),
        |row| row.postflush_ns > Some(0),
        |row| row.op == "flush",
        |row| row.op == "discard",
        |row| row.op == "passthrough",
    ];
    assert_eq!(paths.map(|was_taken| imported.iter().any(was_taken)), [true; 7]);
}

#[test]
fn multipaths_extra_completion_ends_no_flush() {
    let mut all = records::read(&fixture("hard-paths"));
    all.retain(|record| record.device == 254 << 20 | 1);
    let flush_times = |all: &[Record]| {
        let tape = import_bytes(records::encode(all, Dialect::default()));
        Vec::from_iter(tape.rows.iter().filter(|row| row.op == "flush").map(|row| row.flush_ns))
    };
    let true_ones = flush_times(&all);
    // The last write's extra completion is moved to just after the next flush's Q and G.
    let flush = all.iter().position(|record| record.is(QUEUE) && record.bytes == 0).unwrap();
    assert!(all[flush - 1].is(COMPLETE) && all[flush - 1].bytes == 0);
    all[flush - 1].time_ns = all[flush + 1].time_ns + 1;
    all.sort_by_key(|record| record.time_ns);
    records::renumber(&mut all);
    assert_eq!((true_ones.len(), flush_times(&all)), (3, true_ones));
}
