//! Any number of folds that share one scan.

use crate::load::{Fold, Io, Part};

pub struct Each<F> {
    pub folds: Vec<F>,
    /// The part that stands for the whole latency.
    part: Part,
}

impl<F> Each<F> {
    pub fn new(part: Part, folds: impl Iterator<Item = F>) -> Self {
        Self { folds: folds.collect(), part }
    }
}

impl<F: Fold> Fold for Each<F> {
    fn add(&mut self, ios: &[Io]) {
        let changed = (self.part == Part::Device)
            .then(|| Vec::from_iter(ios.iter().map(Io::on_device_alone)));
        self.folds.iter_mut().for_each(|fold| fold.add(changed.as_deref().unwrap_or(ios)));
    }

    fn merge(&mut self, other: Self) {
        self.folds.iter_mut().zip(other.folds).for_each(|(ours, theirs)| ours.merge(theirs));
    }
}
