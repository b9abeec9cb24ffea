use serde_json::json;

use super::model::*;
use crate::support::{INTERVAL_NS, Io, MS, READ, SECOND, START_NS, Synthetic, assert_says, pick};

#[test]
fn the_head_of_the_line_decides_the_cause() {
    let discard = Io { op: "discard", ..BACKUP };
    for (head, cause) in [
        (READ, json!([["device-pause", null]])),
        (DEVICE_FLUSH, json!([["flush", null]])),
        (BACKUP, json!([["heavy-writer", "backup"]])),
        (discard, json!([["heavy-writer", "backup"]])),
        (Io { op: "read", ..BACKUP }, json!([["unexplained", null]])),
    ] {
        assert_eq!(causes(blocked_by(head, 8)), cause, "{head:?}");
    }
}

#[test]
fn a_flush_or_large_write_that_is_caught_in_a_pause_is_not_blamed() {
    for caught in [DEVICE_FLUSH, BACKUP] {
        let behind = closed_loop(8, |now, _| match now - SECOND {
            0 => (300 * MS, READ),
            since => (QUICK_NS, if since == 300 * MS { caught } else { READ }),
        });
        assert_eq!(causes(behind), json!([["device-pause", null]]), "{caught:?}");
    }
    let at_the_head = closed_loop(8, |now, luck| match now {
        SECOND => (300 * MS, BACKUP),
        _ => (QUICK_NS, if luck < 50 { BACKUP } else { READ }),
    });
    assert_eq!(causes(at_the_head), json!([["device-pause", null]]));
}

#[test]
fn a_task_is_not_its_own_heavy_writer() {
    let own = Io { pid: READ.pid, comm: READ.comm, ..BACKUP };
    assert_eq!(causes(blocked_by(own, 8)), json!([["unexplained", null]]));
}

#[test]
fn a_pause_that_catches_one_request_is_a_stall() {
    let found = stalls(&Synthetic::of(blocked_by(READ, 1)), &[], &["cause", "start_ns", "count"]);
    assert_eq!(found, json!([["device-pause", START_NS + SECOND, 1]]));
}

#[test]
fn on_a_deep_queue_a_pause_starts_when_completions_stop() {
    let found = stalls(&Synthetic::of(blocked_by(READ, 200)), &[], &["cause", "start_ns", "count"]);
    assert_eq!(found, json!([["device-pause", START_NS + SECOND, 200]]));
}

#[test]
fn a_disk_that_crawls_has_not_paused() {
    let crawl = SECOND..1_500 * MS;
    // At depth 8 it is over after three requests in a row, which is too few to tell.
    for (depth, cause) in [(1, "slow-device"), (8, "unexplained")] {
        let ios = closed_loop(depth, |now, _| {
            (if crawl.contains(&now) { 20 * MS } else { QUICK_NS }, READ)
        });
        assert_eq!(causes(ios), json!([[cause, null]]), "depth {depth}");
    }
}

#[test]
fn a_slow_region_is_one_stall_and_does_not_hide_a_pause() {
    for depth in [1, 8] {
        let ios = closed_loop(depth, |now, luck| match luck {
            _ if (2 * SECOND..2 * SECOND + QUICK_NS).contains(&now) => (600 * MS, READ),
            500..502 => (30 * MS, READ),
            _ => (QUICK_NS, READ),
        });
        let tape = Synthetic::of(ios);
        let expected = json!([["slow-region"], ["device-pause"]]);
        assert_eq!(stalls(&tape, &[], &["cause"]), expected, "depth {depth}");
        assert_says(&tape.text(&["stalls"]), &format!("sectors {} to {}", 500 << 20, 501 << 20));
    }
}

#[test]
fn a_region_that_holds_the_disk_most_of_the_time_is_still_one_stall() {
    for (depth, per_mille) in [(1, 20), (1, 100), (4, 50), (8, 20), (16, 10)] {
        let ios =
            closed_loop(depth, |_, luck| (if luck < per_mille { 50 * MS } else { QUICK_NS }, READ));
        assert_eq!(causes(ios), json!([["slow-region", null]]), "depth {depth}, {per_mille}");
    }
}

