//! Groups one disk's slow requests into episodes, and leaves out those that came by chance.

use std::ops::{Range, RangeInclusive};

use iotape_format::HUNG_NS;

use super::baseline::SLOW_FACTOR;
use super::chance::{Cell, concentrations};
use super::clusters::{self, Heads, Peers, SlowCluster};
use super::regions::{self, Region};
use super::slow::Slow;
use super::timeline::{Bin, Track};
use crate::merge::Merge;
use crate::spans::{hull, length_ns};
use crate::tape::Name;

/// A bunch stands out alone if it has this many requests, or if one took this long.
const MIN_REQUESTS: u64 = 3;
pub const LONG_NS: u64 = 100_000_000;

/// Short bunches this frequent are how the disk always behaves: so many, and so many a second.
const ROUTINE: (usize, f64) = (8, 2.0);

/// Short bunches this frequent are the load's own rhythm, if the disk worked at its usual speed.
const RHYTHM: (usize, f64) = (4, 0.5);

/// Fewer slow requests than this are too few to compare their share with the rest of the time.
const MIN_IN_BACKGROUND: u64 = 32;

/// This many times normal is more than a deep queue in the device does to its unluckiest request.
const OUTLYING: u64 = 50;

/// An episode ends when no slow request has been in flight for this long.
const GAP_NS: i64 = 50_000_000;

pub struct Episode {
    pub disk: Name,
    pub slow: Slow,
    pub shape: Shape,
    /// The wait to explain: its worst request's, or in a region a typical one.
    pub wait: Range<i64>,
    /// About how many requests began in it.
    pub ios: u64,
}

pub enum Shape {
    /// If it `may_be_rhythm`, it is a stall only if the disk fell silent.
    Cluster {
        heads: Heads,
        may_be_rhythm: bool,
    },
    Region {
        sectors: RangeInclusive<u64>,
        times: u64,
    },
    Hung {
        last_completion_ns: Option<i64>,
    },
}

pub fn find(disk: Name, mut track: Track) -> Vec<Episode> {
    let mut bins = track.take_bins();

    let trials = bins.iter().map(|bin| bin.ios).sum();
    let active = bins.iter().map(Bin::span).reduce(|a, b| hull(&a, &b));
    let active_ns = active.as_ref().map_or(0, length_ns);
    let clusters = clusters::take_from(&mut bins);
    let all = Cell { trials, marks: clusters.iter().map(|cluster| cluster.slow.count).sum() };
    let regions = regions::find(&bins, &clusters);
    let episode = |slow: Slow, shape, focus: &SlowCluster| Episode {
        disk,
        slow,
        shape,
        wait: focus.slow.worst.wait(),
        ios: focus.ios(&bins),
    };

    let mut episodes = Vec::new();
    let mut in_region = vec![false; clusters.len()];
    for Region { sectors, clusters: members, typical } in regions {
        members.iter().for_each(|index| in_region[*index] = true);
        let slow = joined(members.iter().map(|index| &clusters[*index]));
        let shape = Shape::Region { sectors, times: members.len() as u64 };
        episodes.push(episode(slow, shape, &clusters[typical]));
    }

    let others = clusters.into_iter().zip(in_region).filter(|(_, taken)| !taken);
    let clusters = clusters::join_back_to_back(others.map(|(cluster, _)| cluster));
    let peers = Peers::among(&clusters, active_ns);
    for run in runs(&clusters, &notable(&bins, &clusters, &peers)) {
        let members = &clusters[run];
        let slow = joined(members.iter());
        let its_bins = &bins[members[0].bins.start..members[members.len() - 1].bins.end];
        let may_be_rhythm = is_usual(&slow, &peers, RHYTHM)
            || is_marginal(&slow)
            || is_background(&slow, its_bins.iter().map(|bin| bin.ios).sum(), active_ns, all);
        let mut heads = Heads::default();
        members.iter().for_each(|cluster| heads.merge(&cluster.heads));
        let shape = Shape::Cluster { heads, may_be_rhythm };
        let focus = members.iter().max_by_key(|cluster| cluster.slow.worst).unwrap_or(&members[0]);
        episodes.push(episode(slow, shape, focus));
    }

    // A queue that is long but still moving at the stop is not hanging.
    if let Some(mut slow) = track.unfinished {
        let is_its_tail = |last: &&mut Episode| {
            matches!(last.shape, Shape::Cluster { .. })
                && last.slow.span.end.saturating_add(GAP_NS) >= slow.span.end
                && last.slow.worst.ns >= slow.worst.ns / 2
        };
        if let Some(last) = episodes.last_mut().filter(is_its_tail) {
            last.slow.merge(slow);
        } else if slow.worst.ns >= HUNG_NS {
            track.also_unfinished.into_iter().for_each(|others| slow.merge(others));
            let last_completion_ns = active.map(|span| span.end);
            let (shape, wait) = (Shape::Hung { last_completion_ns }, slow.worst.wait());
            episodes.push(Episode { disk, slow, shape, wait, ios: 0 });
        }
    }
    episodes
}

