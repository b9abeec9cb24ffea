//! The sums behind each stage's share and the merge ratio.

use super::Stage;
use crate::analyse::grouping::Measure;
use crate::analyse::grouping::numbering::Numbering;
use crate::analyse::scope::LayerFilter;
use crate::load::{Fold, Io};

#[derive(Clone, Default)]
pub struct Sum {
    /// For each of [`Stage::OF_A_REQUEST`], over the requests whose total was observed.
    pub time_ns: [u128; Stage::OF_A_REQUEST.len()],
    pub bios: u64,
    /// The requests that carried those.
    pub carriers: u64,
}

pub struct Sums<'a> {
    pub scope: &'a LayerFilter,
    pub numbering: &'a Numbering,
    pub groups: Vec<Sum>,
}

impl Fold for Sums<'_> {
    fn add(&mut self, ios: &[Io]) {
        for (io, found) in ios.iter().zip(self.numbering.find_all(ios)) {
            let Some(group) = found.filter(|_| io.is_finished() && self.scope.admits(io)) else {
                continue;
            };
            let sum = &mut self.groups[group];
            if let Some(bios @ 1..) = io.bios {
                sum.bios = sum.bios.saturating_add(bios);
                sum.carriers += 1;
            }
            if io.total_ns().is_some() {
                for (ns, stage) in sum.time_ns.iter_mut().zip(Stage::OF_A_REQUEST) {
                    *ns += u128::from(stage.of(io).unwrap_or(0));
                }
            }
        }
    }

    fn merge(&mut self, other: Self) {
        for (ours, theirs) in self.groups.iter_mut().zip(other.groups) {
            ours.time_ns.iter_mut().zip(theirs.time_ns).for_each(|(sum, ns)| *sum += ns);
            ours.bios = ours.bios.saturating_add(theirs.bios);
            ours.carriers += theirs.carriers;
        }
    }
}
