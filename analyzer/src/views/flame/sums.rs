//! The weight of each comm's stacks.

use rustc_hash::FxHashMap;

use crate::merge::Merge;
use crate::tape::Name;

#[derive(Default)]
pub struct Sums(pub FxHashMap<(Name, Option<i64>), u128>);

impl Sums {
    pub fn add(&mut self, comm: Name, stack: Option<i64>, weight: u128) {
        if weight > 0 {
            self.0.entry((comm, stack)).or_default().merge(weight);
        }
    }
}

impl Merge for Sums {
    fn merge(&mut self, other: Self) {
        self.0.merge(other.0);
    }
}
