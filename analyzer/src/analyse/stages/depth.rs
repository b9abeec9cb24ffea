//! How many requests were in flight at once.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use crate::load::Observed;

/// Counts observed time only.
pub struct Depth {
    /// When each request that is now in flight will end.
    ends: BinaryHeap<Reverse<i64>>,
    last_end_ns: i64,
    /// The time of all requests together.
    pub request_ns: u128,
    /// The time in which any was in flight.
    pub busy_ns: u64,
    pub max: u64,
}

impl Default for Depth {
    fn default() -> Self {
        Self { ends: BinaryHeap::new(), last_end_ns: i64::MIN, request_ns: 0, busy_ns: 0, max: 0 }
    }
}

impl Depth {
    /// Stays must come in order of their start.
    pub fn add(&mut self, stay: &Range<i64>, observed: &Observed) {
        let seen_ns = observed.ns_within(stay);
        if seen_ns == 0 {
            return;
        }
        self.request_ns += u128::from(seen_ns);
        self.busy_ns += observed.ns_within(&(stay.start.max(self.last_end_ns)..stay.end));
        self.last_end_ns = self.last_end_ns.max(stay.end);
        while self.ends.peek().is_some_and(|Reverse(end)| *end <= stay.start) {
            self.ends.pop();
        }
        self.ends.push(Reverse(stay.end));
        self.max = self.max.max(self.ends.len() as u64);
    }
}
