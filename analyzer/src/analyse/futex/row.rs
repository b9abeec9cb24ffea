//! One lock's or thread's figures.

use serde::Serialize;

use super::counts::{Counts, Sum};
use super::locks::{Kind, Seen};
use crate::analyse::Distribution;
use crate::load::Name;
use crate::load::futex::Place;

#[derive(Default, Serialize)]
pub struct LockLabel {
    /// For a shared futex, the address in the first of its processes.
    pub address: Option<u64>,
    /// The lock's symbol, or else its file or its address.
    pub name: String,
    pub symbol: Option<Name>,
    pub file: Option<Name>,
    pub offset: Option<u64>,
    pub shared: bool,
    pub processes: usize,
}

#[derive(Default, Serialize)]
pub struct Row {
    pub kind: Kind,
    #[serde(flatten)]
    pub lock: Option<LockLabel>,
    pub pid: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tid: Option<u64>,
    pub comm: Name,
    /// The waits that slept and were seen from start to finish, however they ended.
    #[serde(flatten)]
    pub distribution: Distribution,
    pub total_ns: u64,
    /// The part of `total_ns` between being woken and running.
    pub run_queue_ns: Option<u64>,
    pub timeouts: u64,
    pub interrupted: u64,
    /// Calls that found the futex changed, and returned at once.
    pub again: u64,
    pub errors: u64,
    pub partial: u64,
    pub unfinished: u64,
    pub unfinished_ns: u64,
    pub wakes: u64,
    /// This and the next two are null if the kernel reported no wake's outcome, as for a PI lock.
    pub empty_wakes: Option<u64>,
    pub woken: Option<u64>,
    /// The threads asked for by wakes other than broadcasts, which ask for all.
    pub asked: Option<u64>,
    pub broadcasts: u64,
    pub woken_by_broadcasts: u64,
    pub requeued: u64,
    pub herds: u64,
    pub most_woken: Option<u64>,
    /// Null unless a waiter's priority and the owner's were both seen.
    pub inversions: Option<u64>,
    /// The priorities in the wait whose owner was least urgent relative to its waiter.
    pub waiter_priority: Option<i64>,
    pub owner_priority: Option<i64>,
}

impl LockLabel {
    pub(super) fn new(seen: &Seen, Place { file, symbol, offset }: Place) -> Self {
        let address = seen.first.and_then(|(_, address)| address);
        let file_name = file.and_then(|path| path.as_str().rsplit('/').next());
        // Every anonymous shared mapping has this file.
        let file_name = file_name.filter(|_| file.is_some_and(|it| it.as_str() != "/dev/zero"));
        let name = match (symbol.map(Name::as_str).or(file_name), offset, address) {
            (Some(name), None | Some(0), _) => name.into(),
            (Some(name), Some(offset), _) => format!("{name}+{offset:#x}"),
            (None, _, Some(address)) => format!("{address:#x}"),
            (None, _, None) => "unknown".into(),
        };
        let (shared, processes) = (seen.shared, seen.pids.len());
        Self { address, name, symbol, file, offset, shared, processes }
    }
}

impl Row {
    pub(super) fn new(kind: Kind, sampled: Distribution, counts: &Counts) -> Self {
        let known =
            |is_seen: bool, sum| (is_seen || counts[Sum::Wakes] == 0).then_some(counts[sum]);
        Self {
            kind,
            distribution: Distribution { count: counts[Sum::Waits], ..sampled },
            total_ns: counts[Sum::WaitNs],
            timeouts: counts[Sum::Timeouts],
            interrupted: counts[Sum::Interrupted],
            again: counts[Sum::Again],
            errors: counts[Sum::Errors],
            partial: counts[Sum::Partial],
            unfinished: counts[Sum::Unfinished],
            unfinished_ns: counts[Sum::UnfinishedNs],
            wakes: counts[Sum::Wakes],
            empty_wakes: known(counts[Sum::WakesWithOutcome] > 0, Sum::EmptyWakes),
            woken: known(counts.most_woken.is_some(), Sum::Woken),
            asked: known(counts.most_woken.is_some(), Sum::Asked),
            broadcasts: counts[Sum::Broadcasts],
            woken_by_broadcasts: counts[Sum::WokenByBroadcasts],
            requeued: counts[Sum::Requeued],
            herds: counts[Sum::Herds],
            most_woken: counts.most_woken,
            inversions: counts.priorities.map(|_| counts[Sum::Inversions]),
            waiter_priority: counts.priorities.map(|(_, waiter, _)| waiter),
            owner_priority: counts.priorities.map(|(_, _, owner)| owner),
            ..Self::default()
        }
    }
}
