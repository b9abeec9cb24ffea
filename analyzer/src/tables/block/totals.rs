//! The sums over any set of requests.

use iotape_format::Op;

use super::{Io, Part};
use crate::frequencies::Frequencies;
use crate::merge::{Max, Merge, merge_fields};
use crate::query::{Outcomes, Tally};
use crate::tape::RowState;

#[derive(Clone, Default)]
pub struct Totals {
    /// Finished requests. Unfinished ones count towards nothing but the last three fields.
    pub ios: u64,
    pub moved_bytes: u64,
    pub read_bytes: u64,
    pub written_bytes: u64,
    /// The size of discards and zeroes.
    pub cleared_bytes: u64,
    /// The part of `ios` and `moved_bytes` that finished after the time window.
    late: (u64, u64),
    pub errors: Frequencies<i64>,
    /// Requests with every part observed, and their queue, device and flush time.
    pub timed_ios: u64,
    pub time_ns: [u128; 3],
    pub max_ns: Max<u64>,
    pub unfinished: u64,
    pub oldest_unfinished_ns: Max<u64>,
    /// The unfinished requests come from `inflight`, so their fate is unknown.
    pub last_seen: bool,
}
merge_fields!(Totals: ios, moved_bytes, read_bytes, written_bytes, cleared_bytes, late,
    errors, timed_ios, time_ns, max_ns, unfinished, oldest_unfinished_ns, last_seen);

impl Tally for Totals {
    type Row = Io;

    fn columns() -> Vec<&'static str> {
        [&["op", "bytes", "error"], Part::Total.columns()].concat()
    }

    #[inline(always)]
    fn add(&mut self, io: &Io) {
        if io.is_unfinished() {
            self.unfinished += 1;
            self.oldest_unfinished_ns.add(io.elapsed_ns());
            self.last_seen |= io.state == RowState::LastSeen;
            return;
        }
        self.ios += 1;
        if io.error != 0 {
            self.errors.add(io.error, 1);
        } else if io.is_any([Op::Discard, Op::Zeroes]) {
            self.cleared_bytes.merge(io.bytes.unwrap_or(0));
        }
        let moved = io.delivered_bytes();
        self.moved_bytes.merge(moved);
        self.read_bytes.merge(io.delivered_by([Op::Read]));
        self.written_bytes.merge(io.delivered_by([Op::Write]));
        if io.outlasts_window() {
            self.late.merge((1, moved));
        }
        if let Some(total) = io.measured(Part::Total) {
            self.timed_ios += 1;
            self.max_ns.add(total);
            self.time_ns[0] += u128::from(io.queue_ns.unwrap_or(0));
            self.time_ns[1] += u128::from(io.device_ns.unwrap_or(0));
            self.time_ns[2] += u128::from(io.flush_ns.unwrap_or(0));
        }
    }
}

impl Totals {
    /// The requests that finished inside the time window, and their bytes. Rates are of these.
    pub fn in_window(&self) -> (u64, u64) {
        (self.ios - self.late.0, self.moved_bytes - self.late.1)
    }

    pub fn outcomes(&self) -> Outcomes {
        let Self { ios: finished, unfinished, last_seen, .. } = *self;
        Outcomes { finished, unfinished, errors: self.errors.total(), last_seen }
    }

    pub fn total_time_ns(&self) -> u128 {
        self.time_ns.iter().sum()
    }
}
