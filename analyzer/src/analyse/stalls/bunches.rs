//! One slow request holds up all that wait behind it. So the events that may or may not come by
//! chance are not slow requests but bunches: those that were out together, or back to back.

use std::ops::{Range, RangeInclusive};

use super::norms::SLOW_FLOOR_NS;
use super::slow::{Slow, length_ns};
use super::timeline::Bin;

pub struct Bunch {
    pub slow: Slow,
    /// Its first bin to its last.
    pub bins: Range<usize>,
    pub heads: Heads,
}

/// The requests that were slow with no other slow one ahead of them.
#[derive(Clone, Default)]
pub struct Heads {
    pub count: u64,
    /// The lowest to the highest.
    pub sectors: Option<RangeInclusive<u64>>,
}

impl Heads {
    fn of(slow: &Slow) -> Self {
        let sectors = slow.head_sector().map(|sector| sector..=sector);
        Self { count: sectors.is_some().into(), sectors }
    }

    pub fn merge(&mut self, other: &Self) {
        self.count += other.count;
        let both = self.sectors.iter().chain(&other.sectors).cloned();
        self.sectors = both.reduce(|a, b| *a.start().min(b.start())..=*a.end().max(b.end()));
    }
}

impl Bunch {
    /// About how many requests began while it lasted.
    pub fn ios(&self, bins: &[Bin]) -> u64 {
        let is_during = |bin: &&Bin| bin.span.start < self.slow.span.end;
        let later = bins[self.bins.end..].iter().take_while(is_during);
        self.slow.count
            + bins[self.bins.clone()].iter().chain(later).map(|bin| bin.ios).sum::<u64>()
    }
}

/// In order of time. The bins keep only their counts of requests that were not slow.
pub fn take_from(bins: &mut [Bin]) -> Vec<Bunch> {
    let mut bunches: Vec<Bunch> = Vec::new();
    for (index, bin) in bins.iter_mut().enumerate() {
        let Some(slow) = bin.slow.take() else { continue };
        bin.ios -= slow.count;
        let heads = Heads::of(&slow);
        let is_close = |last: &&mut Bunch| {
            let gap_ns = length_ns(&(last.slow.span.end..slow.span.start));
            gap_ns < (last.slow.worst.ns / 4).min(SLOW_FLOOR_NS)
        };
        match bunches.last_mut().filter(is_close) {
            Some(last) => {
                if slow.span.start >= last.slow.span.end {
                    last.heads.merge(&heads);
                }
                last.slow.merge(&slow);
                last.bins.end = index + 1;
            }
            None => bunches.push(Bunch { slow: *slow, bins: index..index + 1, heads }),
        }
    }
    bunches
}

/// Tells how many bunches are comparable to a given one.
pub struct Peers {
    sorted_lengths_ns: Vec<u64>,
    seconds: f64,
}

/// A bunch is a peer of those that are up to this many times as long.
const COMPARABLE: u64 = 4;

impl Peers {
    pub fn among(bunches: &[Bunch], over_ns: u64) -> Self {
        let mut lengths: Vec<_> = bunches.iter().map(|bunch| bunch.slow.length_ns()).collect();
        lengths.sort_unstable();
        Self { sorted_lengths_ns: lengths, seconds: over_ns as f64 / 1e9 }
    }

    /// There are at least `fewest` like it, coming at least this often.
    pub fn recurs(&self, slow: &Slow, fewest: usize, per_second: f64) -> bool {
        let shorter =
            self.sorted_lengths_ns.partition_point(|ns| *ns < slow.length_ns() / COMPARABLE);
        let peers = self.sorted_lengths_ns.len() - shorter;
        peers >= fewest && peers as f64 >= per_second * self.seconds
    }
}
