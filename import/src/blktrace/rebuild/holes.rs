//! Keeps one request's start from being paired with another's end where events are missing.

use super::request::Request;
use super::{Device, OVERTAKEN_NS, Rows};

/// A request seldom takes this many times as long as the slowest one seen from start to end.
const UNLIKELY_LATENCIES: i64 = 3;

/// A disk that leaves this many requests unanswered seldom goes on serving later ones.
const MANY_ABANDONED: usize = 8;

impl Device {
    /// While events are missing, a request that has waited unusually long may have ended unseen,
    /// and the next event at its sector may be another's. It is given up.
    #[inline]
    pub(super) fn allow_for_holes(&mut self, now_ns: i64, rows: &mut Rows) {
        if self.doubt_until_ns.is_some() {
            let overtaken_ns = self.unlikely_ns().map(|ns| self.served_ns.saturating_sub(ns));
            let old_ns = now_ns.saturating_sub(OVERTAKEN_NS);
            self.pending.give_up_before(overtaken_ns.map_or(old_ns, |ns| ns.max(old_ns)));
        } else if self.observed.unexplained_issues >= MANY_ABANDONED as u64
            && self.served_ns > self.next_search_ns
        {
            self.search_for_abandoned(rows);
        }
    }

    fn search_for_abandoned(&mut self, rows: &mut Rows) {
        self.next_search_ns = self.served_ns.saturating_add(OVERTAKEN_NS / 10);
        let before_ns = self.served_ns.saturating_sub(OVERTAKEN_NS);
        let abandoned = self.pending.iter().filter(|it| it.is_issued() && it.first_ns < before_ns);
        if abandoned.count() >= MANY_ABANDONED {
            self.doubt_until(i64::MAX);
            rows.tape.add_flaw(format!(
                "{} requests have no completion though later ones do: either they hung, or the \
                 events of some CPU or task are missing",
                self.observed.unexplained_issues
            ));
        }
    }

    /// Whether an unfinished request probably lost its completion. A late request without a start,
    /// or an old one without an end, may just be slow. Both on one disk more likely mean that
    /// events are missing, such as those of a whole CPU.
    pub(super) fn mirrors_a_loss(&self, left: &Request) -> bool {
        self.unlikely_ns().is_some_and(|unlikely_ns| {
            self.startless_ns > self.observed.start_ns.saturating_add(unlikely_ns)
                && left.first_ns < self.served_ns.saturating_sub(unlikely_ns)
        })
    }

    fn unlikely_ns(&self) -> Option<i64> {
        Some(self.longest_ns?.saturating_mul(UNLIKELY_LATENCIES).min(OVERTAKEN_NS))
    }
}
