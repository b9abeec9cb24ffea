//! What each futex is used for, and by whom.

use std::collections::BTreeSet;

use anyhow::Result;
use iotape_format::tables::FutexOp;
use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::diagnosis::locks::{Locks, Origin, SiteId};
use crate::frequencies::Frequencies;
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
    /// Where it was waited on as a lock, by time.
    contended_at: Frequencies<SiteId>,
    has_waits: bool,
}
merge_fields!(Seen: first, pids, shared, is_pi, contended_at, has_waits);

impl Seen {
    /// A thread may park on one futex both for locks and for work, so a wait goes by its own site.
    pub fn kind(&self, is_idle_wait: bool) -> Use {
        match self {
            Self { is_pi: true, .. } => Use::Pi,
            Self { has_waits: false, .. } => Use::WakeOnly,
            _ if is_idle_wait || self.site().is_none() => Use::Idle,
            _ => Use::Lock,
        }
    }

    /// Where it was waited for longest, as a lock.
    pub fn site(&self) -> Option<SiteId> {
        self.contended_at.most()
    }

    fn add(
        &mut self,
        row @ ThreadRow { thread, detail: call, .. }: &ThreadRow<Futex>,
        locks: &Locks,
    ) {
        self.first.add((*thread, call.address.map(i64::cast_unsigned)));
        self.pids.insert(thread.pid);
        self.shared |= call.shared;
        self.is_pi |= call.op.is_some_and(|op| op.takes_pi_lock() || op == FutexOp::UnlockPi);
        self.has_waits |= call.is_wait();
        let site = locks.sites.of(Origin::from_row(row));
        if let Some(site) = site.filter(|site| call.is_wait() && locks.is_contended(*site)) {
            self.contended_at.add(site, row.duration_ns.unwrap_or(0));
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
pub fn summarize(calls: &Scan, locks: &Locks) -> Result<FxHashMap<Option<i64>, Seen>> {
    let add = |all: &mut FxHashMap<_, Seen>, call: &ThreadRow<Futex>| {
        all.entry(call.detail.lock).or_default().add(call, locks);
    };
    calls.fold_rows(add).finish()
}
