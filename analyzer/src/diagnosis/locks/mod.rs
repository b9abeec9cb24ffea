//! Tells contention for a lock from idleness, and finds who held the lock.
//!
//! Waits are judged by their site, the stack at which they wait, since many locks park each waiter on
//! a futex of its own.
//!
//! A site is one user stack of one family of threads, such as `worker-*`. The thread whose wake
//! ends a wait is the holder. If that had only just left the same queue, the time goes to the
//! thread that released the queue. Any of four signs makes a site a lock.
//!
//! The futex's value: most waits asked for a PI lock, or expected "held, with waiters". That is 2
//! or 3 which had not risen by the return, bit 31 over a thread ID, or 0x7fffffff. This finds the
//! mutexes and read-write locks of glibc, musl and Rust. Those of Go have an op of their own.
//!
//! Passing on: a thread that leaves others waiting nearly always wakes the same futex. This finds
//! semaphores. Python's queues do so too, and are left to the next sign.
//!
//! Taking turns: it nearly always wakes the next in line, and the waits are down to threads that
//! wait there too. This finds locks that are built on condition variables or parking, such as
//! connection pools and `ReentrantLock`.
//!
//! The stack passes through the slow path of a known lock, which `code` lists, or a JVM gave the
//! lock's owner. Nothing else shows threads that park behind a holder which never waits, since they
//! behave as a pool behind its producer does.

mod blame;
mod blockers;
mod code;
mod sites;
mod sweep;

use std::sync::Arc;

use anyhow::Result;
pub use blame::SiteWaits;
pub use blockers::Blocker;
pub use code::{caller_of_go_lock, caller_of_lock, is_inside_lock, lock_between_processes};
use rustc_hash::FxHashSet;
pub use sites::{Origin, Site, SiteId, Sites};

use crate::frequencies::Frequencies;
use crate::query::Scan;
use crate::tables::futex::Futex;
use crate::tables::stacks::Frame;
use crate::tables::{FUTEX, ThreadRow};
use crate::tape::{Name, Tape};

/// Fewer turns than this say too little about how threads behave.
const MIN_TURNS: u64 = 8;

/// Goroutines idle unseen, and a server has one for each connection.
const GO_BUSY_SHARE: f64 = 0.1;

pub struct Locks {
    pub sites: Sites,
    /// By site.
    pub waits: Vec<SiteWaits>,
    /// The waits that were open at the stop, whatever the filters.
    pub unfinished: Vec<ThreadRow<Futex>>,
    is_contended: Vec<bool>,
}

impl Locks {
    /// Every call of the recording is evidence, and those of `chosen` count as lost time.
    pub fn find(chosen: &Scan) -> Result<Self> {
        let everything = Scan::everything(chosen.table, chosen.tape)?;
        let sites = Sites::read(&everything)?;
        let (waits, unfinished) = sweep::run(&sites, everything, chosen)?;
        let is_lock = Vec::from_iter(sites.all.iter().zip(&waits).map(|(a, b)| is_lock(a, b)));
        // A pool whose threads take turns to wait for work is idle, even if a mutex orders them.
        let is_contended = Vec::from_iter(waits.iter().zip(&is_lock).map(|(waits, own)| {
            let idle_ns =
                waits.blames.total_of(|it| it.polled || it.behind.is_some_and(|it| !is_lock[it]));
            *own && idle_ns <= waits.blames.total() / 2 && !waits.holders_poll()
        }));
        Ok(Self { sites, waits, unfinished, is_contended })
    }

    /// Of all the recording's calls.
    pub fn of_tape(tape: &Tape) -> Result<Arc<Self>> {
        tape.memo.get_or_find(|| Self::find(&Scan::everything(&FUTEX, tape)?))
    }

    pub fn is_contended(&self, site: SiteId) -> bool {
        self.is_contended[site]
    }

    /// Whether most of the time at a stack that another source took was for a lock, if any call had that stack.
    pub fn is_contended_at(&self, comm: Name, frames: &[Frame]) -> Option<bool> {
        let mut ns = Frequencies::default();
        for site in self.sites.with_frames(comm, frames) {
            ns.add(self.is_contended(site), self.waits[site].blames.total().max(1));
        }
        ns.most()
    }

    /// The share of `recorded_ns` in which the pool whose threads wait at `site` was in no idle wait.
    pub fn busy_share(&self, site: SiteId, recorded_ns: u64) -> f64 {
        if self.waits[site].is_go {
            return GO_BUSY_SHARE;
        }
        let shares_threads =
            |it: &SiteId| !self.waits[*it].threads.is_disjoint(&self.waits[site].threads);
        let own = (0..self.waits.len()).filter(shares_threads);
        let threads = FxHashSet::from_iter(own.clone().flat_map(|it| &self.waits[it].threads));
        let idle = own.filter(|it| !self.is_contended(*it));
        let idle_ns: f64 = idle.map(|it| self.waits[it].blames.total() as f64).sum();
        (1.0 - idle_ns / (threads.len() as f64 * recorded_ns as f64)).max(0.0)
    }

    /// Whether Java's threads queue there as for a lock, or as a pool does for a large batch of work.
    pub fn is_lock_or_pool(&self, site: SiteId) -> bool {
        let waits = &self.waits[site];
        self.sites.all[site].is_nameless_park
            && !self.is_contended(site)
            && is_rule(waits.passed_on, waits)
    }

    /// Whether a wait that was made there was for a lock.
    pub fn is_contention(&self, origin: Origin) -> bool {
        self.sites.of(origin).is_some_and(|site| self.is_contended(site))
    }
}

fn is_lock(site: &Site, waits: &SiteWaits) -> bool {
    if site.has_lock_word {
        // musl's condition variables wait on a mutex's value, but no waiter ever wakes that futex.
        return waits.turns == 0 || waits.released > 0 || waits.unlike_mutex > 0;
    }
    let is_semaphore = is_rule(waits.passed_on_same_futex, waits) && !site.is_python;
    let passes_on = match site.is_park {
        // Where two threads signal a Java condition at once, one of them makes both wakes. The threads of a
        // Java pool wake each other too, but at once, and a semaphore's do that in every other wake.
        true => is_share(8, waits.passed_on, waits) && waits.turns_after_holds * 3 >= waits.turns,
        false => is_rule(waits.passed_on, waits),
    };
    // A pool's threads can wake each other in order too, but the time that they wait is down to their producer.
    let takes_turns = passes_on
        && waits.turns_behind_peers * 4 >= waits.turns * 3
        && waits.blames.total_of(|it| it.is_peer) >= waits.blames.total() / 2;
    site.is_inside_lock || (!site.is_go_scheduler && (is_semaphore || takes_turns))
}

/// Whether `turns` are nearly all of those that left others waiting.
fn is_rule(turns: u64, waits: &SiteWaits) -> bool {
    is_share(9, turns, waits)
}

fn is_share(tenths: u64, turns: u64, waits: &SiteWaits) -> bool {
    waits.queued >= MIN_TURNS && turns * 10 >= waits.queued * tenths
}
