use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::gate::model::check;
use crate::support::{Io, READ, Synthetic, assert_says, disk, pick};

/// Three reads through dm-crypt, which reach the disk as two, and `direct` more beside them.
fn encrypted(direct: usize) -> Synthetic {
    let ios = [
        vec![Io { disk: "dm-0", leaf: false, comm: Some("postgres"), ..READ }; 3],
        vec![Io { bytes: 6144, comm: Some("kworker"), ..READ }; 2],
        vec![Io { comm: Some("direct"), ..READ }; direct],
    ];
    Synthetic::of(ios.concat()).with(|manifest| manifest.disks.push(disk("dm-0", &["sda"])))
}

fn counts(tape: &Synthetic, key: &str, filters: &[&str]) -> Value {
    pick(&tape.json(&[&["latency", "--by", key], filters].concat())["rows"], &[key, "count"])
}

#[test]
fn totals_count_the_lowest_of_the_chosen_disks() {
    let tape = encrypted(0);
    assert_eq!(counts(&tape, "disk", &[]), json!([["dm-0", 3], ["sda", 2]]));
    assert_eq!(counts(&tape, "op", &[]), json!([["read", 2]]));
    assert_eq!(counts(&tape, "op", &["--disk", "dm-0,sda"]), json!([["read", 2]]));
    assert_eq!(counts(&tape, "op", &["--disk", "dm-0"]), json!([["read", 3]]));
    assert_eq!(tape.json(&["report"])["totals"]["ios"], 2);
}

#[test]
fn submitters_come_from_the_layer_that_they_submitted_to() {
    let tape = encrypted(1);
    assert_eq!(counts(&tape, "comm", &[]), json!([["direct", 1], ["postgres", 3]]));
    assert_eq!(counts(&tape, "comm", &["--disk", "sda"]), json!([["direct", 1], ["kworker", 2]]));
    assert_eq!(counts(&tape, "op", &["--comm", "postgres"]), json!([["read", 3]]));
    assert_eq!(counts(&tape, "op", &["--comm", "direct"]), json!([["read", 1]]));
    assert_says(&tape.text(&["report"]), "on the volume, and not again on sda");
    assert_eq!(counts(&encrypted(50), "comm", &[]), json!([["direct", 50], ["postgres", 3]]));
}

const DB: Io = Io { pid: 1, comm: Some("db"), op: "write", ..READ };
const LOGGER: Io = Io { pid: 2, comm: Some("logger"), ..DB };
const WORKER: Io = Io { pid: 3, comm: Some("kworker/u4:0"), ..DB };
const CRYPT: Io = Io { pid: 4, comm: Some("dmcrypt_write/2"), ..DB };

