//! What Java's threads park on. Their stacks mostly end before the code that would tell.

use rustc_hash::FxHashMap;

use super::MIN_TURNS;

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Blocker {
    pub address: Option<i64>,
    pub has_owner: bool,
}

/// The objects that were waited on often enough to be judged alone.
pub(super) struct BusyBlockers {
    /// By address, whether most waits found an owner.
    is_lock: FxHashMap<i64, bool>,
}

impl BusyBlockers {
    pub fn from_waits(waits: impl Iterator<Item = (Blocker, u64)>) -> Self {
        let mut counts = FxHashMap::<_, (u64, u64)>::default();
        for (Blocker { address, has_owner }, count) in waits {
            let (all, with_owners) = counts.entry(address).or_default();
            *all += count;
            *with_owners += count * u64::from(has_owner);
        }
        let busy = counts.into_iter().filter(|(_, (all, _))| *all >= MIN_TURNS);
        let judged = busy.filter_map(|(address, (all, owned))| Some((address?, owned > all / 2)));
        Self { is_lock: judged.collect() }
    }

    /// The blocker that a wait is judged under. Objects that serve only a few times, such as futures, go together.
    pub fn group(&self, blocker: Blocker) -> Blocker {
        match blocker.address.and_then(|address| self.is_lock.get(&address)) {
            Some(is_lock) => Blocker { has_owner: blocker.has_owner || *is_lock, ..blocker },
            None => Blocker { address: None, ..blocker },
        }
    }
}
