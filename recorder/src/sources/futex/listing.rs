//! The host's threads at one moment. A lock holds its owner's ID as its own PID namespace numbers it.

use std::cmp::Reverse;

use anyhow::Result;
use libbpf_rs::Link;
use rustc_hash::{FxHashMap, FxHashSet};

use super::ListedThread;
use crate::bpf::{comm_of, from_bytes, iterate};

/// Every HotSpot JVM has a thread of this name.
const JVM_THREAD: &str = "VM Thread";

pub struct Threads {
    /// By PID, and TID in the process's own namespace.
    all: FxHashMap<(u32, u32), ListedThread>,
}

impl Threads {
    pub fn list(lister: &Link) -> Result<Self> {
        let listing = iterate(Some(lister))?;
        let threads =
            listing.chunks_exact(size_of::<ListedThread>()).map(from_bytes::<ListedThread>);
        Ok(Self { all: threads.map(|it| ((it.pid, it.own_tid), it)).collect() })
    }

    /// Those that the recording has seen in a futex call.
    pub fn followed(&self) -> impl Iterator<Item = &ListedThread> {
        self.all.values().filter(|it| it.is_followed != 0)
    }

    /// The TID that rows have.
    pub fn tid(&self, pid: u32, own_tid: u32) -> Option<u32> {
        Some(self.all.get(&(pid, own_tid))?.tid)
    }

    /// The JVMs that are followed, by PID, each with a thread that the recorder can find in /proc.
    pub fn jvms(&self) -> FxHashMap<u32, u32> {
        let is_jvm = |it: &&ListedThread| comm_of(it.comm) == JVM_THREAD;
        self.of_followed_processes().filter(is_jvm).map(|it| (it.pid, it.seen_tid)).collect()
    }

    /// The first thread of each process that is followed, those that have had the most CPU time first.
    pub fn leaders(&self) -> Vec<&ListedThread> {
        let mut cpu_ns = FxHashMap::<u32, u64>::default();
        self.all.values().for_each(|it| *cpu_ns.entry(it.pid).or_default() += it.cpu_ns);
        let mut leaders =
            Vec::from_iter(self.of_followed_processes().filter(|it| it.tid == it.pid));
        leaders.sort_by_key(|it| Reverse(cpu_ns[&it.pid]));
        leaders
    }

    fn of_followed_processes(&self) -> impl Iterator<Item = &ListedThread> {
        let pids = FxHashSet::from_iter(self.followed().map(|it| it.pid));
        self.all.values().filter(move |it| pids.contains(&it.pid))
    }
}
