//! What the charts say of synthetic loads whose figures are known.

use std::fs;

use crate::support::{Interval, Io, MS, READ, SECOND, Synthetic, assert_says, disk};

/// One each millisecond of an interval.
pub fn steady(interval: i64, io: Io) -> Vec<Io> {
    (0..5_000).map(|ms| Io { at_ns: (interval * 5_000 + ms) * MS, ..io }).collect()
}

#[test]
fn stacked_disks_count_once_and_what_is_missing_is_not_idle() {
    let mut browser = browser!();
    let lower = Io { queue_ns: Some(MS), device_ns: Some(2 * MS), sector: Some(800), ..READ };
    let upper = Io { disk: "dm-0", leaf: false, device_ns: Some(4 * MS), ..READ };
    let own_flush = Io { op: "device-flush", bytes: 0, ..READ };
    let tape = Synthetic::of([lower, upper, own_flush].map(|io| steady(0, io)).concat())
        .with(|manifest| manifest.disks.push(disk("dm-0", &["sda"])));
    browser.open(tape.path(), &["report"]);
    assert_eq!(browser.texts("#disk")[0], "All disks sda dm-0");
    assert!(browser.hover("iops", 0.5).ends_with(" read 1,000"));
    assert_says(&browser.hover("throughput", 0.5), "read 3.9 MiB/s");
    assert_says(&browser.hover("depth", 0.5), "in the block layer 3 on the device 3");
    assert_says(&browser.hover("latency", 0.5), "mean 3 ms max 3 ms");
    assert_says(&browser.hover("sector", 0.5), "sectors 800 to 807");
    assert_says(&browser.text(".split"), "sda read queue 33% device 67% mean 3.00 ms");
    browser.choose("#disk", 2);
    assert!(browser.hover("iops", 0.5).ends_with(" read 1,000"));
    assert_says(&browser.hover("depth", 0.5), "in the block layer 4 on the device 4");

    // Five intervals: whole, lossy, idle, without its segment, and wholly lost.
    let lossy = |block, from| Interval {
        block,
        lost: 7,
        lost_during: from * SECOND..(from + 5) * SECOND,
        ..Interval::default()
    };
    let [first, fourth] = [0, 3].map(|interval| steady(interval, READ).into());
    let second = lossy(steady(1, READ), 5);
    let tape = Synthetic::new([first, second, Interval::default(), fourth, lossy(Vec::new(), 20)]);
    fs::remove_file(tape.file("block/000003.parquet")).unwrap();
    browser.open(tape.path(), &["report"]);
    let said = [0.1, 0.3, 0.5, 0.7, 0.9]
        .map(|share| browser.hover("iops", share).split_once("read ").unwrap().1.to_owned());
    let unknown = "- Data is missing here";
    assert_eq!(said, ["1,000", "≥1,000 Data is missing here", "0", unknown, unknown]);
    assert!(browser.hover("latency", 0.7).ends_with("ms Data is missing here"));
    assert_says(&browser.text("#latency-chart .legend"), "data missing");
    assert_says(&browser.text("#notes"), "segments are missing: block/000003.parquet");

    // Of 1 to 5,000 µs, p90 is 4,500 µs, and a bucket is 3% wide.
    let ramp = steady(0, READ).into_iter().zip(1..);
    let tape = Synthetic::of(Vec::from_iter(
        ramp.map(|(io, us)| Io { device_ns: Some(us * 1_000), ..io }),
    ));
    browser.open(tape.path(), &["report"]);
    assert_eq!(browser.hover("tail", 40.0 / 148.0), "p90 read ≈4.46 ms");
}

#[test]
fn the_edges_of_a_window_invent_no_burst() {
    let mut browser = browser!();
    let long = Io { device_ns: Some(2 * SECOND), ..READ };
    let tape = Synthetic::of([steady(0, READ), vec![long; 300]].concat());
    browser.open(tape.path(), &["report", "--from", "1000500us", "--to", "1401020us"]);
    assert_says(&browser.hover("latency", 0.001), "max 1 ms");
    assert_says(&browser.text("#timeline"), "leave out 301 requests that began before");

    // The last microseconds hold a completion.
    browser.open(tape.path(), &["report", "--from", "1s", "--to", "1400020us"]);
    assert_says(&browser.hover("iops", 0.9999), "for 5.02 ms read 1,195");
}

#[test]
fn the_sector_map_marks_only_its_own_disks_stalls() {
    let mut browser = browser!();
    let paused = |disk, at_s: i64, length_ms: i64| {
        let pause = at_s * SECOND..at_s * SECOND + length_ms * MS;
        let held = |io: Io| match pause.contains(&io.at_ns) {
            true => Io { device_ns: Some(pause.end - io.at_ns + MS), ..io },
            false => io,
        };
        Vec::from_iter(steady(0, Io { disk, sector: Some(8), ..READ }).into_iter().map(held))
    };
    let tape = Synthetic::of([paused("sda", 1, 400), paused("sdb", 3, 200)].concat())
        .with(|manifest| manifest.disks.push(disk("sdb", &[])));
    browser.open(tape.path(), &["report"]);
    assert_says(&browser.hover("iops", 0.62), "on sdb");
    assert_says(&browser.hover("sector", 0.22), "on sda");
    assert!(!browser.hover("sector", 0.62).contains("Stall"));
}

#[test]
fn what_finishes_after_the_stop_is_no_burst() {
    let mut browser = browser!();
    let late = Io { at_ns: 4_900 * MS, device_ns: Some(300 * MS), ..READ };
    let tape = Synthetic::of([steady(0, READ), vec![late; 300]].concat());
    browser.open(tape.path(), &["report"]);
    assert_says(&browser.hover("iops", 0.999), " read 1,000");
    assert_says(&browser.hover("submitted", 0.98), " 1,000");
    assert!(!browser.hover("submitted", 0.999).contains(','));
}