#[test]
fn pauses_are_no_region_because_the_load_stays_in_one_place() {
    let pauses = [1, 2, 3, 4].map(|second| second * SECOND);
    let places: [fn(i64) -> i64; 2] = [|_| 64, |now| now / QUICK_NS * 8];
    for place in places {
        let ios = closed_loop(4, |now, _| {
            let ns = if pauses.contains(&now) { 200 * MS } else { QUICK_NS };
            (ns, Io { sector: Some(place(now)), ..READ })
        });
        assert_eq!(causes(ios), json!(vec![json!(["device-pause", null]); 4]));
    }
}

#[test]
fn one_slow_pass_over_adjacent_sectors_is_no_region() {
    let ios = closed_loop(1, |now, _| {
        let ns = if (SECOND..2 * SECOND).contains(&now) { 200 * MS } else { QUICK_NS };
        (ns, Io { sector: Some(now / MS), ..READ })
    });
    assert_eq!(causes(ios), json!([["slow-device", null]]));
}

#[test]
fn causes_are_found_on_a_disk_that_serves_many_at_once() {
    let during = SECOND..1_300 * MS;
    let calm = stream(READ, MS / 2, 0..LENGTH_NS);
    let flush = Io { op: "flush", bytes: 0, device_ns: Some(0), flush_ns: Some(300 * MS), ..READ };
    let command = Io { device_ns: Some(300 * MS), ..DEVICE_FLUSH };
    let usual = stream(Io { flush_ns: Some(MS), ..flush }, 100 * MS, 2 * SECOND..LENGTH_NS);
    let flushing = [flush, command].map(|io| Io { at_ns: SECOND, ..io });
    assert_eq!(causes([&calm[..], &usual, &flushing].concat()), json!([["flush", null]]));

    let delay = |io: &Io| match during.contains(&io.at_ns) {
        true => Io { device_ns: Some(20 * MS), ..*io },
        false => *io,
    };
    let reads = Vec::from_iter(calm.iter().map(delay));
    let writes = stream(Io { device_ns: Some(40 * MS), ..BACKUP }, MS / 3, during.clone());
    assert_eq!(causes([reads.clone(), writes].concat()), json!([["heavy-writer", "backup"]]));
    assert_eq!(causes(reads), json!([["slow-device", null]]));
}

/// 400 requests at once, on a device that takes `slots` of them and finishes one each millisecond.
pub fn flood(slots: i64) -> Vec<Io> {
    let waiting = (0..400).map(|place: i64| {
        let queue_ns = (place + 1 - slots).max(0) * MS;
        let device_ns = Some((place + 1) * MS - queue_ns);
        Io { at_ns: SECOND, queue_ns: Some(queue_ns), device_ns, ..READ }
    });
    [
        stream(READ, 5 * MS, 0..SECOND),
        waiting.collect(),
        stream(READ, 5 * MS, 2 * SECOND..LENGTH_NS),
    ]
    .concat()
}

#[test]
fn a_queue_needs_more_requests_than_the_device_takes() {
    let tape = Synthetic::of(flood(32));
    assert_eq!(stalls(&tape, &[], &["cause"]), json!([["queue"]]));
    assert_says(&tape.text(&["stalls"]), "85% of their time queued for the device");
    assert_eq!(causes(flood(400)), json!([["saturated", "app"]]));
}

#[test]
fn a_request_that_never_completes_is_hung_and_hides_no_later_stall() {
    let hang = Io { at_ns: 500 * MS, device_ns: Some(4_500 * MS), state: "unfinished", ..READ };
    let young = Io { at_ns: LENGTH_NS - 2 * MS, device_ns: Some(2 * MS), ..hang };
    let tape = Synthetic::of([blocked_by(READ, 8), vec![hang, young]].concat());
    assert_eq!(stalls(&tape, &[], &["cause", "count"]), json!([["hung", 1], ["device-pause", 8]]));
}

#[test]
fn a_hang_counts_every_unfinished_request_and_ends_with_the_recording() {
    let stuck = |io, at_ns| Io {
        at_ns,
        device_ns: Some(LENGTH_NS + SECOND / 5 - at_ns),
        state: "unfinished",
        ..io
    };
    let reads = vec![stuck(READ, 2 * SECOND); 20];
    let writes = vec![stuck(BACKUP, 3 * SECOND); 10];
    let tape = Synthetic::of([stream(READ, MS, 0..2 * SECOND), reads, writes].concat());
    let hang = &tape.json(&["report"])["findings"][0];
    assert_says(hang["text"].as_str().unwrap(), "30 requests never completed");
    assert_eq!(pick(&hang["victims"], &["comm", "count"]), json!([["app", 20], ["backup", 10]]));
    assert_eq!(hang["end_ns"], START_NS + LENGTH_NS);
}

