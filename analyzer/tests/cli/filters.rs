use serde_json::{Value, json};

use crate::support::{Interval, Io, MS, READ, SECOND, Synthetic, assert_says, disk, pick};

const VIEWS: [&str; 5] = ["latency", "stages", "events", "top", "sizes"];

/// Each row has a comm of its own, which shows whether it passed.
fn tape() -> Synthetic {
    let io = |comm, at_ns| Io { comm: Some(comm), at_ns, ..READ };
    let first = Interval {
        block: vec![
            Io { partition: Some("sda1"), cgroup: Some("/db"), ..io("a", SECOND) },
            Io { op: "write", pid: 4242, cgroup: Some("/db/main"), ..io("b", 2 * SECOND) },
            Io { disk: "dm-0", pid: 7, cgroup: Some("/dbx"), ..io("c", 3 * SECOND) },
        ],
        tasks: vec![(4242, 1), (100, 7), (7, 7)],
        ..Interval::default()
    };
    let long = Io { device_ns: Some(4 * SECOND), cgroup: None, ..io("d", 4 * SECOND) };
    Synthetic::new([first, [long].into()]).with(|manifest| {
        manifest.disks.push(disk("dm-0", &[]));
        manifest.disks[1].alias = Some("vg-my--lv".into());
    })
}

fn passing(tape: &Synthetic, filters: &[&str]) -> String {
    let answer = tape.json(&[&["latency", "--by", "comm"], filters].concat());
    answer["rows"].as_array().unwrap().iter().map(|row| row["comm"].as_str().unwrap()).collect()
}

#[test]
fn a_disk_goes_by_any_of_its_names() {
    let tape = tape();
    for name in ["dm-0", "/dev/dm-0", "vg-my--lv", "/dev/mapper/vg-my--lv", "/dev/vg/my-lv"] {
        assert_eq!(passing(&tape, &["--disk", name]), "c", "{name}");
    }
    assert_eq!(passing(&tape, &["--disk", "sda"]), "abd");
    assert_eq!(passing(&tape, &["--disk", "/dev/sda1,dm-0"]), "ac");
}

#[test]
fn values_of_one_filter_add_up_and_different_filters_narrow() {
    let tape = tape();
    assert_eq!(passing(&tape, &["--comm", "a", "--comm", "b"]), "ab");
    assert_eq!(passing(&tape, &["--comm", "a", "--comm", "b", "--op", "write"]), "b");
}

#[test]
fn a_cgroup_means_its_subtree() {
    let tape = tape();
    for path in ["/db", "db/", "/sys/fs/cgroup/db"] {
        assert_eq!(passing(&tape, &["--cgroup", path]), "ab", "{path}");
    }
    assert_eq!(passing(&tape, &["--cgroup", "/"]), "abc");
}

#[test]
fn a_containers_pid_counts_only_where_no_host_pid_matches() {
    let tape = tape();
    assert_eq!(passing(&tape, &["--pid", "7"]), "c");
    assert_eq!(passing(&tape, &["--pid", "1"]), "b");
    assert_says(&tape.text(&["latency", "--pid", "1"]), "inside a container: host PID 4242");
}

#[test]
fn a_window_takes_in_every_io_that_overlaps_it() {
    let tape = tape();
    assert_eq!(passing(&tape, &["--from", "2.0005s", "--to", "3s"]), "b");
    assert_eq!(passing(&tape, &["--from", "7s", "--to", "7001ms"]), "d");
    assert_eq!(passing(&tape, &["--to", "4.5s"]), "abcd");
    assert_eq!(
        passing(&tape, &["--from", "22:13:22", "--to", "2023-11-14T23:13:23.5+01:00"]),
        "bc"
    );
}

#[test]
fn a_window_reads_only_the_row_groups_that_it_needs() {
    let tape = Synthetic::new([[READ], [Io { at_ns: 6 * SECOND, ..READ }]]);
    super::completeness::corrupt_pages(&tape.file("block/000000.parquet"));
    for view in VIEWS {
        assert_eq!(tape.json(&[view, "--from", "5s"])["recording"]["complete"], true, "{view}");
        assert_eq!(tape.json(&[view])["recording"]["complete"], false, "{view}");
    }

    let tape = Synthetic::new([[READ], [Io { at_ns: 6 * SECOND, ..READ }]]);
    super::completeness::corrupt_pages(&tape.file("block/000001.parquet"));
    for view in VIEWS {
        assert_eq!(tape.json(&[view, "--to", "5s"])["recording"]["complete"], true, "{view}");
    }
}

#[test]
fn rates_in_a_window_count_what_finished_in_it() {
    let ios =
        Vec::from_iter((0..4_000).map(|n| Io { at_ns: n * MS, device_ns: Some(50 * MS), ..READ }));
    let report = Synthetic::of(ios).json(&["report", "--from", "1s", "--to", "1.1s"]);
    assert_eq!(pick(&report["rows"], &["ios", "iops"]), json!([[150, 1000.0]]));
}

#[test]
fn a_filter_that_matches_nothing_says_what_is_there() {
    let tape = tape();
    for (filter, holdings) in [
        (["--disk", "sdz"], "the disks sda, dm-0 (vg-my--lv), sda1"),
        (["--op", "discard"], "the ops read, write"),
        (["--comm", "z"], "the comms a, b, c, d"),
        (["--from", "1h"], "10.0 s from 2023-11-14 22:13:20.000 UTC"),
    ] {
        for view in VIEWS.into_iter().chain(["report"]) {
            assert_says(&tape.text(&[view, filter[0], filter[1]]), holdings);
        }
    }
    assert_eq!(tape.json(&["latency", "--comm", "z"])["rows"], Value::Array(Vec::new()));
}

#[test]
fn a_word_outside_a_closed_set_is_an_error_that_suggests_the_nearest() {
    let tape = tape();
    for view in VIEWS.into_iter().chain(["report", "stalls", "flame", "compare", "check"]) {
        let error = tape.run(&[view, "--op", "write,reads"]).failure();
        assert_says(&error, "a similar value exists: 'read'");
    }
}

#[test]
fn bad_times_are_errors() {
    let tape = tape();
    assert_says(&tape.run(&["latency", "--from", "soon"]).failure(), "such as 12.5s");
    let backwards = tape.run(&["latency", "--from", "2s", "--to", "1s"]);
    assert_says(&backwards.failure(), "--from must come before --to");
}
