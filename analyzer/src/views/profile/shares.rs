//! Turns samples into a profile's rows of self and children shares.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::samples::{Amount, Site};
use super::{Breakdown, Label, Rank, Samples};
use crate::merge::{Merge, merged};
use crate::tables::stacks::Frame;
use crate::tape::Name;

pub struct Row {
    pub label: Label,
    pub shares: Shares,
    pub change: Option<Change>,
}

/// Shares of all samples that pass the filters. The shares are null if there are no samples.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Shares {
    pub self_samples: u64,
    pub self_share: Option<f64>,
    /// The children figures include the row's self samples.
    pub children_samples: u64,
    pub children_share: Option<f64>,
    /// These two add up to `children_share`. They are null if only user code was sampled.
    pub user_share: Option<f64>,
    pub kernel_share: Option<f64>,
}

#[derive(Clone, Copy, Default)]
pub struct Change {
    pub base_self_share: Option<f64>,
    pub base_children_share: Option<f64>,
    pub self_change: Option<f64>,
    pub children_change: Option<f64>,
}

#[derive(Clone, Copy, Default)]
struct Tally {
    own: Amount,
    user: Amount,
    kernel: Amount,
}

impl Tally {
    fn add(&mut self, site: &Site, amount: Amount, is_own: bool) {
        if site.kernel { &mut self.kernel } else { &mut self.user }.merge(amount);
        if is_own {
            self.own.merge(amount);
        }
    }

    fn shares(self, samples: &Samples) -> Shares {
        let children = merged([self.user, self.kernel]);
        Shares {
            self_samples: self.own.samples,
            self_share: samples.share(self.own),
            children_samples: children.samples,
            children_share: samples.share(children),
            user_share: samples.share(self.user).filter(|_| !samples.is_only_user),
            kernel_share: samples.share(self.kernel).filter(|_| !samples.is_only_user),
        }
    }
}

/// `is_own` gives `None` for a stack that does not count at all.
pub fn of(samples: &Samples, is_own: impl Fn(&[Frame]) -> Option<bool>) -> Shares {
    let mut tally = Tally::default();
    for (site, frames, amount) in samples.sites() {
        if let Some(is_own) = is_own(frames) {
            tally.add(site, amount, is_own);
        }
    }
    tally.shares(samples)
}

/// The profile's rows, in order of their labels.
pub fn rows(
    samples: &Samples,
    base: Option<&Samples>,
    breakdown: Breakdown,
    focus: Option<Name>,
) -> Vec<Row> {
    let tally = |samples: &Samples| {
        let mut tallies = FxHashMap::<Label, Tally>::default();
        for (site, frames, amount) in samples.sites() {
            // A recursive stack counts once for each label.
            let mut labels = FxHashMap::<Label, bool>::default();
            for (label, is_own) in breakdown.labels(site.values, frames, focus) {
                let label = if base.is_some() { label.comparable() } else { label };
                *labels.entry(label).or_default() |= is_own;
            }
            for (label, is_own) in labels {
                tallies.entry(label).or_default().add(site, amount, is_own);
            }
        }
        tallies
    };
    let (new, old) = (tally(samples), base.map(tally).unwrap_or_default());
    let row = |label: &Label| {
        let shares = new.get(label).copied().unwrap_or_default().shares(samples);
        let before = base.map(|base| old.get(label).copied().unwrap_or_default().shares(base));
        let change = before.map(|before| Change {
            base_self_share: before.self_share,
            base_children_share: before.children_share,
            self_change: shares.self_share.zip(before.self_share).map(|(new, old)| new - old),
            children_change: shares
                .children_share
                .zip(before.children_share)
                .map(|(new, old)| new - old),
        });
        Row { label: *label, shares, change }
    };
    BTreeSet::from_iter(new.keys().chain(old.keys())).into_iter().map(row).collect()
}

/// The largest share first or, in a comparison, the largest change.
pub(super) fn rank(rows: &mut [Row], rank: Rank) {
    let size = |row: &Row| {
        let change = row.change.unwrap_or_default();
        let own = change.self_change.or(row.shares.self_share);
        let children = change.children_change.or(row.shares.children_share);
        let order = if rank == Rank::Own { [own, children] } else { [children, own] };
        // The bit patterns of positive floats sort in the same order as their values.
        order.map(|share| share.unwrap_or(0.0).abs().to_bits())
    };
    rows.sort_by_key(|row| std::cmp::Reverse(size(row)));
}
