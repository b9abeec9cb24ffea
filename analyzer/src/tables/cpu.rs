//! The `cpu` table: samples of running threads.

use super::threads::{THREADS, ThreadTable};
use crate::merge::{Max, Min, merge_fields};
use crate::query::{Key, Table};
use crate::tape::row;

pub static CPU: Table = Table {
    name: iotape_format::tables::CPU.name,
    noun: "sample",
    title: "samples",
    keys: &[Key::HOST, Key::COMM, Key::PID, Key::TID, Key::CGROUP, Key::new("cpu").local()],
    ..THREADS
};

row! {
    pub struct Sample {
        kernel: bool,
        /// The cycles, or nanoseconds, that the sample stands for. 0 if that is unknown.
        period: u64,
    }
}

impl ThreadTable for Sample {
    const DURATION: Option<&str> = None;
}

/// The least and the greatest period of some samples.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Periods {
    least: Min<u64>,
    greatest: Max<u64>,
}
merge_fields!(Periods: least, greatest);

impl Periods {
    pub fn add(&mut self, sample: &Sample) {
        self.least.add(sample.period);
        self.greatest.add(sample.period);
    }

    /// Whether every sample has a period, so that periods can be weights.
    pub fn are_known(self) -> bool {
        self.least.0 != Some(0)
    }

    /// Whether periods differ, so that counting samples gives other shares than weighting them.
    pub fn vary(self) -> bool {
        self.are_known() && self.least.0 < self.greatest.0
    }

    /// The weight of one sample, if all weigh the same.
    pub fn common(self) -> Option<u64> {
        (!self.vary()).then(|| self.greatest.0.filter(|_| self.are_known()).unwrap_or(1))
    }
}
