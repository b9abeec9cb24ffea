use serde_json::{Value, json};

use super::model::{Reading, alone, jump, with_block};
use crate::support::{Io, MS, READ, SECOND, START_NS, assert_says, pick};

const PAGES_A_MIB: i64 = 256;

/// A read every 3 ms. With `pause`, the device stands still for 300 ms from 3.2 s.
fn reads(pause: bool) -> Vec<Io> {
    let read = |at_ns: i64| {
        let is_held = pause && (3200 * MS..3500 * MS).contains(&at_ns);
        Io { at_ns, device_ns: Some(MS / 10 + if is_held { 3500 * MS - at_ns } else { 0 }), ..READ }
    };
    (0..1600).map(|number| read(number * 3 * MS)).collect()
}

/// Busy, and with nothing wrong: steady writes, a little steal, and cgroups within their limits.
fn healthy(second: i64) -> Reading {
    vec![
        ("stat cpu0 user", 95 * second),
        ("stat cpu0 steal", 5 * second),
        ("stat softirq", 5_000 * second),
        ("pressure/io some", 900_000 * second),
        ("vmstat nr_dirtied", 100 * PAGES_A_MIB * second),
        ("vmstat nr_written", 100 * PAGES_A_MIB * second),
        ("vmstat nr_dirty", 100),
        ("vmstat nr_writeback", 0),
        ("vmstat nr_dirty_threshold", 2000),
        ("vmstat nr_dirty_background_threshold", 1000),
        ("cpu.stat /db nr_periods", 10 * second),
        ("cpu.stat /db nr_throttled", 0),
        ("cpu.max /db limit", 50_000),
        ("cpu.max /db period", 100_000),
        ("memory.events /db high", 0),
        ("io.stat /db sda wbytes", (5 << 20) * second),
        ("io.max /db sda wbps", 10 << 20),
    ]
}

/// Each counter grows by more in the second from its time.
fn troubled(troubles: &[(&str, i64, i64)]) -> impl Fn(i64) -> Reading {
    move |second| {
        let mut reading = healthy(second);
        for (counter, when, amount) in troubles {
            let (_, value) = reading.iter_mut().find(|(name, _)| name == counter).unwrap();
            *value += jump(second, *when, *amount);
        }
        reading
    }
}

#[test]
fn a_healthy_host_is_not_cited() {
    let report = with_block(reads(false), healthy).json(&["report"]);
    assert!(report["system"].is_null() && report["findings"][0]["system"].is_null(), "{report:#}");
    assert_eq!(pick(&report["other_views"], &["source"]), json!([["system"]]));
}

#[test]
fn a_stall_cites_what_overlaps_it_and_the_rest_stands_apart() {
    let troubles = [("vmstat nr_written", 3, 900 * PAGES_A_MIB), ("stat cpu0 steal", 9, 90)];
    let tape = with_block(reads(true), troubled(&troubles));
    let report = tape.json(&["report"]);
    assert_eq!(
        pick(&report["findings"][0]["system"], &["kind", "start_ns"]),
        json!([["writeback", START_NS + 3 * SECOND]])
    );
    assert_eq!(
        pick(&report["system"], &["kind", "start_ns"]),
        json!([["steal", START_NS + 9 * SECOND]])
    );
    let text = tape.text(&["report"]);
    assert_says(
        &text,
        "A burst of 1000 MiB of dirty pages was written back (in the 1.00 s from 22:13:23.000).",
    );
    assert_says(&text, "On the host - The hypervisor stole 50% of the CPUs' time");
    assert_eq!(tape.json(&["report", "--to", "8s"])["system"], Value::Null);
    assert_eq!(tape.json(&["stalls"])["rows"][0]["system"], report["findings"][0]["system"]);
    assert_says(&tape.text(&["stalls"]), "A burst of 1000 MiB of dirty pages was written back");
}

#[test]
fn each_kind_of_throttling_is_cited_though_the_disk_shows_nothing() {
    let cases = [
        (
            "cpu.stat /db nr_throttled",
            8,
            "Cgroup /db was throttled by its limit of 0.50 CPUs in 80% of",
        ),
        (
            "io.stat /db sda wbytes",
            5 << 20,
            "Cgroup /db was at its I/O limit of 10 MiB/s on sda: it wrote",
        ),
        (
            "io.stat /db sda wbytes",
            7 << 20,
            "limit of 10 MiB/s on sda, which lets short bursts pass: it wrote 12 MiB/s",
        ),
        ("memory.events /db high", 3, "Cgroup /db was throttled at memory.high 3 times"),
        ("vmstat nr_dirty", 1400, "at which the kernel slows writers"),
        ("vmstat nr_dirtied", 400 * PAGES_A_MIB, "A burst of 500 MiB of pages was dirtied"),
    ];
    for (counter, amount, words) in cases {
        let report = with_block(reads(false), troubled(&[(counter, 2, amount)])).json(&["report"]);
        let [citation] = &report["system"].as_array().unwrap()[..] else { panic!("{report:#}") };
        assert_says(citation["text"].as_str().unwrap(), words);
    }
}

#[test]
fn without_block_a_report_has_the_host_and_the_other_views() {
    let others = ["cpu", "offcpu", "sched", "counters", "futex", "funcs"];
    let tape = alone(healthy).with(|manifest| manifest.tables.extend(others.map(Into::into)));
    let report = tape.json(&["report"]);
    assert_eq!(
        (&report["totals"], &report["system"][0]["kind"]),
        (&Value::Null, &json!("io-pressure"))
    );
    assert_eq!(report["system"][0]["seen_ns"], 15 * SECOND);
    let commands = report["other_views"].as_array().unwrap().iter();
    let views = commands.map(|view| view["command"].as_str().unwrap().split(' ').nth(1).unwrap());
    assert_eq!(
        Vec::from_iter(views),
        ["flame", "profile", "flame", "sched", "counters", "futex", "funcs", "system"]
    );
    let text = tape.text(&["report"]);
    assert_says(&text, "Block I/O was not recorded.");
    assert!(text.contains("%steal") && !text.contains("0 I/Os"), "{text}");
    assert_says(&tape.run(&["report", "--disk", "sda"]).failure(), "has no block table");
}
