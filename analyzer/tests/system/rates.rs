use std::fs;

use serde_json::json;

use super::model::{Reading, alone, jump};
use crate::support::{READ, SECOND, START_NS, Synthetic, assert_says, pick};

/// sda reads 100 times a second, and 400 more in the second from 6 s.
fn steady(second: i64) -> Reading {
    let reads = 100 * second + jump(second, 6, 400);
    vec![
        ("diskstats sda reads", reads),
        ("diskstats sda read_sectors", 8 * reads),
        ("diskstats sda read_ms", 2 * reads),
        ("diskstats sda busy_ms", 250 * second),
        ("diskstats sda weighted_ms", 1500 * second),
        ("diskstats idle reads", 7),
        ("stat cpu0 user", 60 * second),
        ("stat cpu0 guest", 20 * second),
        ("stat cpu0 idle", 40 * second),
        ("stat cpu1 idle", 100 * second),
        ("meminfo Dirty", if second == 3 { 1500 } else { 0 }),
        ("vmstat pswpin", 10 * second),
    ]
}

#[test]
fn a_summary_is_in_the_terms_of_iostat_mpstat_and_vmstat() {
    let tape = alone(steady);
    let rows =
        |section, keys: &[&str]| pick(&tape.json(&["system", "--show", section])["rows"], keys);
    assert_eq!(
        rows(
            "disks",
            &["disk", "reads_per_s", "read_await_ns", "queue_size", "util_percent", "writes_per_s"]
        ),
        json!([["sda", 126.667, 2_000_000, 1.5, 25.0, null]])
    );
    assert_eq!(
        rows("cpu,cpus", &["cpu", "usr_percent", "guest_percent", "idle_percent"]),
        json!([[null, 20.0, 10.0, 70.0], ["cpu0", 40.0, 20.0, 40.0], ["cpu1", null, null, 100.0]])
    );
    assert_eq!(rows("memory", &["dirty_bytes", "max_dirty_bytes"]), json!([[102_400, 1_536_000]]));
    assert_eq!(rows("paging", &["swap_in_bytes_per_s"]), json!([[40_960.0]]));
    assert_says(&tape.text(&["system"]), "sda 127 506.7 KiB/s 2.00 ms - - - - - - 1.50 25.00");
}

#[test]
fn a_series_and_a_window_take_the_steps_that_lie_in_them() {
    let tape = alone(steady);
    let reads = |options: &[&str]| {
        pick(
            &tape.json(&[&["system", "--show", "disks"], options].concat())["rows"],
            &["reads_per_s"],
        )
    };
    assert_eq!(reads(&["--interval", "5s"]), json!([[100.0], [180.0], [100.0]]));
    assert_eq!(
        reads(&["--interval", "1s", "--from", "5s", "--to", "8s"]),
        json!([[100.0], [500.0], [100.0]])
    );
    assert_eq!(reads(&["--from", "6.2s", "--to", "6.3s"]), json!([[500.0]]));
    assert_eq!(reads(&["--disk", "idle"]), json!([[0.0]]));
    assert_says(&tape.text(&["system", "--from", "20s"]), "There are no rows");
}

#[test]
fn the_second_of_a_reset_is_left_out_of_the_rate() {
    let tape = alone(|second| {
        let since = if second < 8 { 1000 + second } else { second - 8 };
        // Its writes happen to pass their old count at once.
        vec![("diskstats sda reads", 100 * since), ("diskstats sda writes", jump(second, 7, 900))]
    });
    let answer = tape.json(&["system"]);
    assert_eq!(pick(&answer["rows"], &["reads_per_s", "writes_per_s"]), json!([[100.0, 0.0]]));
    assert_says(&answer["notes"].to_string(), "Counters of sda were reset");
}

#[test]
fn a_missing_or_damaged_segment_leaves_a_gap_that_is_told() {
    for is_damaged in [false, true] {
        let tape = alone(steady);
        let file = tape.file("system/000001.parquet");
        let mut bytes = fs::read(&file).unwrap();
        bytes[4..60].fill(0xff);
        if is_damaged { fs::write(file, bytes) } else { fs::remove_file(file) }.unwrap();
        let answer = tape.json(&["system", "--show", "disks", "--interval", "5s"]);
        assert_eq!(
            pick(&answer["rows"], &["start_ns", "end_ns", "reads_per_s"]),
            json!([
                [START_NS, START_NS + 4 * SECOND, 100.0],
                [START_NS + 10 * SECOND, START_NS + 15 * SECOND, 100.0]
            ])
        );
        assert_eq!(answer["recording"]["complete"], false);
    }
}

#[test]
fn csv_has_one_header_for_all_sections() {
    let csv = alone(steady).text(&["system", "--show", "cpu,disks", "--format", "csv"]);
    let lines = Vec::from_iter(csv.lines().map(|line| Vec::from_iter(line.split(','))));
    let cell = |row: usize, key| lines[row][lines[0].iter().position(|it| *it == key).unwrap()];
    assert_eq!([cell(1, "idle_percent"), cell(1, "disk")], ["70.0", ""]);
    assert_eq!(
        [cell(2, "idle_percent"), cell(2, "disk"), cell(2, "queue_size")],
        ["", "sda", "1.5"]
    );
}

#[test]
fn options_that_mean_nothing_are_refused() {
    let tape = alone(steady);
    let cases: [(&[&str], &str); 4] = [
        (&["--op", "read"], "system rows have no op"),
        (&["--show", "cpu", "--disk", "sda"], "--show disks,cgroup-io"),
        (&["--interval", "100ms"], "1s or more"),
        (&["--in-command"], "a recording of a COMMAND"),
    ];
    for (options, words) in cases {
        assert_says(&tape.run(&[&["system"], options].concat()).failure(), words);
    }
    assert_says(&Synthetic::of([READ]).run(&["system"]).failure(), "has no system table");
}

#[test]
fn absurd_values_and_names_are_harmless() {
    let tape = alone(|second| {
        let value = [i64::MAX, 0, -5, i64::MIN + 1, 1][second as usize % 5];
        let names = [
            "diskstats \u{1b}[2J reads",
            "diskstats \u{1b}[2J read_ms",
            "stat cpu0 steal",
            "vmstat nr_dirtied",
            "meminfo Dirty",
            "pressure/io some",
            "cpu.stat /\u{1b}[2J nr_periods",
            "cpu.stat /\u{1b}[2J nr_throttled",
            "cpu.max /\u{1b}[2J limit",
            "cpu.max /\u{1b}[2J period",
        ];
        names.map(|name| (name, value)).into()
    });
    for view in [&["report"][..], &["system", "--show", "all", "--interval", "1s"]] {
        for format in ["table", "json", "csv"] {
            let outcome = tape.run(&[view, &["--format", format]].concat());
            assert_eq!(outcome.status, Some(0), "{}", outcome.stderr);
            assert!(!outcome.stdout.contains('\u{1b}') && !outcome.stderr.contains('\u{1b}'));
        }
    }
}
