//! blktrace and the recorder watched one run down the block layer's harder paths.

use iotape_tests::*;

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
