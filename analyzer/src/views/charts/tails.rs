//! Latency against percentile, for each op.

use iotape_format::Op;

use crate::query::Accumulator;

/// From p90 to p99 there are this many points, as from p99 to p99.9.
pub const POINTS_PER_NINE: u32 = 40;

pub struct Tail {
    pub op: Op,
    pub count: u64,
    /// At point n, 1 request in 10^(n / [`POINTS_PER_NINE`]) was slower. Each is up to 3% too low.
    pub latencies_ns: Vec<u64>,
}

pub fn tail(op: Op, accumulator: &Accumulator) -> Tail {
    let mut counts = Vec::from_iter(accumulator.counts().filter(|(_, count)| *count > 0));
    counts.sort_unstable();
    let count: u64 = counts.iter().map(|(_, count)| count).sum();
    let slower_at = |point: usize| {
        (count as f64 / 10f64.powf(point as f64 / f64::from(POINTS_PER_NINE))) as u64
    };
    let (mut latencies_ns, mut slower) = (Vec::new(), count);
    for (ns, here) in counts {
        slower -= here;
        while slower <= slower_at(latencies_ns.len()) {
            latencies_ns.push(ns);
            if slower_at(latencies_ns.len() - 1) == 0 {
                break;
            }
        }
    }
    Tail { op, count, latencies_ns }
}
