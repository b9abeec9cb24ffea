use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::{Value, json};

use crate::synthetic::{Io, MS, READ, SECOND, START_NS, Synthetic, assert_says, disk, pick};

const LENGTH_NS: i64 = 5 * SECOND;

/// Keeps `depth` requests out on a disk that serves one at a time. `service` is given the time
/// and a random number below 1,000.
fn closed_loop(depth: usize, service: impl Fn(i64, u32) -> (i64, Io)) -> Vec<Io> {
    let mut random = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    let (mut ends, mut ios) = (vec![0; depth], Vec::new());
    while let Some(&now) = ends.last().filter(|now| **now < LENGTH_NS) {
        let at_ns = ends[ends.len() - depth];
        let (ns, io) = service(now, random.next_u32() % 1_000);
        ios.push(Io { at_ns, device_ns: Some(now + ns - at_ns), ..io });
        ends.push(now + ns);
    }
    ios
}

fn pausing_at(pauses: &[i64]) -> Vec<Io> {
    closed_loop(8, |now, _| (if pauses.contains(&now) { 300 * MS } else { MS / 4 }, READ))
}

fn clusters(ios: Vec<Io>) -> Value {
    pick(&Synthetic::of(ios).json(&["report"])["clusters"], &["start_ns", "count"])
}

#[test]
fn each_pause_is_a_cluster() {
    let start_ns = |pause| START_NS + pause - 7 * MS / 4;
    let expected = json!([[start_ns(SECOND), 8], [start_ns(3 * SECOND), 8]]);
    assert_eq!(clusters(pausing_at(&[SECOND, 3 * SECOND])), expected);
}

#[test]
fn the_synthetic_stall_reads_as_pinned() {
    insta::assert_snapshot!(Synthetic::of(pausing_at(&[SECOND])).text(&["report"]));
}

#[test]
fn steady_loads_have_no_cluster() {
    let large = Io { bytes: 8 << 20, ..READ };
    let rarely_slow = |_, luck| (if luck < 3 { 30 * MS } else { MS / 10 }, READ);
    for (load, ios) in [
        ("saturated", closed_loop(256, |_, luck| (MS + i64::from(luck) * 100, READ))),
        (
            "mixed sizes",
            closed_loop(1, |_, luck| if luck < 20 { (40 * MS, large) } else { (MS / 10, READ) }),
        ),
        ("slow at random", closed_loop(1, rarely_slow)),
        ("slow at random, with a queue behind", closed_loop(32, rarely_slow)),
    ] {
        assert_eq!(clusters(ios), json!([]), "{load}");
    }
}

#[test]
fn a_burst_stands_out_from_requests_that_are_slow_at_random() {
    let burst = 2 * SECOND..2_400 * MS;
    let ios = closed_loop(1, |now, luck| {
        (if luck < 5 || burst.contains(&now) { 20 * MS } else { MS / 10 }, READ)
    });
    let found = clusters(ios);
    assert_eq!(found.as_array().unwrap().len(), 1, "{found}");
    assert!((found[0][0].as_i64().unwrap() - START_NS - burst.start).abs() < 50 * MS, "{found}");
}

#[test]
fn a_lone_slow_request_is_an_outlier() {
    let ios = closed_loop(1, |now, _| (if now == SECOND { 300 * MS } else { MS }, READ));
    assert_says(&Synthetic::of(ios).text(&["report"]), "one read request from app took 300 ms");
}

#[test]
fn a_stall_on_a_volume_and_on_its_disk_is_one() {
    let lower = pausing_at(&[SECOND]);
    let upper = Vec::from_iter(lower.iter().map(|io| Io { disk: "dm-0", leaf: false, ..*io }));
    let tape = Synthetic::of([lower, upper].concat())
        .with(|manifest| manifest.disks.push(disk("dm-0", &["sda"])));
    assert_eq!(
        pick(&tape.json(&["report"])["clusters"], &["disk", "also_on"]),
        json!([["dm-0", ["sda"]]])
    );
}