/// So many requests of a submitter to a partition or a volume.
type Load = (usize, Io, &'static str);

/// Each volume lies on all the disks that the loads use.
fn stacked(loads: &[Load]) -> Synthetic {
    let is_volume = |device: &str| !device.starts_with("sd");
    let ios = Vec::from_iter(loads.iter().flat_map(|&(count, io, device)| {
        let io = match device {
            _ if is_volume(device) => Io { disk: device, leaf: false, ..io },
            _ => Io { disk: &device[..3], partition: (device.len() > 3).then_some(device), ..io },
        };
        vec![io; count]
    }));
    let (volumes, disks): (Vec<_>, Vec<_>) =
        BTreeSet::from_iter(ios.iter().map(|io| io.disk)).into_iter().partition(|it| is_volume(it));
    Synthetic::of(ios).with(|manifest| {
        manifest.disks = disks.iter().map(|name| disk(name, &[])).collect();
        manifest.disks.extend(volumes.iter().map(|name| disk(name, &disks)));
    })
}

#[track_caller]
fn assert_submitted(loads: &[Load], expected: Value) {
    assert_eq!(counts(&stacked(loads), "comm", &[]), expected);
}

#[test]
fn a_plain_partition_beside_a_volume_counts_in_every_view() {
    let tape = stacked(&[(10, DB, "dm-0"), (10, DB, "sda2"), (6, LOGGER, "sda1"), (1, DB, "sda1")]);
    let expected = json!([["db", 11], ["logger", 6]]);
    for view in ["latency", "sizes"] {
        assert_eq!(pick(&tape.json(&[view, "--by=comm"])["rows"], &["comm", "count"]), expected);
    }
    assert_eq!(pick(&tape.json(&["top"])["rows"], &["comm", "ios"]), expected);
    assert_eq!(pick(&tape.json(&["report"])["comms"], &["comm", "ios"]), expected);
    assert_eq!(counts(&tape, "op", &["--cgroup", "/"]), json!([["write", 17]]));
    assert_eq!(counts(&tape, "op", &["--disk", "dm-0,sda1"]), json!([["write", 17]]));
    check(&tape, "[[budget]]\ncomm = 'db'\nios = 11").is("pass");
    check(&tape, "[[budget]]\ncomm = 'db'\nios = 10").is("regression, workload");
    let tape = tape.source("stacks", |it| drop(it.settings.insert("of".into(), "block".into())));
    let folded = tape.stacks(&[]).folded(&["--weight", "count"]);
    assert_eq!(folded.lines(), ["db;[no stack] 11", "logger;[no stack] 6"]);
}

#[test]
fn a_volumes_partitions_are_told_from_those_that_its_own_submitters_use() {
    for plain in [1, 9, 10, 11, 100] {
        let expected = || json!([["db", 10 + plain]]);
        for [own, other] in [["sda1", "sda2"], ["sda2", "sda1"]] {
            for relay in [DB, CRYPT] {
                let loads = [(10, DB, "dm-0"), (10, relay, own), (plain, DB, other)];
                assert_submitted(&loads, expected());
            }
        }
        let writeback = [(10, DB, "dm-0"), (10, DB, "sda1"), (plain, WORKER, "sda2")];
        assert_submitted(&writeback, json!([["db", 10], ["kworker/u4:0", plain]]));
    }
}

#[test]
fn mirrors_stripes_and_extended_volumes_count_once() {
    let plain = (3, DB, "sda1");
    let mirrors = [(50, DB, "md0"), (50, DB, "sda2"), (50, DB, "sdb2")];
    let second = [(5, DB, "md1"), (5, DB, "sda3"), (5, DB, "sdb3"), plain];
    assert_submitted(&[&mirrors[..], &second].concat(), json!([["db", 58]]));
    for other in ["sdb2", "sda3"] {
        let spread = [(20, DB, "dm-0"), (12, DB, "sda2"), (8, DB, other), plain];
        assert_submitted(&spread, json!([["db", 23]]));
    }
    let shared = [(10, DB, "dm-0"), (9, DB, "dm-1"), (19, DB, "sda2"), plain];
    assert_submitted(&shared, json!([["db", 22]]));
}

#[test]
fn bios_that_merge_under_another_tasks_name_hide_no_writeback() {
    let merged = Io { bytes: 2 * DB.bytes, ..DB };
    let loads = [(9, DB, "dm-0"), (9, LOGGER, "dm-0"), (9, merged, "sda2"), (3, WORKER, "sda1")];
    assert_submitted(&loads, json!([["db", 9], ["kworker/u4:0", 3], ["logger", 9]]));
}

#[test]
fn a_resync_is_its_own_threads_io() {
    let resync = Io { comm: Some("kworker/0:1"), pid: 5, ..DB };
    let loads = [(2, DB, "md0"), (2, DB, "sda"), (50, resync, "sda")];
    assert_submitted(&loads, json!([["db", 2], ["kworker/0:1", 50]]));
}

#[test]
fn a_flush_counts_once_though_it_has_no_partition() {
    let flush = |io| Io { op: "flush", bytes: 0, ..io };
    let writes = [(10, DB, "dm-0"), (10, DB, "sda2"), (6, LOGGER, "sda1")];
    for relay in [DB, WORKER] {
        let flushes = [(2, flush(DB), "dm-0"), (2, flush(relay), "sda"), (3, flush(LOGGER), "sda")];
        assert_submitted(&[writes, flushes].concat(), json!([["db", 12], ["logger", 9]]));
    }
}
