//! Finds the parts of a disk that are slow whenever they are used.

use std::ops::RangeInclusive;

use super::baseline::SLOW_FACTOR;
use super::chance::{Cell, concentrations};
use super::clusters::SlowCluster;
use super::timeline::Bin;

/// It must be slow at this many times, with quick I/O elsewhere in between.
const MIN_VISITS: usize = 3;

pub struct Region {
    pub sectors: RangeInclusive<u64>,
    /// The bunches that its requests headed, by index and so in order of time.
    pub clusters: Vec<usize>,
    /// The one among them with the median delay.
    pub typical: usize,
}

/// A bunch's head, or else a quick request.
struct Point {
    sector: u64,
    bin: usize,
    cluster: Option<usize>,
}

/// The quick requests show where I/O goes, so that a much used area is not blamed for being used.
pub fn find(bins: &[Bin], clusters: &[SlowCluster]) -> Vec<Region> {
    let heads = clusters.iter().enumerate().filter_map(|(index, cluster)| {
        Some(Point {
            sector: cluster.slow.head_sector()?,
            bin: cluster.bins.start,
            cluster: Some(index),
        })
    });
    let quick = (bins.iter().enumerate()).filter_map(|(index, bin)| {
        Some(Point { sector: bin.sample.0?.1, bin: index, cluster: None })
    });
    let mut points: Vec<_> = heads.chain(quick).collect();
    let quick_bins = Vec::from_iter(points.iter().filter(|p| p.cluster.is_none()).map(|p| p.bin));
    points.sort_unstable_by_key(|point| (point.sector, point.bin, point.cluster));
    let cell = |point: &Point| Cell { trials: 1, marks: point.cluster.is_some().into() };
    let stretches = concentrations(&Vec::from_iter(points.iter().map(cell)));
    stretches.into_iter().filter_map(|run| region(&points[run], clusters, &quick_bins)).collect()
}

fn region(points: &[Point], clusters: &[SlowCluster], quick_bins: &[usize]) -> Option<Region> {
    let worst_ns = |index: usize| clusters[index].slow.worst.ns;
    let mut members: Vec<_> = points.iter().filter_map(|point| point.cluster).collect();
    members.sort_unstable_by_key(|index| (worst_ns(*index), *index));
    let typical = members[members.len() / 2];
    // Something else went wrong during a far longer one.
    members.retain(|index| worst_ns(*index) / SLOW_FACTOR <= worst_ns(typical));
    members.sort_unstable();

    let mut quick_inside: Vec<_> =
        points.iter().filter(|point| point.cluster.is_none()).map(|point| point.bin).collect();
    quick_inside.sort_unstable();
    let between = |sorted: &[usize], first: usize, last: usize| {
        let before =
            |cluster: usize| sorted.partition_point(|bin| *bin <= clusters[cluster].bins.start);
        before(last) - before(first)
    };
    let went_elsewhere = |pair: &&[usize]| {
        between(quick_bins, pair[0], pair[1]) > between(&quick_inside, pair[0], pair[1])
    };
    let visits = 1 + members.windows(2).filter(went_elsewhere).count();
    let is_mostly_slow = between(&quick_inside, members[0], *members.last()?) < members.len();
    let sectors = points.first()?.sector..=points.last()?.sector;
    (visits >= MIN_VISITS && is_mostly_slow).then_some(Region {
        sectors,
        clusters: members,
        typical,
    })
}
