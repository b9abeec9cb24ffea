use serde_json::json;

use super::model::*;
use crate::support::{Io, MS, READ, SECOND, START_NS, Synthetic, assert_says};

/// A sector that says nothing of how long its request takes.
fn scattered(now: i64) -> Option<i64> {
    Some(now / 1_000 * 7_919 % 1_000_003)
}

fn rarely_slow(now: i64, luck: i64) -> (i64, Io) {
    (if luck < 3 { 30 * MS } else { MS / 10 }, Io { sector: scattered(now), ..READ })
}

#[test]
fn steady_loads_have_no_stall() {
    let mixed =
        |share| move |_, luck| if luck < share { (20 * MS, BACKUP) } else { (QUICK_NS, READ) };
    let starved = Io { queue_ns: Some(800 * MS), ..READ };
    for (load, ios) in [
        ("saturated", closed_loop(256, |_, luck| (MS + luck * 100, READ))),
        (
            "starving a few",
            [stream(READ, MS, 0..LENGTH_NS), stream(starved, 20 * MS, 0..LENGTH_NS)].concat(),
        ),
        ("mixed sizes", closed_loop(1, mixed(20))),
        ("mixed sizes, with a queue behind", closed_loop(8, mixed(5))),
        ("mixed sizes, seldom large", closed_loop(8, mixed(1))),
        ("slow at random", closed_loop(1, rarely_slow)),
        ("slow at random, with a queue behind", closed_loop(32, rarely_slow)),
    ] {
        assert_eq!(causes(ios), json!([]), "{load}");
    }
}

#[test]
fn a_mix_of_sizes_is_a_stall_only_if_the_small_always_wait_long() {
    for depth in [1, 4, 16, 64] {
        for (per_mille, large_ns) in [(5, 40 * MS), (20, 10 * MS), (100, 5 * MS), (100, 20 * MS)] {
            let ios = closed_loop(depth, |now, luck| {
                let (ns, io) = if luck < per_mille { (large_ns, BACKUP) } else { (QUICK_NS, READ) };
                (ns, Io { sector: scattered(now), ..io })
            });
            let is_held = depth as i64 * per_mille * large_ns / 1000 >= 30 * MS;
            let expected = Vec::from_iter(is_held.then_some(json!(["heavy-writer", "backup"])));
            assert_eq!(causes(ios), json!(expected), "depth {depth}, {per_mille} of {large_ns} ns");
        }
    }
}

#[test]
fn a_rare_kind_may_wait_as_long_as_the_common_ones() {
    let waiting = |io, ms| Io { queue_ns: Some(ms * MS), ..io };
    for rare in [Io { bytes: 8192, ..READ }, Io { op: "write", ..READ }] {
        let with_one_of = |ms| {
            let mut ios = stream(waiting(READ, 200), MS, 0..LENGTH_NS);
            ios.push(Io { at_ns: SECOND, ..waiting(rare, ms) });
            Synthetic::of(ios).json(&["stalls"])["slow"].clone()
        };
        assert_eq!([with_one_of(700), with_one_of(1_500)], [0, 1], "{}", rare.op);
    }
}

#[test]
fn long_waits_are_stalls_however_often_they_come() {
    let flushing = |now| now > 0 && now % (400 * MS) == 0;
    let ios = closed_loop(8, |now, _| match flushing(now) {
        true => (150 * MS, DEVICE_FLUSH),
        false => (QUICK_NS, READ),
    });
    assert_eq!(causes(ios), json!(vec![json!(["flush", null]); 12]));
}

#[test]
fn a_burst_stands_out_from_requests_that_are_slow_at_random() {
    let burst = 2 * SECOND..2_400 * MS;
    let ios = closed_loop(1, |now, luck| match rarely_slow(now, luck) {
        (_, io) if burst.contains(&now) => (20 * MS, io),
        usual => usual,
    });
    let found = stalls(&Synthetic::of(ios), &[], &["start_ns"]);
    assert_eq!(found.as_array().unwrap().len(), 1, "{found}");
    assert!((found[0][0].as_i64().unwrap() - START_NS - burst.start).abs() < 50 * MS, "{found}");
}

#[test]
fn pauses_that_recur_are_still_stalls() {
    let pausing = |now| now > 0 && now % (700 * MS) == 0;
    let ios = closed_loop(8, |now, _| (if pausing(now) { 60 * MS } else { QUICK_NS }, READ));
    assert_eq!(causes(ios), json!(vec![json!(["device-pause", null]); 7]));
}

#[test]
fn slower_sets_what_is_slow() {
    let tape = Synthetic::of(blocked_by(READ, 8));
    assert_eq!(stalls(&tape, &["--slower", "100ms"], &["count"]), json!([[8]]));
    assert_says(&tape.text(&["stalls", "--slower", "1s"]), "no request was slow (1.00 s or more)");
    assert_says(&tape.run(&["stalls", "--slower", "soon"]).failure(), "10ms");
}

#[test]
fn with_no_stall_both_views_name_what_they_cannot_see() {
    let tape = Synthetic::of(closed_loop(1, rarely_slow));
    for phrase in ["The block layer shows no stall", "no time or place", "journals", "io.max"] {
        assert_says(&tape.text(&["stalls"]), phrase);
    }
    assert_says(&tape.text(&["report"]), "only the disks were seen");
}
