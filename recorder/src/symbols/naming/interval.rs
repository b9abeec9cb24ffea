//! The naming thread's part of one interval.

use rustc_hash::{FxHashMap, FxHashSet};

use super::samples::SampleRows;
use crate::symbols::Request;
use crate::symbols::stack::Stack;

#[derive(Default)]
pub struct Interval {
    /// The request to close the interval, held from its end until it is written.
    pub request: Option<Request>,
    pub samples: SampleRows,
    /// The stacks of `samples`, each with its number of samples.
    pub sampled: FxHashMap<i64, (Stack, u64)>,
    /// The stacks that BPF programs sent in this interval.
    pub sent: FxHashSet<i64>,
    /// The stacks that did not fit in the backlog.
    pub refused: FxHashSet<i64>,
    /// The number of frames in the stacks sampled and sent.
    pub frames: u64,
}
