//! Each capture gives what is known of how it was made. `btt` checks their times.

use iotape_tests::*;

use crate::support::*;

#[test]
fn queued_reads_are_a_row_each_with_their_submitter_and_the_wall_clock() {
    let tape = import(&[&fixture("queueing")]);
    let is_right = |row: &Request| {
        row.is_from("fio")
            && (&*row.disk, &*row.op, &*row.state) == ("nullb0", "read", "done")
            && (row.bytes, row.bios, row.tid) == (Some(4096), Some(1), Some(138))
    };
    assert_eq!((tape.rows.len(), tape.count(is_right)), (400, 400));
    assert!(tape.is_complete());
    // The clock's note gives 1,798,212,046.591666660 s at 18.223135480, and Q is at 24.134093860.
    assert_eq!(tape.rows[0].time_ns, 1_798_212_052_502_625_040);
    assert_eq!(tape.manifest()["start"], "2026-12-25T15:20:52.502625040Z");
}

#[test]
fn merged_bios_share_a_row() {
    let tape = import(&[&fixture("merges")]);
    assert_eq!((tape.rows.len(), tape.bios()), (198, 600));
    assert!(tape.rows.iter().all(|row| row.bytes == row.bios.map(|bios| bios * 4096)));
}

#[test]
fn each_piece_of_a_split_has_a_latency_and_its_parents_start() {
    let tape = import(&[&fixture("splits")]);
    assert_eq!(tape.count(|row| row.split && row.total_ns() > 0 && row.bytes == Some(65536)), 200);
    let parents = tape.rows.chunk_by(|a, b| a.time_ns == b.time_ns);
    assert_eq!(Vec::from_iter(parents.map(<[_]>::len)), [4; 50]);
}

#[test]
fn a_write_that_completes_twice_is_one_row_with_its_flush_time() {
    let tape = import(&[&fixture("fsync")]);
    assert_eq!(tape.count(|row| row.op != "device-flush"), 123);
    assert_eq!(tape.count(|row| row.op == "device-flush" && row.comm.is_none()), 39);
    let commits = Vec::from_iter(tape.rows.iter().filter(|row| row.flush_ns > Some(0)));
    assert_eq!(commits.len(), 39);
    // blkparse has Q at 6.726041590, G .726076120, D .775832610, C .789015700 and C .789200980.
    let Request { queue_ns, device_ns, flush_ns, rwbs, .. } = commits[0];
    assert_eq!([*queue_ns, *device_ns, *flush_ns], [34_530, 13_183_090, 49_941_770].map(Some));
    assert_eq!(rwbs, "FWFSM");
}

#[test]
fn stacked_devices_count_once() {
    let tape = import(&[&fixture("dm-delay")]);
    let sums = duckdb(&format!(
        "select disk, leaf, count(*) as n, round(avg(queue_ns + device_ns + flush_ns))::int as ns
         from '{}/block/*.parquet' group by all order by disk",
        tape.path
    ));
    let expected = serde_json::json!([
        {"disk": "dm-0", "leaf": false, "n": 200, "ns": 24_999_448},
        {"disk": "nvme0n1", "leaf": true, "n": 200, "ns": 1_184_352},
    ]);
    assert_eq!(serde_json::Value::from(sums), expected);
    assert_eq!(tape.json("report")["totals"]["ios"], 200);
    assert_eq!(tape.json("top")["rows"][0]["comm"], "fio");
}

#[test]
fn public_binary_captures() {
    let Some(public) = public() else { return };
    let readahead = import(&[&format!("{public}/nvme-readahead")]);
    assert_eq!((readahead.rows.len(), readahead.count(|row| row.g2i_ns.is_none())), (963, 963));
    assert!(readahead.lacks("wall-clock") && readahead.is_complete());

    let lvm = import(&[&format!("{public}/lvm-xfs")]);
    assert_eq!((lvm.rows.len(), lvm.bios(), lvm.count(|row| row.leaf)), (109, 113, 109));

    let ext4 = import(&[&format!("{public}/ext4-flush")]);
    assert_eq!((ext4.rows.len(), ext4.count(|row| row.postflush_ns > Some(0))), (8, 1));
    // That kernel inserts a write before its preflush, which is still flush time.
    assert_eq!(ext4.count(|row| row.flush_ns > Some(70 * MS) && row.queue_ns < Some(MS)), 1);
}

#[test]
fn public_blkparse_text_agrees_with_its_own_trailer() {
    let Some(public) = public() else { return };
    let tape = import(&[&format!("{public}/nvme-dmcrypt/nvme0n1.blktrace.txt")]);
    let counts = ["write", "flush", "device-flush"].map(|op| tape.count(|row| row.op == op));
    assert_eq!((counts, tape.bios()), ([119, 23, 23], 248));
    assert_eq!(tape.count(|row| row.disk == "nvme0n1" && row.total_ns() > 0), 165);
    assert_eq!(tape.rows.iter().filter_map(|row| row.bytes).sum::<u64>() / KIB, 1154);
    assert!(tape.is_complete());
}

#[test]
fn every_biosnoop_capture_gives_each_lines_own_figures() {
    let check = |path: String, count: usize| {
        let tape = import(&[&path]);
        let text = std::fs::read_to_string(&path).unwrap();
        let ns = |ms: &str| (ms.parse::<f64>().unwrap() * 1e6).round() as u64;
        let mut theirs = Vec::from_iter(text.lines().skip(1).map(|line| {
            let words = Vec::from_iter(line.split_whitespace());
            (
                Some(words[1].to_string()).filter(|comm| comm != "?"),
                Some(ns(words[words.len() - 1])),
            )
        }));
        let mut ours =
            Vec::from_iter(tape.rows.iter().map(|row| (row.comm.clone(), row.device_ns)));
        theirs.sort();
        ours.sort();
        assert_eq!((ours.len(), ours), (count, theirs), "{path}");
        assert_eq!(tape.lacks("queue-time"), !text.contains("QUE(ms)"), "{path}");
        assert!(tape.is_complete(), "{path}");
    };
    check(fixture("biosnoop/libbpf-tools-Q.txt"), 40);
    check(fixture("biosnoop/libbpf-tools-t.txt"), 12);
    let Some(public) = public() else { return };
    for (name, count) in [("empty-disk-Q", 20), ("new-Q", 6), ("new", 15), ("old-2015", 15)] {
        check(format!("{public}/biosnoop/{name}.txt"), count);
    }
}
