//! `iotape compare` on live recordings of buffered jobs, by counts alone. Verdicts on times are
//! tested on fixtures, and scored by `iotape-bench-compare`.

use iotape_tests::pairs::*;
use iotape_tests::*;

#[test]
fn a_buffered_job_is_judged_by_its_own_writes_beside_a_neighbour() {
    needs_root!();
    let record = |files, neighbour| BufferedJob { files, neighbour }.record(&["--sync"]);
    let (alone, crowded) = (record(200, Neighbour::None), record(200, Neighbour::Direct));
    let answer = compare_counts(alone.path(), crowded.path());
    assert_eq!(answer["verdict"], "pass", "{answer:#}");
    let bytes = answer["rows"].as_array().unwrap().iter().find(|row| row["metric"] == "bytes");
    for (side, tape) in [("base", &alone), ("new", &crowded)] {
        let files = bytes.unwrap()[side].as_u64().unwrap() / BufferedJob::FILE_BYTES;
        tape.skips().assert_count(files as usize, 200);
    }
    assert!(crowded.block().iter().any(|row| row.comm.as_deref() == Some("neighbour")));

    let larger = record(240, Neighbour::Direct);
    assert_eq!(outcome(&compare_counts(alone.path(), larger.path())), "regression, workload");
}

#[test]
fn without_sync_buffered_writes_escape_the_recording_and_that_is_no_pass() {
    needs_root!();
    let tape = BufferedJob { files: 10, neighbour: Neighbour::None }.record(&[]);
    let written = tape.block().into_iter().filter(|row| row.op == "write");
    assert!(written.filter_map(|row| row.bytes).sum::<u64>() < BufferedJob::FILE_BYTES);
    let synced = BufferedJob { files: 10, neighbour: Neighbour::None }.record(&["--sync"]);
    assert_eq!(compare_counts(synced.path(), tape.path())["verdict"], "inconclusive");
}
