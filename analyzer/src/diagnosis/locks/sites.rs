//! Numbers the places at which threads make futex calls.

use std::collections::BTreeMap;

use anyhow::Result;
use iotape_format::tables::FutexResult;
use rustc_hash::FxHashMap;

use super::blockers::{Blocker, BusyBlockers};
use super::code;
use crate::query::Scan;
use crate::tables::ThreadRow;
use crate::tables::futex::Futex;
use crate::tables::stacks::{Frame, Stacks, Symbols};
use crate::tape::Name;

pub type SiteId = usize;

/// What a row says of where its call was made. Without a stack, its futex stands in.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Origin {
    comm: Option<Name>,
    stack: Option<i64>,
    lock: Option<i64>,
    blocker: Blocker,
}

impl Origin {
    pub fn new(comm: Name, stack: Option<i64>, lock: Option<i64>, blocker: Blocker) -> Self {
        Self { comm: stack.map(|_| comm), stack, lock: lock.filter(|_| stack.is_none()), blocker }
    }

    pub fn from_row(row: &ThreadRow<Futex>) -> Self {
        let blocker =
            Blocker { address: row.detail.blocker, has_owner: row.detail.owner_tid.is_some() };
        Self::new(row.thread.comm, row.stack, row.detail.lock, blocker)
    }
}

/// One user stack of one family of threads, in any number of processes. In Java, each blocker has its own.
pub struct Site {
    pub family: Option<Name>,
    pub frames: Vec<Frame>,
    /// Most waits here expected a value that a held lock has.
    pub has_lock_word: bool,
    pub is_inside_lock: bool,
    pub is_monitor: bool,
    pub(super) is_python: bool,
    pub(super) is_sleep: bool,
    pub(super) is_park: bool,
    pub is_nameless_park: bool,
    /// Java threads parked here on locks whose owners were known.
    pub is_java_lock: bool,
    pub(super) is_go_scheduler: bool,
}

/// The family of the threads, and their user frames or else their futex.
type SiteKey = (Option<Name>, Vec<Frame>, Option<i64>);

pub struct Sites {
    pub all: Vec<Site>,
    by_origin: FxHashMap<Origin, SiteId>,
    by_stack: FxHashMap<SiteKey, BTreeMap<Blocker, SiteId>>,
    blockers: BusyBlockers,
}

impl Sites {
    pub(super) fn read(calls: &Scan) -> Result<Self> {
        let vote = |all: &mut FxHashMap<Origin, (u64, u64)>, row: &ThreadRow<Futex>| {
            let (call, (like, unlike)) =
                (&row.detail, all.entry(Origin::from_row(row)).or_default());
            // A timeout looks the same on a lock as on a condition variable.
            if call.is_wait()
                && !matches!(call.result, Some(FutexResult::Timeout | FutexResult::Error))
            {
                *if call.looks_like_lock() { like } else { unlike } += 1;
            }
        };
        let votes = calls.fold_rows(vote).finish()?;
        let waits = votes.iter().map(|(origin, (like, unlike))| (origin.blocker, like + unlike));
        let (blockers, mut origins) = (BusyBlockers::from_waits(waits), BTreeMap::<_, i128>::new());
        for (origin, (like, unlike)) in votes {
            let origin = Origin { blocker: blockers.group(origin.blocker), ..origin };
            *origins.entry(origin).or_default() += i128::from(like) - i128::from(unlike);
        }
        let ids = origins.keys().filter_map(|origin| origin.stack);
        let stacks = Stacks::load(calls.tape, ids, &Symbols::default())?;

        let (all, by_origin, by_stack) = Default::default();
        let mut sites = Self { all, by_origin, by_stack, blockers };
        let (mut margins, mut by_blocker) = (Vec::new(), FxHashMap::default());
        for (origin, margin) in origins {
            let frames = user_frames(stacks.frames(origin.stack));
            let (family, is_park) = (origin.comm.map(Name::without_digits), code::is_park(&frames));
            let blocker = if is_park { origin.blocker } else { Blocker::default() };
            let is_java_lock = blocker.has_owner;
            // Nameless Java code has a new stack each time that it is compiled.
            let new = match blocker.address.is_some() && code::is_nameless_park(&frames) {
                true => *by_blocker.entry((family, blocker)).or_insert(sites.all.len()),
                false => sites.all.len(),
            };
            let alike = sites.by_stack.entry((family, frames.clone(), origin.lock)).or_default();
            let id = *alike.entry(blocker).or_insert(new);
            if id == sites.all.len() {
                margins.push(0);
                sites.all.push(Site {
                    family,
                    has_lock_word: false,
                    is_inside_lock: is_java_lock || code::is_inside_lock(&frames),
                    is_monitor: code::is_monitor(&frames),
                    is_python: code::is_python(&frames),
                    is_sleep: code::is_sleep(&frames),
                    is_nameless_park: code::is_nameless_park(&frames),
                    is_park,
                    is_java_lock,
                    is_go_scheduler: code::is_go_scheduler(&frames),
                    frames,
                });
            }
            margins[id] += margin;
            sites.all[id].has_lock_word = margins[id] > 0;
            sites.by_origin.insert(origin, id);
        }
        Ok(sites)
    }

    pub fn of(&self, origin: Origin) -> Option<SiteId> {
        let blocker = self.blockers.group(origin.blocker);
        self.by_origin.get(&Origin { blocker, ..origin }).copied()
    }

    pub(super) fn with_frames(&self, comm: Name, frames: &[Frame]) -> impl Iterator<Item = SiteId> {
        let key = (Some(comm.without_digits()), user_frames(frames), None);
        self.by_stack.get(&key).into_iter().flat_map(BTreeMap::values).copied()
    }

    /// The program's function that made the calls.
    pub fn function(&self, site: SiteId) -> Option<Name> {
        code::caller_of_lock(&self.all[site].frames)
    }
}

fn user_frames(frames: &[Frame]) -> Vec<Frame> {
    frames.iter().filter(|frame| !frame.kernel).copied().collect()
}