#[test]
fn a_long_queue_that_still_moves_at_the_stop_is_not_hung() {
    let stop_ns = 1_350 * MS;
    let cut = |io: Io| match io.at_ns + io.queue_ns.unwrap() + io.device_ns.unwrap() > stop_ns {
        true => {
            let queue_ns = io.queue_ns.min(Some(stop_ns - io.at_ns));
            let device_ns = Some(stop_ns - io.at_ns - queue_ns.unwrap());
            Io { queue_ns, device_ns, state: "unfinished", ..io }
        }
        false => io,
    };
    let ios = flood(32).into_iter().filter(|io| io.at_ns < stop_ns).map(cut);
    assert_eq!(causes(ios.collect()), json!([["queue", "app"]]));
}

#[test]
fn more_slow_requests_than_the_first_pass_keeps_are_all_found() {
    const PAUSED: i64 = 40_000;
    // Every second interval ends with a pause.
    let tape = Synthetic::new((0..4).map(|number| {
        let at = |ns: i64| Io { at_ns: number * INTERVAL_NS + ns, ..READ };
        let paused = (0..PAUSED * (number % 2))
            .map(|ns| Io { device_ns: Some(300 * MS), ..at(4 * SECOND + ns) });
        Vec::from_iter((0..4_000).map(|ms| at(ms * MS)).chain(paused))
    }));
    assert_eq!(stalls(&tape, &[], &["count"]), json!([[PAUSED], [PAUSED]]));
}

#[test]
fn a_long_congestion_is_told_by_who_caused_each_part() {
    // 25,000 IOPS at a depth that swings about 1,000, with another program's read among every 500.
    let read = |number: i64| {
        let comm = if number % 500 == 0 {
            "db"
        } else if number < 40_000 {
            "first"
        } else {
            "second"
        };
        let (end_ns, ns) = (100 * MS + number * 40_000, 30 * MS + number % 997 * 30_000);
        Io { at_ns: end_ns - ns, device_ns: Some(ns), comm: Some(comm), ..READ }
    };
    let mut ios = Vec::from_iter((0..120_000).map(read));
    ios.sort_by_key(|io| io.at_ns);
    assert_eq!(causes(ios), json!([["saturated", "first"], ["saturated", "second"]]));
}

#[test]
fn large_requests_show_a_slow_device_too() {
    let ios = closed_loop(1, |_, _| (400 * MS, Io { bytes: 256 << 10, ..READ }));
    assert_eq!(causes(ios), json!([["slow-device", null]]));
}

#[test]
fn a_device_that_sits_on_one_read_in_twenty_throughout_is_slow() {
    let mut luck = crate::gate::model::luck(0);
    let reads = stream(READ, MS, 0..LENGTH_NS).into_iter().map(|io| Io {
        sector: Some((luck() * 1e9) as i64),
        device_ns: Some(if luck() < 0.05 { 200 * MS } else { MS }),
        ..io
    });
    let report = Synthetic::of(Vec::from_iter(reads)).json(&["report"]);
    assert_eq!(
        json!([report["verdict"], report["findings"][0]["cause"]]),
        json!(["degraded", "slow-device"]),
        "{}",
        report["findings"]
    );
}

#[test]
fn a_ceiling_leaves_out_the_burst_that_the_cap_let_through() {
    // 1,000 reads pass at once, behind one that is held until the cap of 500 IOPS has set in.
    let mut ios = closed_loop(64, |now, _| (if now < 20 * MS { MS / 50 } else { 2 * MS }, READ));
    ios.push(Io { device_ns: Some(128 * MS), ..READ });
    let report = Synthetic::of(ios).json(&["report"]);
    let iops = report["findings"][0]["ceiling"]["iops"].as_u64();
    assert!(iops.is_some_and(|iops| iops.abs_diff(500) <= 5), "{}", report["findings"]);
}