fn joined<'a>(mut clusters: impl Iterator<Item = &'a SlowCluster>) -> Slow {
    let mut slow = clusters.next().expect("an episode has a bunch").slow.clone();
    clusters.for_each(|cluster| slow.merge(cluster.slow.clone()));
    slow
}

/// Short waits like it come this `often`. A longer one counts too, as the tail of short ones.
fn is_usual(slow: &Slow, peers: &Peers, often: (usize, f64)) -> bool {
    let is_tail = slow.worst.ns < HUNG_NS && peers.are_mostly_under(slow, LONG_NS);
    (slow.worst.ns < LONG_NS || is_tail) && peers.recurs(slow, often)
}

/// It was brief and barely slow, as when a few large requests happen to meet in a deep queue.
fn is_marginal(slow: &Slow) -> bool {
    slow.worst.normal_ns.is_some_and(|ns| slow.worst.ns / (2 * SLOW_FACTOR) < ns)
        && slow.length_ns() / 3 < slow.worst.ns
}

/// The device itself took far longer over them than any queue of its own could explain.
pub fn is_outlying(slow: &Slow) -> bool {
    let [_, on_device, _] = slow.shares();
    let is_far = slow.worst.normal_ns.is_some_and(|ns| slow.worst.ns / OUTLYING > ns);
    slow.count >= MIN_IN_BACKGROUND && slow.worst.ns >= LONG_NS && is_far && on_device >= 0.9
}

/// Slow requests are a minority here, and about as common as at any other time. A saturated queue
/// that starves a few of its tasks looks like this.
fn is_background(slow: &Slow, quick: u64, active_ns: u64, disk: Cell) -> bool {
    let here = Cell { trials: slow.count + quick, marks: slow.count };
    let elsewhere = Cell { trials: disk.trials - here.trials, marks: disk.marks - here.marks };
    let is_throughout = slow.length_ns() >= active_ns / 4 * 3;
    slow.count >= MIN_IN_BACKGROUND
        && !is_outlying(slow)
        && here.rate() < 0.5
        && (is_throughout || here.rate() < 3.0 * elsewhere.rate())
}

/// Whether each bunch stands out, alone or as one of more than chance would bring together.
fn notable(bins: &[Bin], clusters: &[SlowCluster], peers: &Peers) -> Vec<bool> {
    let mut cells: Vec<_> = bins.iter().map(|bin| Cell { trials: bin.ios, marks: 0 }).collect();
    for cluster in clusters {
        cells[cluster.bins.start].trials += 1;
        cells[cluster.bins.start].marks += 1;
    }
    let mut is_crowded = vec![false; bins.len()];
    concentrations(&cells).into_iter().for_each(|stretch| is_crowded[stretch].fill(true));
    // Bunches that crowd together far apart in time are only those of a sparse task.
    let has_neighbour = |index: usize| {
        let pairs = clusters[index.saturating_sub(1)..clusters.len().min(index + 2)].windows(2);
        pairs.into_iter().any(|pair| follows_closely(&pair[0], &pair[1]))
    };
    let stands_out = |(index, SlowCluster { slow, bins, .. }): (usize, &SlowCluster)| {
        let is_big = slow.count >= MIN_REQUESTS || slow.worst.ns >= LONG_NS;
        (is_big && !is_usual(slow, peers, ROUTINE))
            || (is_crowded[bins.start] && has_neighbour(index))
    };
    clusters.iter().enumerate().map(stands_out).collect()
}

fn follows_closely(first: &SlowCluster, second: &SlowCluster) -> bool {
    second.slow.span.start <= first.slow.span.end.saturating_add(GAP_NS)
}

/// The runs of notable bunches that follow closely on each other, with any that lie between.
fn runs(clusters: &[SlowCluster], notable: &[bool]) -> Vec<Range<usize>> {
    let mut runs: Vec<Range<usize>> = Vec::new();
    for index in (0..clusters.len()).filter(|index| notable[*index]) {
        match runs
            .last_mut()
            .filter(|run| follows_closely(&clusters[run.end - 1], &clusters[index]))
        {
            Some(run) => run.end = index + 1,
            None => runs.push(index..index + 1),
        }
    }
    runs
}
