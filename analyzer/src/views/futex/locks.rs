//! What each futex is used for, and by whom.

use std::collections::BTreeSet;

use anyhow::Result;
use iotape_format::tables::{FutexOp, FutexResult};
use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::merge::{Min, merge_fields};
use crate::query::Scan;
use crate::tables::futex::{Futex, Place};
use crate::tables::{Thread, ThreadRow};
use crate::tape::Name;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Use {
    Lock,
    Pi,
    Idle,
    /// No wait was seen, so the futex's use is unknown.
    WakeOnly,
}

impl Use {
    pub const ALL: [Self; 4] = [Self::Lock, Self::Pi, Self::Idle, Self::WakeOnly];
}

#[derive(Default)]
pub struct Seen {
    /// The futex's user with the lowest PID and TID, and the futex's address in that user.
    pub first: Min<(Thread, Option<u64>)>,
    pub pids: BTreeSet<u64>,
    pub shared: bool,
    is_pi: bool,
    has_waits: bool,
    like_lock: u64,
    unlike_lock: u64,
}
merge_fields!(Seen: first, pids, shared, is_pi, has_waits, like_lock, unlike_lock);

impl Seen {
    pub fn kind(&self) -> Use {
        match self {
            Self { is_pi: true, .. } => Use::Pi,
            Self { has_waits: false, .. } => Use::WakeOnly,
            _ if self.like_lock > self.unlike_lock => Use::Lock,
            _ => Use::Idle,
        }
    }

    fn add(&mut self, ThreadRow { thread, detail: call, .. }: &ThreadRow<Futex>) {
        self.first.add((*thread, call.address.map(i64::cast_unsigned)));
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

    /// The lock's symbol, or else its file or its address.
    pub fn name(&self, Place { file, symbol, offset, .. }: Place) -> String {
        let address = self.first.0.and_then(|(_, address)| address);
        let file_name = file.and_then(|path| path.as_str().rsplit('/').next());
        // Every anonymous shared mapping has this file.
        let file_name = file_name.filter(|_| file.is_some_and(|it| it.as_str() != "/dev/zero"));
        match (symbol.map(Name::as_str).or(file_name), offset, address) {
            (Some(name), None | Some(0), _) => name.into(),
            (Some(name), Some(offset), _) => format!("{name}+{offset:#x}"),
            (None, _, Some(address)) => format!("{address:#x}"),
            (None, _, None) => "unknown".into(),
        }
    }
}

/// What was seen of each futex, by lock ID. `None` has the calls whose futex could not be read.
pub fn summarize(calls: &Scan) -> Result<FxHashMap<Option<i64>, Seen>> {
    let add = |locks: &mut FxHashMap<_, Seen>, call: &ThreadRow<Futex>| {
        locks.entry(call.detail.lock).or_default().add(call);
    };
    calls.fold_rows(add).finish()
}
