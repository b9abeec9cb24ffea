//! What each futex is used for, and by whom.

use std::collections::BTreeSet;

use anyhow::Result;
use iotape_format::tables::{FutexOp, FutexResult};
use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::load::futex::Futex;
use crate::load::{Thread, ThreadRow, ThreadScan};

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    #[default]
    Lock,
    Pi,
    Idle,
    /// No wait was seen, so the futex's use is unknown.
    WakeOnly,
}

#[derive(Default)]
pub struct Seen {
    /// The futex's user with the lowest PID and TID, and the futex's address in that user.
    pub first: Option<(Thread, Option<u64>)>,
    pub pids: BTreeSet<u64>,
    pub shared: bool,
    is_pi: bool,
    has_waits: bool,
    like_lock: u64,
    unlike_lock: u64,
}

impl Seen {
    pub fn kind(&self) -> Kind {
        match self {
            Self { is_pi: true, .. } => Kind::Pi,
            Self { has_waits: false, .. } => Kind::WakeOnly,
            _ if self.like_lock > self.unlike_lock => Kind::Lock,
            _ => Kind::Idle,
        }
    }

    fn add(&mut self, ThreadRow { thread, detail: call, .. }: &ThreadRow<Futex>) {
        self.meet(Some((*thread, call.address)));
        self.pids.insert(thread.pid);
        self.shared |= call.shared;
        let Some(op) = call.op else { return };
        self.is_pi |= op.takes_pi_lock() || op == FutexOp::UnlockPi;
        self.has_waits |= op.is_wait();
        // A timeout looks the same on a lock as on a condition variable.
        if op.is_wait() && !matches!(call.result, Some(FutexResult::Timeout | FutexResult::Error)) {
            self.like_lock += u64::from(call.looks_like_lock());
            self.unlike_lock += u64::from(!call.looks_like_lock());
        }
    }

    fn meet(&mut self, user: Option<(Thread, Option<u64>)>) {
        self.first = self.first.into_iter().chain(user).min();
    }

    fn merge(&mut self, other: Self) {
        self.meet(other.first);
        self.pids.extend(other.pids);
        self.shared |= other.shared;
        self.is_pi |= other.is_pi;
        self.has_waits |= other.has_waits;
        self.like_lock += other.like_lock;
        self.unlike_lock += other.unlike_lock;
    }
}

/// What was seen of each futex, by lock ID. `None` has the calls whose futex could not be read.
pub fn summarize(calls: &ThreadScan<Futex>) -> Result<FxHashMap<Option<i64>, Seen>> {
    let all = calls.fold(FxHashMap::<_, Seen>::default, |locks, call| {
        locks.entry(call.detail.lock).or_default().add(call);
    })?;
    let mut merged = FxHashMap::<_, Seen>::default();
    for (lock, seen) in all.into_iter().flatten() {
        merged.entry(lock).or_default().merge(seen);
    }
    Ok(merged)
}
