//! From fio through the recorder to the analyzer, each held against a witness that is not iotape.

use iotape_tests::*;
use serde_json::{Value, json};

fn one_row(sql: &str) -> Value {
    duckdb(sql).remove(0)
}

#[test]
fn two_hundred_thousand_reads_are_two_hundred_thousand_rows() {
    needs_root!();
    let disk = ScratchDisk::new(GIB);
    disk.set("nomerges", 2);
    let mut pid = 0;
    let (tape, stats) = Recorder::around(&disk, &[], || {
        pid = Fio::new(disk.path(), "randread").depth(32).ios(200_000).run().pid;
    });

    assert_eq!(stats.requests(), 200_000);
    let rows = duckdb(&format!(
        "select disk, op, comm, pid, bytes, error, count(*) as n, count(device_ns) as timed
         from {} group by all",
        tape.table("block")
    ));
    let timed = 200_000 - tape.ends_unseen();
    let expected = json!({"disk": disk.name(), "op": "read", "comm": "fio", "pid": pid,
        "bytes": 4096, "error": 0, "n": 200_000, "timed": timed});
    assert_eq!(rows, [expected]);
    assert_eq!(tape.loss_causes(), "");
    let report = iotape_json(&["report", tape.path()]);
    assert_eq!([&report["rows"][0]["count"], &report["recording"]["lost"]], [timed, 0]);
}

/// Mean queue, device and total time by the analyzer, and fio's own mean.
fn means_at_depth(depth: u32, ios: u64) -> ([f64; 3], f64) {
    let disk = FaultDisk::new(64 * MIB);
    disk.service_time(millis(1)).set("scheduler", "mq-deadline").set("nomerges", 2);
    let recorder = Recorder::start(&["--disk", disk.name()]);
    let fio = Fio::new(disk.path(), "randread").depth(depth).ios(ios).run();
    let tape = recorder.stop();
    let mean = |part| {
        number(&iotape_json(&["latency", tape.path(), "--part", part])["rows"][0]["mean_ns"])
    };
    (["queue", "device", "total"].map(mean), fio.mean_latency.as_nanos() as f64)
}

#[test]
fn a_deep_queue_shows_as_queue_time_and_the_total_is_what_fio_sees() {
    needs_root!();
    let ([queue, _, total], fio) = means_at_depth(256, 4000);
    assert!((total / fio - 1.0).abs() < 0.1, "iotape says {total} ns and fio {fio} ns");
    assert!(queue / total > 0.35, "only {queue} of {total} ns was queue time");
}

#[test]
fn at_depth_one_it_is_nearly_all_device_time() {
    needs_root!();
    let ([_, device, total], fio) = means_at_depth(1, 1000);
    assert!(
        device >= MS as f64 && total <= fio,
        "device {device} ns, total {total} ns, fio {fio} ns"
    );
    assert!(device / total > 0.9, "only {device} of {total} ns was device time");
}

#[test]
fn a_slow_flush_is_the_callers_flush_time_and_not_queue_time() {
    needs_root!();
    let disk = FaultDisk::new(64 * MIB);
    disk.flush_time(millis(8));
    let recorder = Recorder::start(&["--disk", disk.name()]);
    let fio = Fio::new(disk.path(), "write").fsync().ios(101).comm("committer").run();
    let tape = recorder.stop();

    let flushes = duckdb(&format!(
        "select comm, count(*) as n, min(flush_ns) as least, median(flush_ns) as flush,
         median(queue_ns) as queue, max(device_ns) as device from {} where op = 'flush' group by all",
        tape.table("block")
    ));
    let [flushes] = flushes.as_slice() else { panic!("expected one comm: {flushes:?}") };
    assert_eq!(flushes["comm"], "committer");
    tape.skips().assert_count(number(&flushes["n"]) as usize, fio.syncs);
    assert!(number(&flushes["least"]) >= 8e6 && number(&flushes["flush"]) < 12e6, "{flushes}");
    assert!(number(&flushes["queue"]) < 0.5e6 && flushes["device"] == 0, "{flushes}");
    let commands = one_row(&format!(
        "select count(*) as n, count(comm) as named from {} where op = 'device-flush'",
        tape.table("block")
    ));
    assert_eq!(commands["named"], 0);
    tape.skips().assert_count(number(&commands["n"]) as usize, disk.served().flushes);
}

#[test]
fn what_a_paused_recorder_loses_is_counted_exactly_and_reported() {
    needs_root!();
    let disk = ScratchDisk::new(GIB);
    disk.set("nomerges", 2);
    let mut recorder = Recorder::start(&["--disk", disk.name(), "--buffer", "64k"]);
    recorder.signal(Signal::SIGSTOP);
    let fio = Fio::new(disk.path(), "randread").depth(32).ios(50_000).run();
    let tape = recorder.stop();

    let rows = tape.block().len() as u64;
    assert!(rows > 0 && rows < 5000, "a 64 KiB buffer held {rows} rows");
    assert_eq!(rows + tape.lost(), fio.reads);
    let places = duckdb(&format!("select distinct source, disk from {}", tape.table("loss")));
    assert_eq!(places, [json!({"source": "block", "disk": disk.name()})]);
    assert_eq!(tape.loss_causes(), "ring-full");
    assert!(tape.stderr.contains(&format!("{} lost", tape.lost())), "{}", tape.stderr);

    let recording = &iotape_json(&["report", tape.path()])["recording"];
    assert_eq!((&recording["complete"], &recording["lost"]), (&json!(false), &json!(tape.lost())));
    let report = iotape(&["report", tape.path()]).success().stdout;
    assert!(
        report.replace(',', "").contains(&tape.lost().to_string()) && report.contains("lost"),
        "{report}"
    );
}

#[test]
fn duckdb_reads_the_files_and_agrees_with_every_percentile() {
    needs_root!();
    let disk = FaultDisk::new(64 * MIB);
    disk.slow_every(97, millis(2)).flush_time(millis(1));
    let (tape, _) = Recorder::around(&disk, &["--segment", "200ms"], || {
        let writer = Fio::new(disk.path(), "randwrite").fsync().ios(300).spawn();
        Fio::new(disk.path(), "randrw").depth(16).ios(20_011).run();
        writer.wait();
    });

    for part in ["queue", "device", "flush", "total"] {
        let time = if part == "total" {
            "queue_ns + device_ns + flush_ns".into()
        } else {
            format!("{part}_ns")
        };
        // Nearest rank in whole numbers, spelled out so that no quantile function's rounding matters.
        let ranks = [("p50", 500), ("p90", 900), ("p95", 950), ("p99", 990), ("p999", 999)].map(
            |(name, rank)| {
                format!("list_sort(list({time}))[(count(*) * {rank} + 999) // 1000] as {name}_ns")
            },
        );
        let truth = duckdb(&format!(
            "select op, count(*) as count, min({time}) as min_ns, max({time}) as max_ns, {} from {} group by op",
            ranks.join(", "),
            tape.table("block")
        ));
        assert_eq!(truth.len(), 4, "read, write, flush and device-flush: {truth:?}");
        let ours = iotape_json(&["latency", tape.path(), "--by", "op", "--part", part]);
        for expected in &truth {
            let row = ours["rows"]
                .as_array()
                .unwrap()
                .iter()
                .find(|row| row["op"] == expected["op"])
                .unwrap();
            for (key, value) in expected.as_object().unwrap() {
                assert_eq!(&row[key], value, "{key} of {part} time for {}", expected["op"]);
            }
        }
    }
}
