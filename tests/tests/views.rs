//! The views of live recordings, held against fio, /proc/diskstats and DuckDB.

use std::process::Command;

use iotape_tests::*;
use serde_json::{Value, json};

#[track_caller]
fn row<'a>(rows: &'a Value, key: &str, value: &str) -> &'a Value {
    let found = rows.as_array().unwrap().iter().find(|row| row[key] == value);
    found.unwrap_or_else(|| panic!("no {key} is {value} in {rows:#}"))
}

/// Every key that DuckDB's one row has.
#[track_caller]
fn assert_agrees(ours: &Value, sql: &str) {
    for (key, value) in duckdb(sql)[0].as_object().unwrap() {
        assert_eq!(&ours[key], value, "{key} of {sql}");
    }
}

#[track_caller]
fn assert_stage_agrees(stages: &Value, stage: &str, ns: &str, block: &str) {
    let sql = format!(
        "select count(ns) as count, min(ns) as min_ns, max(ns) as max_ns,
         list_sort(list(ns))[(count(ns) * 99 + 99) // 100] as p99_ns
         from (select {ns} as ns from {block})"
    );
    assert_agrees(row(&stages["rows"], "stage", stage), &sql);
}

#[test]
fn stages_agree_with_diskstats_and_duckdb() {
    needs_root!();
    let disk = FaultDisk::new(64 * MIB);
    disk.set("scheduler", "mq-deadline").set("nomerges", 0);
    let (tape, stats) = Recorder::around(&disk, &["--segment", "100ms"], || {
        let sequential = Fio::new(disk.path(), "write").depth(32).set("iodepth_batch", 8);
        sequential.ios(4_000).run();
        Fio::new(disk.path(), "randread").depth(200).ios(3_000).run();
    });
    let stages = iotape_json(&["stages", tape.path()]);
    let (queue, block) = (&stages["queues"][0], tape.table("block"));

    assert!(stats.merges() > 0, "{stats:?}");
    assert_eq!(queue["requests"], stats.requests());
    tape.skips().assert_sum(queue["bios"].as_u64().unwrap(), stats.requests() + stats.merges());
    for (stage, ns) in [
        ("Q2G", "q2g_ns"),
        ("G2I", "g2i_ns"),
        ("I2D", "queue_ns - q2g_ns - g2i_ns"),
        ("D2C", "device_ns"),
        ("Q2C", "queue_ns + device_ns"),
    ] {
        assert_stage_agrees(&stages, stage, ns, &block);
    }
    assert!(queue["observed_ns"] == 0 || number(&queue["kernel_depth_max"]) <= 200.0, "{queue}");
}

/// These leave out the time around a lost row, so they need a recording that lacks none.
#[test]
fn q2q_and_depths_agree_with_duckdb() {
    let tape = format!("{}/fixtures/compare-queue.tape", checkout().display());
    let stages = iotape_json(&["stages", &tape]);
    let (queue, block) = (&stages["queues"][0], format!("'{tape}/block/*.parquet'"));

    assert_stage_agrees(&stages, "Q2Q", "time_ns - lag(time_ns) over (order by time_ns)", &block);
    let depths = |start: &str| {
        format!(
            "(select sum(step) over later as depth, lead(t) over later - t as ns
              from (select unnest([{start}, time_ns + queue_ns + device_ns]) as t,
                    unnest([1, -1]) as step from {block})
              window later as (order by t, step rows unbounded preceding))"
        )
    };
    assert_agrees(
        queue,
        &format!("select max(depth) as kernel_depth_max from {}", depths("time_ns")),
    );
    let on_device = "max(depth) as device_depth_max, sum(ns) filter (depth > 0) as busy_ns";
    assert_agrees(queue, &format!("select {on_device} from {}", depths("time_ns + queue_ns")));
}

