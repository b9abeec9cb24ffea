//! Splits a call's duration into parts, so that each moment belongs to exactly one.

use std::ops::Range;

use crate::tables::ThreadRow;
use crate::tables::funcs::Call;

/// What another table says of a thread during a span of time.
#[derive(Clone, Copy)]
pub enum Evidence {
    Runnable,
    InFutex,
    /// A block request that the thread submitted was in flight.
    Requesting,
    Asleep,
    /// An uninterruptible sleep may be a wait for I/O. `InIowait` is one that the kernel counts as
    /// such.
    Uninterruptible,
    InIowait,
}

const KINDS: usize = Evidence::InIowait as usize + 1;

pub type Spans = Vec<(Evidence, Range<i64>)>;

/// What each source saw during one call. `None` if the source did not cover the whole call.
pub struct Waits {
    pub offcpu: Option<Spans>,
    pub sched: Option<Spans>,
    pub futex: Option<Spans>,
    pub block: Option<Spans>,
}

/// The parts of a call, which add up to its duration. A part that was not observed is `None`.
pub struct Split {
    pub on_cpu_ns: Option<u64>,
    pub run_queue_ns: Option<u64>,
    pub block_ns: Option<u64>,
    pub futex_ns: Option<u64>,
    /// Asleep, for no reason that a recorded source gives.
    pub other_wait_ns: Option<u64>,
    /// The time that the recorded sources cannot attribute.
    pub unsplit_ns: u64,
}

impl Split {
    pub fn new(call: &ThreadRow<Call>, waits: &Waits) -> Self {
        let Waits { offcpu, sched, futex, block } = waits;
        let zero = |is_observed: bool| is_observed.then_some(0);
        let mut split = Self {
            // Only sched sees a preempted thread.
            on_cpu_ns: zero(offcpu.is_some() && sched.is_some()),
            run_queue_ns: zero(sched.is_some()),
            block_ns: zero(block.is_some()),
            futex_ns: zero(futex.is_some()),
            other_wait_ns: zero(offcpu.is_some()),
            unsplit_ns: 0,
        };
        let (start, end) = (call.time_ns, call.end_ns());
        let spans = [offcpu, sched, futex, block].into_iter().flatten().flatten();
        let edges = spans.flat_map(|(kind, span)| [(span.start, *kind, 1), (span.end, *kind, -1)]);
        let mut edges = Vec::from_iter(edges);
        edges.sort_unstable_by_key(|(time, ..)| *time);

        let (mut open, mut reached) = ([0_i64; KINDS], start);
        for (time, kind, step) in edges.into_iter().chain([(end, Evidence::Asleep, 0)]) {
            let time = time.clamp(start, end);
            *split.part(|kind| open[kind as usize] > 0) += time.abs_diff(reached);
            open[kind as usize] += step;
            reached = time;
        }
        // Only a damaged row runs past the end of the clock.
        split.unsplit_ns += call.duration_ns.unwrap_or(0) - end.abs_diff(start);
        split
    }

    fn part(&mut self, is: impl Fn(Evidence) -> bool) -> &mut u64 {
        let sees_sleeps = self.other_wait_ns.is_some();
        let awaits_io = match sees_sleeps {
            true => {
                is(Evidence::InIowait)
                    || (is(Evidence::Uninterruptible) && is(Evidence::Requesting))
            }
            false => is(Evidence::Requesting),
        };
        let part = if is(Evidence::Runnable) {
            &mut self.run_queue_ns
        } else if sees_sleeps && !is(Evidence::Asleep) {
            &mut self.on_cpu_ns
        } else if is(Evidence::InFutex) {
            &mut self.futex_ns
        } else if awaits_io && self.block_ns.is_some() {
            &mut self.block_ns
        } else {
            &mut self.other_wait_ns
        };
        part.as_mut().unwrap_or(&mut self.unsplit_ns)
    }
}
