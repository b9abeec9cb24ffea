//! What is normal for each kind of request, and so what is slow.

use rustc_hash::FxHashMap;

use crate::analyse::key::size_class;
use crate::analyse::percentile::Census;
use crate::analyse::scope::Scope;
use crate::load::{Fold, Io, Name, Part};

/// A request is slow if it takes this many times the median of its kind.
pub const SLOW_FACTOR: u64 = 5;

/// Nothing faster is slow: a busy CPU alone delays completions by a few milliseconds.
pub const SLOW_FLOOR_NS: u64 = 10_000_000;

/// Disk, op and size. Size counts so that large requests among small ones are not slow by nature.
type Kind = (Name, Name, Option<u64>);

fn kind(io: &Io) -> Kind {
    (io.disk, io.op, size_class(io))
}

pub struct Typical<'a> {
    scope: &'a Scope,
    times: FxHashMap<Kind, Census>,
}

impl<'a> Typical<'a> {
    pub fn new(scope: &'a Scope) -> Self {
        Self { scope, times: FxHashMap::default() }
    }

    pub fn into_norms(self) -> Norms {
        let median = |(kind, mut times): (Kind, Census)| Some((kind, times.rough_median()?));
        Norms(self.times.into_iter().filter_map(median).collect())
    }
}

impl Fold for Typical<'_> {
    fn add(&mut self, ios: &[Io]) {
        for io in ios.iter().filter(|io| self.scope.admits(io)) {
            if let Some(ns) = io.measured(Part::Total) {
                self.times.entry(kind(io)).or_default().add(ns);
            }
        }
    }

    fn merge(&mut self, other: Self) {
        for (kind, times) in other.times {
            self.times.entry(kind).or_default().merge(times);
        }
    }
}

/// Each kind's median total time.
pub struct Norms(FxHashMap<Kind, u64>);

impl Norms {
    /// The median of its kind, if this request finished and was slow.
    pub fn slow_against(&self, io: &Io) -> Option<u64> {
        let ns = io.measured(Part::Total).filter(|ns| *ns >= SLOW_FLOOR_NS)?;
        self.0.get(&kind(io)).copied().filter(|median| ns >= median.saturating_mul(SLOW_FACTOR))
    }
}