#[test]
fn top_sizes_events_and_series_agree_with_fio() {
    needs_root!();
    let disk = ScratchDisk::new(GIB);
    disk.set("nomerges", 2);
    let (tape, stats) = Recorder::around(&disk, &["--segment", "100ms"], || {
        let stream = Fio::new(disk.path(), "write").block_size(64 * KIB).depth(4);
        let stream = stream.ios(1_000).comm("streamer").spawn();
        Fio::new(disk.path(), "randread").depth(16).ios(5_000).comm("seeker").run();
        stream.wait();
    });
    let rows = |view: &[&str]| iotape_json(&[view, &[tape.path()]].concat())["rows"].take();

    let (top, sizes) = (rows(&["top"]), rows(&["sizes"]));
    let [seeker, streamer] = ["seeker", "streamer"].map(|comm| row(&top, "comm", comm));
    let (skips, ios) = (tape.skips(), [seeker, streamer].map(|it| it["ios"].as_u64().unwrap()));
    skips.assert_count(ios[0] as usize, 5_000);
    skips.assert_count(ios[1] as usize, 1_000);
    skips.assert_sum(seeker["read_bytes"].as_u64().unwrap(), stats.read_sectors * 512);
    skips.assert_sum(streamer["written_bytes"].as_u64().unwrap(), stats.write_sectors * 512);
    let [seeker, streamer] = ["seeker", "streamer"].map(|comm| row(&sizes, "comm", comm));
    assert_eq!(
        streamer["histogram"],
        json!([{"low_bytes": 65_536, "high_bytes": 131_072, "count": ios[1]}])
    );
    skips.assert_sum(streamer["sequential"].as_u64().unwrap(), 999);
    assert_eq!(streamer["random"], 0);
    assert!(number(&seeker["sequential"]) < 50.0, "{seeker}");

    let listed = Vec::from_iter(rows(&["events"]).as_array().unwrap().iter().map(|event| {
        json!({"time_ns": event["time_ns"], "sector": event["sector"], "ns": event["total_ns"]})
    }));
    let block = tape.table("block");
    let sql =
        format!("select time_ns, sector, queue_ns + device_ns as ns from {block} order by all");
    assert_eq!(listed, duckdb(&sql));

    let series = rows(&["latency", "--interval", "20ms", "--hist"]);
    let buckets = series.as_array().unwrap().iter().flat_map(|row| row["histogram"].as_array());
    let counted = buckets.flatten().map(|bucket| bucket["count"].as_u64().unwrap());
    assert_eq!(counted.sum::<u64>() + tape.ends_unseen(), 6_000);
}

#[test]
fn errors_are_those_that_fio_met() {
    needs_root!();
    let disk = FaultDisk::new(64 * MIB);
    disk.error_region(8 * MIB..16 * MIB).set("nomerges", 2);
    let recorder = Recorder::start(&["--disk", disk.name()]);
    let fio = Fio::new(disk.path(), "randread").set("continue_on_error", "all").ios(400).run();
    let tape = recorder.stop();

    let events = iotape_json(&["events", tape.path(), "--errors"]);
    assert!(fio.errors > 0);
    tape.skips().assert_count(number(&events["matches"]) as usize, fio.errors);
    assert!(events["rows"].as_array().unwrap().iter().all(|event| event["error"] == 5));
}

#[test]
fn a_paused_recorder_does_not_make_the_disk_look_idle() {
    needs_root!();
    let disk = ScratchDisk::new(GIB);
    let mut recorder = Recorder::start(&["--disk", disk.name(), "--buffer", "64k"]);
    recorder.signal(Signal::SIGSTOP);
    Fio::new(disk.path(), "randread").depth(32).runtime(millis(600)).run();
    let tape = recorder.stop();

    let stages = iotape_json(&["stages", tape.path()]);
    let manifest = tape.manifest();
    let length = number(&manifest["end_ns"]) - number(&manifest["start_ns"]);
    assert!(tape.lost() > 0);
    assert!(number(&stages["queues"][0]["observed_ns"]) < length - 3e8, "{stages:#}");
}

#[test]
fn following_shows_each_request_once_while_the_recorder_runs() {
    needs_root!();
    let disk = ScratchDisk::new(GIB);
    disk.set("nomerges", 2);
    let recorder = Recorder::start(&["--disk", disk.name(), "--segment", "100ms"]);
    let outputs = [(); 2].map(|()| tempfile::NamedTempFile::new().unwrap());
    let follow = |view: &str, output: &tempfile::NamedTempFile| {
        let mut shell = Command::new("sh");
        shell.args(["-c", r#"exec "$@" > "$0""#]).arg(output.path()).arg(program("iotape"));
        Child::spawn(shell.args([view, recorder.path(), "--follow", "--format", "json"]))
    };
    let followers = [follow("events", &outputs[0]), follow("top", &outputs[1])];
    let shown = || {
        outputs.each_ref().map(|output| {
            let text = std::fs::read_to_string(output).unwrap();
            // The last line may still be on its way.
            let answers = text.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
            let rows = answers.flat_map(|answer| answer["rows"].as_array().unwrap().clone());
            rows.map(|row| row["ios"].as_u64().unwrap_or(1)).sum::<u64>()
        })
    };

    for total in [300, 600] {
        Fio::new(disk.path(), "randread").depth(4).ios(300).run();
        wait_until("both followers have shown every read", || shown() == [total; 2]);
    }
    let _tape = recorder.stop();
    for follower in followers {
        follower.wait().success();
    }
    assert_eq!(shown(), [600; 2]);
}
