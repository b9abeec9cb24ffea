//! The weight of each comm's stacks, cell by cell.

use rustc_hash::FxHashMap;

use crate::merge::Merge;
use crate::query::{Cell, Cells};
use crate::tape::Name;

#[derive(Default)]
pub struct Sums(pub FxHashMap<(Name, Option<i64>), Cells<u128>>);

impl Sums {
    pub fn add(&mut self, comm: Name, stack: Option<i64>, cell: Cell, weight: u128) {
        if weight > 0 {
            self.0.entry((comm, stack)).or_default().entry(cell).or_default().merge(weight);
        }
    }
}

impl Merge for Sums {
    fn merge(&mut self, other: Self) {
        self.0.merge(other.0);
    }
}
