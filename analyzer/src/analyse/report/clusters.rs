//! Finds the times when slow requests came closer together than chance would have them.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use serde::Serialize;

use super::norms::SLOW_FACTOR;
use super::timeline::{Bin, Slow, Timeline};
use crate::analyse::scope::disks_beneath;
use crate::load::{Name, Tape};
use crate::units;

const FEWEST_REQUESTS: u64 = 3;

/// A cluster ends when no slow request has been out for this long.
const GAP_NS: i64 = 50_000_000;

/// About how often a disk whose slow requests come at random may show a cluster.
const FALSE_ALARMS: f64 = 1e-4;

/// At least this many bunches, at more than one a second, are how the disk always behaves.
const ROUTINE_BUNCHES: usize = 10;

#[derive(Serialize)]
pub struct Cluster {
    pub disk: Name,
    pub start_ns: i64,
    pub start: String,
    pub end_ns: i64,
    pub end: String,
    pub length_ns: u64,
    /// Slow requests.
    pub count: u64,
    pub worst_ns: u64,
    /// The median for the worst request's disk, op and size.
    pub normal_ns: u64,
    pub victims: Vec<Victim>,
    /// The disks beneath this one that show a cluster at the same time.
    pub also_on: BTreeSet<Name>,
}

#[derive(Serialize)]
pub struct Victim {
    pub comm: Option<Name>,
    pub count: u64,
}

/// Worst first.
pub fn find(timeline: Timeline, tape: &Tape) -> Vec<Cluster> {
    let length_ns = timeline.extent.end.abs_diff(timeline.extent.start);
    let mut clusters = Vec::new();
    for (disk, bins) in timeline.into_disks() {
        let bunches = without_routine(beyond_chance(&bins), length_ns);
        clusters.extend(bunches.into_iter().map(|slow| cluster(disk, &slow)));
    }
    let mut clusters = on_top_layer(clusters, tape);
    clusters.sort_by_key(|cluster| (Reverse(cluster.worst_ns), cluster.start_ns, cluster.disk));
    clusters
}

fn beyond_chance(bins: &[Bin]) -> Vec<Slow> {
    let ios: u64 = bins.iter().map(|bin| bin.ios).sum();
    let slow: u64 = bins.iter().map(Bin::slow_ios).sum();
    let needed = (bins.len() as f64 / FALSE_ALARMS).ln();
    let stands_out = |stretch: &Bin| {
        // The rest of the recording gives the rate to beat. The added one keeps it above zero.
        let elsewhere = (slow - stretch.slow_ios() + 1) as f64 / (ios - stretch.ios + 1) as f64;
        stretch.slow_ios() >= FEWEST_REQUESTS && surprise(stretch, elsewhere) > needed
    };
    let stretches = dense_stretches(bins, slow as f64 / ios as f64);
    stretches.into_iter().filter(stands_out).filter_map(|stretch| Some(*stretch.slow?)).collect()
}

/// The runs of bins in which slow requests are well above their overall `rate`. Each ends where its
/// excess peaks, so that scattered slow requests around it do not dilute it.
fn dense_stretches(bins: &[Bin], rate: f64) -> Vec<Bin> {
    let raised_rate = (3.0 * rate).min((1.0 + rate) / 2.0);
    let mut stretches = Vec::new();
    let mut rest = bins;
    while !rest.is_empty() {
        let (mut excess, mut peak, mut length, mut busy_until) = (0.0, 0.0, 0, None::<i64>);
        for (index, bin) in rest.iter().enumerate() {
            if let Some(slow) = &bin.slow {
                if busy_until.is_some_and(|end| slow.start_ns > end.saturating_add(GAP_NS)) {
                    break;
                }
                busy_until = busy_until.max(Some(slow.end_ns));
            }
            excess += bin.slow_ios() as f64 - raised_rate * bin.ios as f64;
            if excess <= 0.0 {
                break;
            }
            if excess > peak {
                (peak, length) = (excess, index + 1);
            }
        }
        if length > 0 {
            let mut stretch = Bin::default();
            rest[..length].iter().for_each(|bin| stretch.merge(bin));
            stretches.push(stretch);
        }
        rest = &rest[length.max(1)..];
    }
    stretches
}

/// Minus the logarithm of Chernoff's bound on the chance of this many slow requests, if each were
/// slow independently at `rate`.
fn surprise(stretch: &Bin, rate: f64) -> f64 {
    let (all, slow) = (stretch.ios as f64, stretch.slow_ios() as f64);
    let term =
        |seen: f64, expected: f64| if seen > 0.0 { seen * (seen / expected).ln() } else { 0.0 };
    if slow <= all * rate {
        0.0
    } else {
        term(slow, all * rate) + term(all - slow, all * (1.0 - rate))
    }
}

/// One slow request holds up all that wait behind it, so even a steady load has bunches. Where
/// they are routine, only one that is slow by their own measure is a cluster.
fn without_routine(mut bunches: Vec<Slow>, length_ns: u64) -> Vec<Slow> {
    if bunches.len() >= ROUTINE_BUNCHES && bunches.len() as u64 > length_ns / 1_000_000_000 {
        bunches.sort_by_key(|bunch| bunch.worst_and_normal_ns);
        let (usual_ns, _) = bunches[bunches.len() / 2].worst_and_normal_ns;
        bunches.retain(|bunch| bunch.worst_and_normal_ns.0 >= usual_ns.saturating_mul(SLOW_FACTOR));
    }
    bunches
}

fn cluster(disk: Name, slow: &Slow) -> Cluster {
    let Slow { count, start_ns, end_ns, worst_and_normal_ns: (worst_ns, normal_ns), .. } = *slow;
    let victims = slow.victims.ranked().into_iter().map(|(comm, count)| Victim { comm, count });
    Cluster {
        disk,
        start_ns,
        start: units::rfc3339(start_ns),
        end_ns,
        end: units::rfc3339(end_ns),
        length_ns: end_ns.abs_diff(start_ns),
        count,
        worst_ns,
        normal_ns,
        victims: victims.collect(),
        also_on: BTreeSet::new(),
    }
}

/// A stall on a volume and on its disk is one stall. The volume's rows name the real victims.
fn on_top_layer(clusters: Vec<Cluster>, tape: &Tape) -> Vec<Cluster> {
    let mut layered: Vec<_> =
        clusters.into_iter().map(|cluster| (disks_beneath(tape, cluster.disk), cluster)).collect();
    layered.sort_by_key(|(beneath, _)| Reverse(beneath.len()));
    let mut kept: Vec<(BTreeSet<Name>, Cluster)> = Vec::new();
    for (beneath, cluster) in layered {
        let upper = kept.iter_mut().find(|(lower, upper)| {
            lower.contains(&cluster.disk)
                && upper.start_ns <= cluster.end_ns
                && cluster.start_ns <= upper.end_ns
        });
        match upper {
            Some((_, upper)) => upper.also_on.extend([cluster.disk]),
            None => kept.push((beneath, cluster)),
        }
    }
    kept.into_iter().map(|(_, cluster)| cluster).collect()
}
