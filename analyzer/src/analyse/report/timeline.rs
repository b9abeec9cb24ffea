//! Counts each disk's requests, and its slow ones, by when they began.

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::norms::Norms;
use crate::frequencies::Frequencies;
use crate::load::{Fold, Io, Name};

const NARROWEST_BIN_NS: u64 = 10_000_000;

/// Bins widen in a long recording, so that memory does not grow with it.
const MOST_BINS: u64 = 1 << 14;

pub struct Timeline<'a> {
    norms: &'a Norms,
    pub extent: Range<i64>,
    bin_ns: u64,
    bins: FxHashMap<(Name, u64), Bin>,
}

#[derive(Default)]
pub struct Bin {
    pub ios: u64,
    pub slow: Option<Box<Slow>>,
}

/// Some slow requests.
#[derive(Clone)]
pub struct Slow {
    pub count: u64,
    pub start_ns: i64,
    pub end_ns: i64,
    /// The worst one's time, and what is normal for its kind.
    pub worst_and_normal_ns: (u64, u64),
    pub victims: Frequencies<Option<Name>>,
}

impl Slow {
    fn starting_with(io: &Io) -> Self {
        let (start_ns, end_ns) = (io.time_ns, io.end_ns());
        Self {
            count: 0,
            start_ns,
            end_ns,
            worst_and_normal_ns: (0, 0),
            victims: Frequencies::default(),
        }
    }

    fn add(&mut self, io: &Io, normal_ns: u64) {
        self.count += 1;
        self.start_ns = self.start_ns.min(io.time_ns);
        self.end_ns = self.end_ns.max(io.end_ns());
        self.worst_and_normal_ns = self.worst_and_normal_ns.max((io.elapsed_ns(), normal_ns));
        self.victims.count([io.comm]);
    }

    pub fn merge(&mut self, other: &Self) {
        self.count += other.count;
        self.start_ns = self.start_ns.min(other.start_ns);
        self.end_ns = self.end_ns.max(other.end_ns);
        self.worst_and_normal_ns = self.worst_and_normal_ns.max(other.worst_and_normal_ns);
        self.victims.merge(&other.victims);
    }
}

impl Bin {
    pub fn slow_ios(&self) -> u64 {
        self.slow.as_ref().map_or(0, |slow| slow.count)
    }

    pub fn merge(&mut self, other: &Self) {
        self.ios += other.ios;
        match (&mut self.slow, &other.slow) {
            (Some(ours), Some(theirs)) => ours.merge(theirs),
            (ours @ None, theirs) => ours.clone_from(theirs),
            (Some(_), None) => {}
        }
    }
}

impl<'a> Timeline<'a> {
    pub fn new(norms: &'a Norms, extent: Range<i64>) -> Self {
        let bin_ns = (extent.end.abs_diff(extent.start) / MOST_BINS).max(NARROWEST_BIN_NS);
        Self { norms, extent, bin_ns, bins: FxHashMap::default() }
    }

    pub fn slow_ios(&self) -> u64 {
        self.bins.values().map(Bin::slow_ios).sum()
    }

    /// For each disk, the bins that have requests, in order of time.
    pub fn into_disks(self) -> BTreeMap<Name, Vec<Bin>> {
        let mut bins: Vec<_> = self.bins.into_iter().collect();
        bins.sort_unstable_by_key(|((_, number), _)| *number);
        let mut disks = BTreeMap::<_, Vec<_>>::new();
        bins.into_iter().for_each(|((disk, _), bin)| disks.entry(disk).or_default().push(bin));
        disks
    }
}

impl Fold for Timeline<'_> {
    fn add(&mut self, ios: &[Io]) {
        let Range { start, end } = self.extent;
        for io in ios.iter().filter(|io| !io.is_unfinished() && !io.is_device_flush()) {
            let number = io.time_ns.clamp(start, end).abs_diff(start) / self.bin_ns;
            let bin = self.bins.entry((io.disk, number)).or_default();
            bin.ios += 1;
            if let Some(normal_ns) = self.norms.slow_against(io) {
                bin.slow
                    .get_or_insert_with(|| Box::new(Slow::starting_with(io)))
                    .add(io, normal_ns);
            }
        }
    }

    fn merge(&mut self, other: Self) {
        for (key, bin) in other.bins {
            self.bins.entry(key).or_default().merge(&bin);
        }
    }
}
