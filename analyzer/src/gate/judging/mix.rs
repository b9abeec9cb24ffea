//! The workload's mix of ops, sizes and comms, and how to compare like with like when it differs.

use std::collections::BTreeMap;

use serde::Serialize;

use super::pairs::Pairs;
use crate::gate::model::{BLOCK, Kind, Series};
use crate::gate::statistics::{Curve, Reweight, Sides, Sketch, share_error};
use crate::tape::Name;
use crate::units;

/// Standard errors by which a share must move for the sides to be weighted. It is low, since
/// needless weighting changes next to nothing.
const WORTH_WEIGHTING: f64 = 2.0;

/// A share must move by this many standard errors, and by this much, to be reported.
const WORTH_TELLING: f64 = 5.0;
const MIN_SHIFT: f64 = 0.1;

/// An op, size or comm whose share of the requests changed.
#[derive(Serialize)]
pub struct Shift {
    pub key: &'static str,
    pub value: String,
    pub base_share: f64,
    pub new_share: f64,
}

struct Mix<K> {
    counts: BTreeMap<K, Sides<u64>>,
    totals: Sides<u64>,
}

impl<K: Ord> Mix<K> {
    fn from_runs(runs: impl IntoIterator<Item = Sides<Vec<(K, u64)>>>) -> Self {
        let mut mix = Self { counts: BTreeMap::new(), totals: Sides::default() };
        for Sides { base, new } in runs {
            for (key, count) in base {
                mix.counts.entry(key).or_default().base += count;
                mix.totals.base += count;
            }
            for (key, count) in new {
                mix.counts.entry(key).or_default().new += count;
                mix.totals.new += count;
            }
        }
        mix
    }

    fn shares(&self, key: &K) -> Sides<f64> {
        let counts = self.counts[key].zip(&self.totals);
        counts.map(|(count, total)| **count as f64 / (**total).max(1) as f64)
    }

    fn has_moved(&self, key: &K, errors: f64) -> bool {
        let shares = self.shares(key);
        (shares.new - shares.base).abs() > errors * share_error(self.counts[key], self.totals)
    }

    /// The share of a side's events whose kind both sides have, on the side where it is larger.
    fn common_share(&self) -> f64 {
        let shares = self.counts.keys().map(|key| self.shares(key));
        let common = shares.filter(|shares| shares.both(|share| *share > 0.0));
        let (base, new) = common.fold((0.0, 0.0), |sum, one| (sum.0 + one.base, sum.1 + one.new));
        f64::max(base, new)
    }
}

fn tally<K>(runs: &Sides<Vec<&Series>>, key: impl Fn(&Kind) -> K) -> Sides<Vec<(K, u64)>> {
    let events = |parts: &[Sketch]| parts.iter().map(Sketch::count).max().unwrap_or(0);
    runs.map(|side| {
        let kinds = side.iter().flat_map(|series| &series.kinds);
        kinds.map(|(kind, sketches)| (key(kind), events(sketches))).collect()
    })
}

/// How to compare a series of several kinds of event, like for like.
pub struct MixAdjustment {
    pub mix_differs: bool,
    /// The weights thin each side to the mix that both contain. The scale factors bring
    /// every kind's median in the base to that of all kinds together.
    pub reweights: Sides<BTreeMap<Kind, Reweight>>,
}

impl MixAdjustment {
    /// `part` is the part whose medians set the scale factors. `None` if there is only one kind.
    pub fn from_runs(runs: &Sides<Vec<&Series>>, part: usize) -> Option<Self> {
        let exact = Mix::from_runs([tally(runs, |kind| *kind)]);
        // Comms are ignored if they mostly differ, so that a renamed program is still compared.
        let by_comm = exact.common_share() >= 0.5;
        let class = |kind: &Kind| Kind { comm: kind.comm.filter(|_| by_comm), ..*kind };
        let mix = Some(Mix::from_runs([tally(runs, class)])).filter(|mix| mix.counts.len() > 1)?;

        let mut classes = BTreeMap::<_, Vec<_>>::new();
        for (kind, sketches) in runs.base.iter().flat_map(|series| &series.kinds) {
            classes.entry(class(kind)).or_default().push(&sketches[part]);
        }
        let overall = median(classes.values().flatten());
        let scales = classes.iter().map(|(class, own)| (*class, overall / median(own.iter())));
        let scales = BTreeMap::from_iter(scales);
        let reweights = |own: fn(Sides<f64>) -> f64| {
            let reweight = |class: Kind| {
                let shares = mix.shares(&class);
                let weight = shares.base.min(shares.new) / own(shares).max(f64::MIN_POSITIVE);
                Reweight { weight, scale: scales.get(&class).copied().unwrap_or(1.0) }
            };
            exact.counts.keys().map(|kind| (*kind, reweight(class(kind)))).collect()
        };
        Some(Self {
            mix_differs: mix.counts.keys().any(|class| mix.has_moved(class, WORTH_WEIGHTING)),
            reweights: Sides {
                base: reweights(|shares| shares.base),
                new: reweights(|shares| shares.new),
            },
        })
    }
}

/// The median of the sketches together. At least 1 ns, so that it is a safe divisor.
fn median<'a>(sketches: impl Iterator<Item = &'a &'a Sketch>) -> f64 {
    let curve = Curve::from_sketches(sketches.map(|sketch| (*sketch, Reweight::AS_IT_IS)));
    if curve.weight() > 0.0 { curve.at(0.5).max(1.0) } else { 1.0 }
}

pub fn shifts(pairs: &Pairs) -> Vec<Shift> {
    let all = || pairs.in_table(BLOCK).map(|pair| (pair.subject, pair.present()));
    let ops = Mix::from_runs(all().map(|(subject, runs)| tally(&runs, |_| subject.get("op"))));
    // Flushes have no size, and show as an op.
    let sizes = Mix::from_runs(
        all().map(|(_, runs)| tally(&runs, |kind| kind.size.filter(|size| *size > 0))),
    );
    let comms = Mix::from_runs(all().map(|(_, runs)| tally(&runs, |kind| kind.comm)));
    let name = |name: Name| name.to_string();
    (told("op", &ops, name).chain(told("size", &sizes, units::bytes)))
        .chain(told("comm", &comms, name))
        .collect()
}

fn told<K: Ord + Copy>(
    key: &'static str,
    mix: &Mix<Option<K>>,
    name: impl Fn(K) -> String,
) -> impl Iterator<Item = Shift> {
    // A side that never observed the key has no mix of it.
    let unknown = mix.counts.contains_key(&None).then(|| mix.shares(&None));
    let is_known = unknown.is_none_or(|shares| shares.both(|share| *share < 1.0));
    mix.counts.keys().filter(move |_| is_known).filter_map(move |value| {
        let Sides { base, new } = mix.shares(value).map(|share| (share * 1e4).round() / 1e4);
        let shift = Shift { key, value: name((*value)?), base_share: base, new_share: new };
        ((new - base).abs() >= MIN_SHIFT && mix.has_moved(value, WORTH_TELLING)).then_some(shift)
    })
}
