//! The `waits` source, against fio's own figures and against causes that are injected.

mod edges;
mod reasons;
mod writeback;

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use iotape_tests::*;
use serde_json::Value;

fn record(disk: &Disk, args: &[&str]) -> Recorder {
    Recorder::start(&[&["--disk", disk.name(), "--without", "system"], args].concat())
}

/// The one row of `iotape waits --by comm,call` for these.
#[track_caller]
fn calls(tape: &Tape, comm: &str, call: &str) -> Value {
    let view = iotape_json(&["waits", tape.path(), "--by", "comm,call", "--comm", comm]);
    let row = view["rows"].as_array().unwrap().iter().find(|row| row["call"] == call);
    row.unwrap_or_else(|| panic!("{comm} never blocked in {call}: {view:#}")).clone()
}

fn sleeps_of(tape: &Tape, comm: &str) -> Vec<Value> {
    tape.rows("waits").into_iter().filter(|row| row["comm"] == comm).collect()
}

fn sh(script: &str, folder: &Path) -> Command {
    let mut command = Command::new("sh");
    command.args(["-ec", script]).current_dir(folder);
    command
}

/// Each request by the columns that a sleep names it with.
fn requests(tape: &Tape) -> BTreeMap<String, Value> {
    let id = |row: &Value| format!("{} {} {}", row["disk"], row["time_ns"], row["sector"]);
    tape.rows("block").into_iter().map(|row| (id(&row), row)).collect()
}

fn request_id(sleep: &Value) -> String {
    format!("{} {} {}", sleep["disk"], sleep["request_time_ns"], sleep["request_sector"])
}

#[track_caller]
fn assert_agrees(row: &Value, count: u64, mean: std::time::Duration) {
    let [count, mean] =
        [number(&row["count"]) / count as f64, number(&row["mean_ns"]) / mean.as_nanos() as f64];
    // The blocked time leaves out the call's time on a CPU, which an emulator multiplies.
    let least = if in_guest() { 0.7 } else { 0.9 };
    assert!(
        (0.98..=1.02).contains(&count) && (least..=1.02).contains(&mean),
        "{count} {mean} {row}"
    );
}

#[test]
fn on_every_kernel_calls_agree_with_fio_and_sleeps_name_their_requests() {
    needs_root!();
    for kind in Mount::KINDS {
        eprintln!("on {kind}");
        let disk = FaultDisk::cloud(320 * MIB);
        let filesystem = Mount::of_kind(kind, disk.path());
        let file = |name: &str| filesystem.path().join(name);
        run(&mut sh("head -c 8M /dev/zero > table; sync -f .", filesystem.path()));
        disk.service_time(millis(if in_guest() { 20 } else { 8 }));
        let job = |name, pattern| {
            Fio::new(file(name), pattern).set("ioengine", "psync").set("size", "8m")
        };
        let reader = job("table", "randread").comm("reader").ios(60).set("numjobs", 4);
        let writer =
            job("log", "write").comm("writer").ios(60).set("direct", 0).set("fdatasync", 1);

        let recorder = record(&disk, &[]);
        let reads = reader.spawn();
        let (writes, reads) = (writer.set("fallocate", "none").run(), reads.wait());
        let tape = recorder.stop();

        assert_agrees(&calls(&tape, "reader", "pread64"), reads.reads, reads.mean_latency);
        assert_agrees(&calls(&tape, "writer", "fdatasync"), writes.syncs, writes.mean_sync_latency);
        let (sleeps, requests, Skips(skips)) = (tape.rows("waits"), requests(&tape), tape.skips());
        let ns = |is_wanted: fn(&Value) -> bool| -> f64 {
            sleeps.iter().filter(|it| is_wanted(it)).map(|it| number(&it["duration_ns"])).sum()
        };
        assert!(ns(|it| it["reason"] == "other") < 0.01 * ns(|_| true), "{kind}");
        let on_io = sleeps.iter().filter(|it| it["reason"] == "disk" || it["reason"] == "flush");
        let unlinked = on_io.clone().filter(|it| !requests.contains_key(&request_id(it)));
        let (all, unlinked) = (on_io.count() as u64, Vec::from_iter(unlinked));
        assert!(unlinked.len() as u64 <= all / 50 + skips, "{kind}, of {all}: {unlinked:#?}");
        let of_reads = sleeps.iter().filter(|it| it["call"] == "pread64" && it["reason"] == "disk");
        assert!(of_reads.clone().all(|it| it["file"] == file("table").to_str().unwrap()), "{kind}");
        let is_own =
            |it: &&Value| requests.get(&request_id(it)).is_some_and(|io| io["tid"] == it["tid"]);
        // A thread whose CPU stalls for the whole of its request never sleeps.
        let is_unawaited = |io: &&Value| {
            let is_during = |it: &Value| {
                let since_ns = it["time_ns"].as_i64().unwrap() - io["time_ns"].as_i64().unwrap();
                (0.0..number(&io["queue_ns"]) + number(&io["device_ns"]))
                    .contains(&(since_ns as f64))
            };
            io["comm"] == "reader"
                && io["file"] == file("table").to_str().unwrap()
                && io["op"] == "read"
                && !sleeps.iter().any(|it| it["tid"] == io["tid"] && is_during(it))
        };
        let unawaited = if in_guest() { requests.values().filter(is_unawaited).count() } else { 0 };
        Skips(skips).assert_count(of_reads.filter(is_own).count(), reads.reads - unawaited as u64);
    }
}

