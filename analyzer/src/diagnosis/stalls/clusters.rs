//! One slow request holds up all that wait behind it. So the events that may or may not come by
//! chance are not slow requests but bunches: those that were in flight together.

use std::ops::{Range, RangeInclusive};

use super::baseline::SLOW_FLOOR_NS;
use super::slow::Slow;
use super::timeline::Bin;
use crate::merge::{Merge, joined};
use crate::spans::length_ns;

pub struct SlowCluster {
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
    fn from_slow(slow: &Slow) -> Self {
        let sectors = slow.head_sector().map(|sector| sector..=sector);
        Self { count: sectors.is_some().into(), sectors }
    }

    pub fn merge(&mut self, other: &Self) {
        self.count += other.count;
        let both = self.sectors.iter().chain(&other.sectors).cloned();
        self.sectors = both.reduce(|a, b| *a.start().min(b.start())..=*a.end().max(b.end()));
    }
}

impl SlowCluster {
    fn holds_up(&self, later: &Self) -> bool {
        later.slow.span.start < self.slow.span.end
    }

    /// About how many requests began while it lasted.
    pub fn ios(&self, bins: &[Bin]) -> u64 {
        let is_during = |bin: &&Bin| bin.span().start < self.slow.span.end;
        let later = bins[self.bins.end..].iter().take_while(is_during);
        self.slow.count
            + bins[self.bins.clone()].iter().chain(later).map(|bin| bin.ios).sum::<u64>()
    }
}

/// In order of time. The bins keep only their counts of requests that were not slow.
pub fn take_from(bins: &mut [Bin]) -> Vec<SlowCluster> {
    let singles = bins.iter_mut().enumerate().filter_map(|(index, bin)| {
        let slow = *bin.slow.take()?;
        bin.ios -= slow.count;
        Some(SlowCluster { heads: Heads::from_slow(&slow), slow, bins: index..index + 1 })
    });
    joined(singles, SlowCluster::holds_up, absorb)
}

/// A task that waits for each request in turn suffers one event as a row of bunches.
pub fn join_back_to_back(clusters: impl Iterator<Item = SlowCluster>) -> Vec<SlowCluster> {
    let belong = |first: &SlowCluster, second: &SlowCluster| {
        let gap_ns = length_ns(&(first.slow.span.end..second.slow.span.start));
        gap_ns < (first.slow.worst.ns / 4).min(SLOW_FLOOR_NS)
    };
    joined(clusters, belong, absorb)
}

fn absorb(last: &mut SlowCluster, next: SlowCluster) {
    if !last.holds_up(&next) {
        last.heads.merge(&next.heads);
    }
    last.slow.merge(next.slow);
    last.bins.end = next.bins.end;
}

/// Tells how many bunches are comparable to a given one.
pub struct Peers {
    sorted_lengths_ns: Vec<u64>,
    sorted_worsts_ns: Vec<u64>,
    seconds: f64,
}

/// A bunch is a peer of those that are up to this many times as long.
const COMPARABLE: u64 = 4;

impl Peers {
    pub fn among(clusters: &[SlowCluster], over_ns: u64) -> Self {
        let sorted = |measure: fn(&Slow) -> u64| {
            let mut values: Vec<_> =
                clusters.iter().map(|cluster| measure(&cluster.slow)).collect();
            values.sort_unstable();
            values
        };
        Self {
            sorted_lengths_ns: sorted(Slow::length_ns),
            sorted_worsts_ns: sorted(|slow| slow.worst.ns),
            seconds: over_ns as f64 / 1e9,
        }
    }

    /// There are at least `fewest` like it, coming at least this often.
    pub fn recurs(&self, slow: &Slow, (fewest, per_second): (usize, f64)) -> bool {
        let peers = reaching(&self.sorted_lengths_ns, slow.length_ns() / COMPARABLE);
        peers >= fewest && peers as f64 >= per_second * self.seconds
    }

    /// In most of those like it, no request waited for `ns`.
    pub fn are_mostly_under(&self, slow: &Slow, ns: u64) -> bool {
        let worsts = &self.sorted_worsts_ns;
        reaching(worsts, ns) * 2 < reaching(worsts, slow.worst.ns / COMPARABLE)
    }
}

fn reaching(sorted: &[u64], least: u64) -> usize {
    sorted.len() - sorted.partition_point(|value| *value < least)
}
