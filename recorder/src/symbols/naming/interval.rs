//! The naming thread's part of one interval.

use rustc_hash::{FxHashMap, FxHashSet};

use super::samples::SampleRows;
use crate::symbols::Request;
use crate::symbols::stack::Stack;

#[derive(Default)]
pub struct Interval {
    /// From its end until it is written.
    pub request: Option<Request>,
    pub samples: Option<SampleRows>,
    /// The stacks of those, each with how many have it.
    pub sampled: FxHashMap<i64, (Stack, u64)>,
    /// The stacks that BPF programs sent in it.
    pub sent: FxHashSet<i64>,
    /// Those that found no room.
    pub refused: FxHashSet<i64>,
    /// Of the stacks sampled and sent.
    pub frames: u64,
}
