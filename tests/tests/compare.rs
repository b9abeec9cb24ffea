//! `iotape compare` on live recordings, by counts alone. Verdicts on times are tested on fixtures, and
//! scored by `iotape-bench-compare`.

use iotape_tests::pairs::*;
use iotape_tests::*;
use serde_json::Value;

#[track_caller]
fn row<'a>(answer: &'a Value, metric: &str, op: Option<&str>) -> &'a Value {
    let is_it = |row: &&Value| {
        row["table"] == "command" && row["metric"] == metric && row["op"].as_str() == op
    };
    answer["rows"].as_array().unwrap().iter().find(is_it).unwrap()
}

/// The kernel's skipped probes can be over 1% of so few rows.
fn compare_despite_skips(base: &Tape, new: &Tape) -> Value {
    let policy = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&policy, "max_loss = '5%'").unwrap();
    compare(&[base.path()], &[new.path()], &["--policy", policy.path().to_str().unwrap()])
}

#[test]
fn four_times_the_fsyncs_fail_the_default_gate() {
    needs_root!();
    let workspace = Workspace::new(MORE_FSYNCS);
    let [base, new] = [false, true].map(|is_changed| workspace.record(is_changed, &[]));
    let answer = compare_despite_skips(&base, &new);
    assert_eq!(outcome(&answer), "regression, workload");
    for (side, tape, fsyncs) in [("base", &base, 32), ("new", &new, 128)] {
        tape.skips().assert_count(number(&row(&answer, "flushes", None)[side]) as usize, fsyncs);
    }
    let summary = answer["summary"].as_str().unwrap();
    assert!(
        summary.starts_with("ledger flushes the disk")
            && summary.contains("fdatasync on export.csv"),
        "{summary}"
    );
}

#[test]
fn writes_that_are_still_cached_at_the_end_count_exactly() {
    needs_root!();
    let workspace = Workspace::new(MORE_BYTES);
    let [base, new] = [false, true].map(|is_changed| workspace.record(is_changed, &[]));
    let answer = compare_despite_skips(&base, &new);
    assert_eq!(outcome(&answer), "regression, workload");
    let written = row(&answer, "bytes", Some("write"));
    // The filesystem may dirty a few blocks of its own on the job's account.
    assert_eq!(["base", "new"].map(|side| written[side].as_u64().unwrap() / MIB), [8, 16]);
}

#[test]
fn a_server_that_outlives_the_command_is_in_its_account() {
    needs_root!();
    let disk = ScratchDisk::new(64 * MIB);
    let filesystem = Mount::ext4(disk.path());
    let folder = filesystem.path().display();
    let script = format!(
        "cd {folder}; (head -c 3M /dev/zero > data; cd /; touch {folder}/written; exec sleep 2 >&- 2>&-) &
        until [ -e written ]; do sleep 0.01; done"
    );
    let tape = Recorder::run(&["--disk", disk.name(), "--", "sh", "-c", &script]);
    assert_eq!(tape.manifest()["ended"]["usage"]["written_bytes"].as_u64().unwrap() / MIB, 3);
}

#[test]
fn a_buffered_job_is_judged_by_its_own_writes_beside_a_neighbour() {
    needs_root!();
    let record = |files, neighbour| BufferedJob { files, neighbour }.record(&["--sync"]);
    let (alone, crowded) = (record(200, Neighbour::None), record(200, Neighbour::Direct));
    let answer = compare_counts(alone.path(), crowded.path());
    assert_eq!(answer["verdict"], "pass", "{answer:#}");
    let is_bytes = |row: &&Value| row["metric"] == "bytes" && row["budget"] == true;
    let bytes = answer["rows"].as_array().unwrap().iter().find(is_bytes);
    for (side, tape) in [("base", &alone), ("new", &crowded)] {
        let files = bytes.unwrap()[side].as_u64().unwrap() / BufferedJob::FILE_BYTES;
        tape.skips().assert_count(files as usize, 200);
    }
    assert!(crowded.block().iter().any(|row| row.comm.as_deref() == Some("neighbour")));

    let larger = record(240, Neighbour::Direct);
    assert_eq!(outcome(&compare_counts(alone.path(), larger.path())), "regression, workload");
}

#[test]
fn a_neighbours_writes_and_commits_are_not_the_jobs_by_default() {
    needs_root!();
    let [alone, crowded] = [Neighbour::None, Neighbour::Direct]
        .map(|neighbour| BufferedJob { files: 200, neighbour }.record(&[]));
    let answer = compare_despite_skips(&alone, &crowded);
    for (metric, op) in [("bytes", Some("write")), ("ios", None), ("flushes", None)] {
        assert_eq!(row(&answer, metric, op)["verdict"], "pass", "{answer:#}");
    }
}
