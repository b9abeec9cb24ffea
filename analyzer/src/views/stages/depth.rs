//! How many requests were in flight at once.

use std::collections::VecDeque;
use std::ops::Range;

use crate::tape::ObservedCursor;

/// Counts observed time only.
pub struct Depth {
    /// A slot for each request that was in flight at the busiest time, with when it is free again, in
    /// rising order.
    ends: VecDeque<i64>,
    last_end_ns: i64,
    /// The time of all requests together.
    pub request_ns: u128,
    /// The time in which any was in flight.
    pub busy_ns: u64,
}

impl Default for Depth {
    fn default() -> Self {
        Self { ends: VecDeque::new(), last_end_ns: i64::MIN, request_ns: 0, busy_ns: 0 }
    }
}

impl Depth {
    /// Stays must come in order of their start.
    #[inline(always)]
    pub fn add(&mut self, stay: &Range<i64>, observed: &mut ObservedCursor) {
        let seen_ns = observed.ns_within(stay);
        if seen_ns == 0 {
            return;
        }
        self.request_ns += u128::from(seen_ns);
        self.busy_ns += observed.ns_within(&(stay.start.max(self.last_end_ns)..stay.end));
        self.last_end_ns = self.last_end_ns.max(stay.end);
        if self.ends.front().is_some_and(|end| *end <= stay.start) {
            self.ends.pop_front();
        }
        // Requests end roughly in the order of their starts, so this is quicker than a heap.
        match self.ends.back() {
            Some(last) if *last > stay.end => {
                self.ends.insert(self.ends.partition_point(|end| *end <= stay.end), stay.end)
            }
            _ => self.ends.push_back(stay.end),
        }
    }

    pub fn max(&self) -> u64 {
        self.ends.len() as u64
    }
}