/// btrfs ends each read in a work item, and busy readers keep many of those queued at once.
#[test]
fn busy_readers_on_btrfs_name_their_own_requests() {
    needs_root!();
    let disk = ScratchDisk::new(320 * MIB);
    let filesystem = Mount::of_kind("btrfs", disk.path());
    run(&mut sh("head -c 64M /dev/zero > table; sync -f .", filesystem.path()));
    // Each reads a part of its own, since two reads of one block would wait for each other.
    let readers = Fio::new(filesystem.path().join("table"), "randread")
        .set("ioengine", "psync")
        .set("numjobs", 128)
        .set("size", "512k")
        .set("offset_increment", "512k")
        .ios(128);

    let recorder = record(&disk, &[]);
    readers.run();
    let tape = recorder.stop();

    let (sleeps, requests) = (tape.rows("waits"), requests(&tape));
    let reads = sleeps.iter().filter(|it| it["call"] == "pread64");
    let links = reads.filter_map(|sleep| Some((sleep, requests.get(&request_id(sleep))?)));
    // The readers share the larger reads, which are of checksums.
    let (own, others): (Vec<_>, Vec<_>) = links
        .filter(|(_, io)| io["bytes"] == 4096)
        .partition(|(sleep, io)| sleep["tid"] == io["tid"]);
    assert!(own.len() > 4000 && others.len() <= own.len() / 2000, "{} {others:#?}", own.len());
}

#[test]
fn a_default_recording_of_postgresql_shows_where_its_commits_go() {
    needs_root!();
    let disk = FaultDisk::cloud(GIB);
    let filesystem = Mount::ext4(disk.path());
    let postgres =
        Postgres::start(filesystem.path(), "postgres", 1, &["cluster_name=hush"], Command::new);
    disk.service_time(millis(2));
    let recorder = Recorder::start(&["--disk", disk.name()]);
    run(postgres.client("pgbench").args(["-n", "-t", "300"]));
    postgres.sql("checkpoint");
    let tape = recorder.stop();

    let view = iotape_json(&["waits", tape.path(), "--slowest", "3"]);
    let first = &view["rows"][0];
    assert_eq!([&first["title"], &first["call"]], ["postgres: backend", "fdatasync"], "{first}");
    assert!(first["file"].as_str().unwrap().contains("/db/pg_wal/"), "{first}");
    // The WAL writer flushes a few commits for the backend.
    assert!((280.0..=302.0).contains(&number(&first["count"])), "{first}");
    assert!(number(&first["reasons"]["disk"]) > 300.0 * 2e6 * 0.9, "{first}");
    assert_eq!(view["slowest"].as_array().unwrap().len(), 3);
    let text = iotape(&["waits", tape.path()]).success().stdout;
    assert!(text.lines().nth(1).unwrap().contains(" in fdatasync: disk "), "{text}");

    let titles = duckdb(&format!(
        "select distinct title from {} where title is not null",
        tape.table("tasks")
    ));
    assert!(titles.iter().any(|row| row["title"] == "postgres: checkpointer"), "{titles:?}");
    assert!(!format!("{titles:?}").contains("hush") && !format!("{titles:?}").contains("nobody"));
}
