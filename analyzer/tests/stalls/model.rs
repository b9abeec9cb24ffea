//! Synthetic disks under load.

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::Value;

use crate::support::{Io, MS, READ, SECOND, Synthetic, pick};

pub const LENGTH_NS: i64 = 5 * SECOND;
pub const QUICK_NS: i64 = MS / 4;

pub const BACKUP: Io = Io { op: "write", bytes: 1 << 20, pid: 200, comm: Some("backup"), ..READ };
pub const DEVICE_FLUSH: Io = Io { op: "device-flush", bytes: 0, comm: None, ..READ };

/// Keeps `depth` requests in flight on a disk that serves one at a time. `service` is given the
/// time and a random number below 1,000, which also sets the sector of a request that has none.
pub fn closed_loop(depth: usize, service: impl Fn(i64, i64) -> (i64, Io)) -> Vec<Io> {
    let mut random = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    let (mut ends, mut ios) = (vec![0; depth], Vec::new());
    while let Some(&now) = ends.last().filter(|now| **now < LENGTH_NS) {
        let (at_ns, luck) = (ends[ends.len() - depth], i64::from(random.next_u32() % 1_000));
        let (ns, io) = service(now, luck);
        let sector = io.sector.or(Some(luck << 20));
        ios.push(Io { at_ns, sector, device_ns: Some(now + ns - at_ns), ..io });
        ends.push(now + ns);
    }
    ios
}

/// At 1 s, `head` holds the disk for 300 ms.
pub fn blocked_by(head: Io, depth: usize) -> Vec<Io> {
    closed_loop(depth, |now, _| if now == SECOND { (300 * MS, head) } else { (QUICK_NS, READ) })
}

/// One of these each `every_ns`, on a disk where none waits for another.
pub fn stream(io: Io, every_ns: i64, during: std::ops::Range<i64>) -> Vec<Io> {
    during.step_by(every_ns as usize).map(|at_ns| Io { at_ns, ..io }).collect()
}

pub fn stalls(tape: &Synthetic, options: &[&str], fields: &[&str]) -> Value {
    pick(&tape.json(&[&["stalls"], options].concat())["rows"], fields)
}

pub fn causes(ios: Vec<Io>) -> Value {
    stalls(&Synthetic::of(ios), &[], &["cause", "culprit"])
}
