//! Latency against percentile, for each op.

use std::collections::BTreeMap;

use iotape_format::Op;

use super::PanelFilter;
use crate::analyse::percentile::QuantileAccumulator;
use crate::load::{Fold, Io, Part};

/// From p90 to p99 there are this many points, as from p99 to p99.9.
pub const POINTS_PER_NINE: u32 = 40;

pub struct Tail {
    pub op: Op,
    pub count: u64,
    /// At point n, 1 request in 10^(n / [`POINTS_PER_NINE`]) was slower. Each is up to 3% too low.
    pub latencies_ns: Vec<u64>,
}

pub struct Tails<'a> {
    subject: &'a PanelFilter,
    ops: BTreeMap<Op, QuantileAccumulator>,
}

impl<'a> Tails<'a> {
    pub fn new(subject: &'a PanelFilter) -> Self {
        Self { subject, ops: BTreeMap::new() }
    }

    pub fn finish(self) -> Vec<Tail> {
        self.ops.into_iter().map(|(op, accumulator)| tail(op, &accumulator)).collect()
    }
}

fn tail(op: Op, accumulator: &QuantileAccumulator) -> Tail {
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

impl Fold for Tails<'_> {
    fn add(&mut self, ios: &[Io]) {
        for io in ios.iter().filter(|io| self.subject.has_request(io)) {
            if let Some(ns) = io.measured(Part::Total) {
                self.ops.entry(io.known_op.unwrap_or(Op::Other)).or_default().add(ns);
            }
        }
    }

    fn merge(&mut self, other: Self) {
        other
            .ops
            .into_iter()
            .for_each(|(op, theirs)| self.ops.entry(op).or_default().merge(theirs));
    }
}
