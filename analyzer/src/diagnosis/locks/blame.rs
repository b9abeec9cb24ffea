//! What is known of the waits at one site: how their threads behaved, and whom they waited for.

use rustc_hash::FxHashSet;

use super::SiteId;
use crate::diagnosis::losses::{Losses, family};
use crate::diagnosis::stalls::Party;
use crate::frequencies::Frequencies;

/// The thread whose wake ended a wait, and where it made that.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Holder {
    pub party: Party,
    pub site: SiteId,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Blame {
    /// `None` if no wake that was recorded ended the wait.
    pub holder: Option<Holder>,
    /// The holder has waited at the same site.
    pub is_peer: bool,
    /// The holder was waiting for work meanwhile.
    pub polled: bool,
    /// The holder took the lock again without a wait, so the start of its hold was not seen.
    pub overtook: bool,
    /// The other site at which the holder was waiting for most of the time.
    pub behind: Option<SiteId>,
}

#[derive(Default)]
pub struct SiteWaits {
    /// The waits that a recorded wake ended.
    pub turns: u64,
    /// Those of them that were down to a thread that waits here too.
    pub turns_behind_peers: u64,
    /// The turns after which the thread made a wake on the same futex.
    pub released: u64,
    /// The turns at whose end others still waited here, unless the thread at once waited again.
    pub queued: u64,
    /// Those of them after which the thread woke the next in line, and those in which that was on its own futex.
    pub passed_on: u64,
    pub passed_on_same_futex: u64,
    /// The turns whose waker had had its own here for a while.
    pub turns_after_holds: u64,
    /// The turns that a plain mutex cannot have had.
    pub unlike_mutex: u64,
    pub threads: FxHashSet<u64>,
    /// Those are goroutines.
    pub is_go: bool,
    /// These two are weighted by time.
    pub blames: Frequencies<Blame>,
    pub futexes: Frequencies<Option<i64>>,
    /// Of the waits that pass the filters.
    pub losses: Losses,
}

impl SiteWaits {
    /// Whether the holders mostly waited for work. What one wrote before a hold that was not seen to
    /// start passes for a request, so such holds say nothing against a holder whose others were idle.
    pub fn holders_poll(&self) -> bool {
        let party = |blame: &Blame| blame.holder.map(|it| family(it.party));
        let polled = self.blames.ranked().into_iter().filter(|(blame, _)| blame.polled);
        let pollers = FxHashSet::from_iter(polled.map(|(blame, _)| party(&blame)));
        let is_known = |it: &Blame| it.polled || !it.overtook || !pollers.contains(&party(it));
        let polled_ns = self.blames.total_of(|it| it.polled);
        polled_ns > self.blames.total_of(is_known) / 2 && polled_ns > self.blames.total() / 10
    }

    /// The holder that cost the most time. A family of threads counts as one.
    pub fn holder(&self) -> Option<Holder> {
        let (mut by_site, mut all) = (Frequencies::default(), Frequencies::default());
        for (blame, ns) in self.blames.ranked() {
            by_site.add(blame.holder.map(|holder| holder.site), ns);
            all.add(blame.holder, ns);
        }
        let site = by_site.ranked().into_iter().find_map(|(site, _)| site)?;
        all.ranked().into_iter().filter_map(|(holder, _)| holder).find(|it| it.site == site)
    }
}
