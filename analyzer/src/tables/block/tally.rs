//! What is counted for any set of rows, besides its percentiles.

use crate::merge::Merge;
use crate::tape::RowState;
use crate::tables::block::Io;
use crate::tables::block::Part;

use iotape_format::Op;

use crate::frequencies::Frequencies;

#[derive(Default)]
pub struct Tally {
    /// Finished requests. Unfinished ones count towards nothing but the last three fields.
    pub ios: u64,
    pub moved_bytes: u64,
    pub read_bytes: u64,
    pub written_bytes: u64,
    /// The size of discards and zeroes.
    pub cleared_bytes: u64,
    /// The part of `ios` and `moved_bytes` that finished inside the time window, for rates.
    pub window_ios: u64,
    pub window_bytes: u64,
    pub errors: Frequencies<i64>,
    /// Requests with every part observed, and their queue, device and flush time.
    pub timed_ios: u64,
    pub time_ns: [u128; 3],
    pub max_ns: Option<u64>,
    pub unfinished: u64,
    pub oldest_unfinished_ns: Option<u64>,
    /// The unfinished requests come from `inflight`, so their fate is unknown.
    pub last_seen: bool,
}

impl Tally {
    /// Counts the request and how it ended, without its bytes and times.
    #[inline(always)]
    pub fn count(&mut self, io: &Io) {
        if io.is_unfinished() {
            self.unfinished += 1;
            self.oldest_unfinished_ns = self.oldest_unfinished_ns.max(Some(io.elapsed_ns()));
            self.last_seen |= io.progress == RowState::LastSeen;
            return;
        }
        self.ios += 1;
        if io.error != 0 {
            self.errors.count([io.error]);
        }
    }

    /// Like [`Self::count`], plus the request's bytes and times.
    #[inline(always)]
    pub fn add(&mut self, io: &Io) {
        self.count(io);
        if io.is_unfinished() {
            return;
        }
        // A request that failed may have moved nothing.
        let moved = io.moved_bytes().filter(|_| io.error == 0).unwrap_or(0);
        self.moved_bytes = self.moved_bytes.saturating_add(moved);
        // Branch-free, since reads and writes come in no predictable order.
        let moved_by = |op| moved * u64::from(io.known_op == Some(op));
        self.read_bytes = self.read_bytes.saturating_add(moved_by(Op::Read));
        self.written_bytes = self.written_bytes.saturating_add(moved_by(Op::Write));
        if !io.outlasts_window {
            self.window_ios += 1;
            self.window_bytes = self.window_bytes.saturating_add(moved);
        }
        if io.error == 0 && matches!(io.known_op, Some(Op::Discard | Op::Zeroes)) {
            self.cleared_bytes = self.cleared_bytes.saturating_add(io.bytes.unwrap_or(0));
        }
        if let Some(total) = io.measured(Part::Total) {
            self.timed_ios += 1;
            self.max_ns = Some(total.max(self.max_ns.unwrap_or(0)));
            self.time_ns[0] += u128::from(io.queue_ns.unwrap_or(0));
            self.time_ns[1] += u128::from(io.device_ns.unwrap_or(0));
            self.time_ns[2] += u128::from(io.flush_ns.unwrap_or(0));
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.ios += other.ios;
        self.moved_bytes = self.moved_bytes.saturating_add(other.moved_bytes);
        self.cleared_bytes = self.cleared_bytes.saturating_add(other.cleared_bytes);
        self.read_bytes = self.read_bytes.saturating_add(other.read_bytes);
        self.written_bytes = self.written_bytes.saturating_add(other.written_bytes);
        self.window_ios += other.window_ios;
        self.window_bytes = self.window_bytes.saturating_add(other.window_bytes);
        self.errors.merge(&other.errors);
        self.timed_ios += other.timed_ios;
        self.time_ns.iter_mut().zip(other.time_ns).for_each(|(sum, ns)| *sum += ns);
        self.max_ns = self.max_ns.max(other.max_ns);
        self.unfinished += other.unfinished;
        self.oldest_unfinished_ns = self.oldest_unfinished_ns.max(other.oldest_unfinished_ns);
        self.last_seen |= other.last_seen;
    }

    pub fn total_time_ns(&self) -> u128 {
        self.time_ns.iter().sum()
    }
}
