//! Keeps one request's start from being paired with another's end where events are missing.

use std::ops::Range;

use iotape_format::Diagnostic;

use super::request::{Place, Request};
use super::{Device, OVERTAKEN_NS};
use crate::blktrace::event::{Action, Event};
use crate::tape::Tape;

/// A request seldom takes this many times as long as the slowest one seen from start to end.
const UNLIKELY_LATENCIES: i64 = 3;

/// A disk that leaves this many requests unanswered seldom goes on serving later ones.
const MANY_ABANDONED: usize = 8;

const MANY_SLOW_MOMENTS: usize = 8;
/// A stall's requests complete within about this time.
const MOMENT_NS: i64 = 100_000_000;

/// What only the end of a pass over a device's events shows, and the next pass acts on.
#[derive(Clone, Default)]
pub struct Hindsight {
    /// How many completions are missing where no gap was known. With any, all the time is a gap.
    pub abandoned: usize,
    /// The times within gaps in which long waits were real, earliest first.
    pub stalls: Vec<Range<i64>>,
}

impl Device {
    /// While events are missing, a request that has waited unusually long may have ended unseen,
    /// and the next event at its sector may be another's. It is given up.
    pub(super) fn allow_for_holes(&mut self, event: &Event) {
        let now_ns = event.time_ns;
        if self.is_in_stall(now_ns) {
            return;
        }
        let overtaken_ns = self.unlikely_ns().map(|ns| self.served_ns.saturating_sub(ns));
        let horizon_ns =
            |now_ns: i64| now_ns.saturating_sub(OVERTAKEN_NS).max(overtaken_ns.unwrap_or(i64::MIN));
        if event.action == Action::Complete {
            self.long_waits.note_answer(now_ns, horizon_ns);
        }
        self.pending.give_up_before(horizon_ns(now_ns));
    }

    pub(super) fn is_in_stall(&self, now_ns: i64) -> bool {
        let stalls = &self.hindsight.stalls;
        let next = stalls.get(stalls.partition_point(|stall| stall.end < now_ns));
        next.is_some_and(|stall| stall.start <= now_ns)
    }

    /// Notes a request that was seen from start to end.
    #[inline]
    pub(super) fn note_latency(&mut self, first_ns: i64, now_ns: i64) {
        let latency_ns = now_ns.saturating_sub(first_ns);
        if latency_ns <= OVERTAKEN_NS {
            self.longest_ns = self.longest_ns.max(Some(latency_ns));
        } else if now_ns.saturating_sub(self.slow_moment_ns) > MOMENT_NS {
            (self.slow_moments, self.slow_moment_ns) = (self.slow_moments + 1, now_ns);
        }
    }

    /// Notes a completion whose request was first seen at `first_ns`, and not at its start.
    pub(super) fn note_startless(&mut self, place: Place, first_ns: i64, end: &Event) {
        match self.pending.take_given_up(place, end.flags) {
            Some(start) => self.long_waits.add(start.first_ns..end.time_ns),
            None => self.startless_ns = self.startless_ns.max(first_ns),
        }
    }

    /// Whether a request lacks its start, and cannot have been in flight when the capture began.
    pub(super) fn has_lost_a_start(&self) -> bool {
        let unlikely_ns = self.unlikely_ns();
        unlikely_ns.is_some_and(|ns| self.startless_ns > self.observed.start_ns.saturating_add(ns))
    }

    /// Whether an unfinished request probably lost its completion. A late request without a start,
    /// or an old one without an end, may just be slow. Both on one disk more likely mean that
    /// events are missing, such as those of a whole CPU.
    pub(super) fn mirrors_a_loss(&self, left: &Request) -> bool {
        let is_overtaken = |ns| left.first_ns < self.served_ns.saturating_sub(ns);
        self.has_lost_a_start() && self.unlikely_ns().is_some_and(is_overtaken)
    }

    /// How many of the requests that are left at the end seem to have completed unseen, as on a CPU
    /// whose events are missing. A fault takes a few requests, or those of one moment. A hole goes on
    /// taking them while the disk serves others.
    pub(super) fn count_abandoned(&self, left: &[Request]) -> Option<usize> {
        // A stall or a false pair is slow at one moment. An overloaded disk is so all the time.
        if self.slow_moments >= MANY_SLOW_MOMENTS {
            return None;
        }
        let unlikely_ns = self.unlikely_ns().unwrap_or(OVERTAKEN_NS);
        let issued = left.iter().filter(|it| it.is_issued() || self.observed.is_bio_based);
        let mut times = Vec::from_iter(issued.map(Request::due_since_ns));
        times.retain(|ns| *ns < self.served_ns.saturating_sub(unlikely_ns));
        let spread_ns = times.iter().max()?.saturating_sub(*times.iter().min()?);
        (times.len() >= MANY_ABANDONED && spread_ns > unlikely_ns).then_some(times.len())
    }

    /// How many requests would pass for hung, if the capture has no sequence numbers. An editor or
    /// grep may then have taken their completions.
    pub(super) fn count_unproven_hangs(&self, end_ns: i64) -> Option<usize> {
        let old = self
            .pending
            .iter()
            .filter(|it| end_ns.saturating_sub(it.first_ns) > iotape_format::HUNG_NS as i64);
        Some(old.count())
            .filter(|old| *old > 0 && self.observed.completes && !self.observed.is_numbered)
    }

    /// Whether a request that is unfinished at `end_ns` has waited long enough to pass for hung.
    pub(super) fn seems_hung(&self, left: &Request, end_ns: i64) -> bool {
        end_ns.saturating_sub(left.first_ns) > self.unlikely_ns().unwrap_or(OVERTAKEN_NS)
    }

    /// Says what the device's events cannot tell.
    pub(super) fn warn_of_holes(&self, tape: &mut Tape) {
        let disk = tape.disk_name(self.place).to_owned();
        if let abandoned @ 1.. = self.hindsight.abandoned {
            tape.diagnose(Diagnostic::NeverCompleted, abandoned as u64);
            tape.add_flaw(format!(
                "{abandoned} requests on {disk} have no completion: either \
                 they hung, or the events of some CPU or task are missing. If none are, import \
                 with --all-cpus"
            ));
        }
        if let count @ 1.. = self.long_waits.count {
            let Range { start, end } = self.long_waits.longest;
            let [from, to] =
                [start, end].map(|ns| ns.abs_diff(self.observed.start_ns) as f64 / 1e9);
            tape.add_flaw(format!(
                "long waits on {disk} have no latency ({count} in all, the longest from \
                 +{from:.3}s to +{to:.3}s): each is either one slow request, or two with the events \
                 between them missing"
            ));
        }
    }

    fn unlikely_ns(&self) -> Option<i64> {
        Some(self.longest_ns?.saturating_mul(UNLIKELY_LATENCIES).min(OVERTAKEN_NS))
    }
}
