//! Tells the programs about each thread of the JVMs that are followed, so that a wait for a Java lock
//! gets its owner.

mod hotspot;
mod jvm;

use anyhow::Result;
use jvm::Jvm;
use libbpf_rs::{MapCore, MapFlags, MapHandle, Object};
use rustc_hash::FxHashMap;

use super::listing::Threads;
use super::{JavaThread, Obstacle};
use crate::bpf::{bytes_of, lookup, map_named};
use crate::host::proc::exists;

const UNREAD: &str = "A JVM's locks could not be read, so a deadlock on them may look like idle \
    threads: check with jstack. Reading them needs root, and Java 17 or later without ZGC.";

pub struct Jvms {
    map: MapHandle,
    by_pid: FxHashMap<u32, Option<Jvm>>,
}

impl Jvms {
    pub fn new(object: &Object) -> Result<Self> {
        Ok(Self { map: map_named(object, "java_threads")?, by_pid: FxHashMap::default() })
    }

    /// Gives a warning if a new JVM could not be read.
    pub fn update(&mut self, threads: &Threads) -> Option<&'static str> {
        let (running, mut has_failed) = (threads.jvms(), false);
        self.by_pid.retain(|pid, _| running.contains_key(pid));
        for (pid, seen_tid) in running {
            let open = || {
                let jvm = Jvm::of_thread(seen_tid).filter(Jvm::shows_locks);
                has_failed |= jvm.is_none() && exists(seen_tid);
                jvm
            };
            let Some(jvm) = self.by_pid.entry(pid).or_insert_with(open) else { continue };
            for thread in jvm.threads().unwrap_or_default() {
                let Some((tid, entry)) = threads.tid(pid, thread.tid).zip(jvm.describe(thread))
                else {
                    continue;
                };
                // A thread that attaches again has a new handle. Replacing an entry frees it under its reader.
                let known: Option<JavaThread> = lookup(&self.map, tid).unwrap_or_default();
                if known.is_none_or(|it| it.handle != entry.handle) {
                    // If the map is full, the thread's waits only lack their owners.
                    let _ = self.map.update(bytes_of(&tid), bytes_of(&entry), MapFlags::ANY);
                }
            }
        }
        has_failed.then_some(UNREAD)
    }
}

/// What each Java thread is blocked on now, by TID.
pub fn obstacles(threads: &Threads) -> FxHashMap<u32, Obstacle> {
    let mut all = FxHashMap::default();
    for (pid, seen_tid) in threads.jvms() {
        let found = Jvm::of_thread(seen_tid).map(|jvm| jvm.obstacles()).unwrap_or_default();
        all.extend(found.into_iter().filter_map(|(waiter, it)| {
            let owner = it.owner.and_then(|owner| threads.tid(pid, owner));
            Some((threads.tid(pid, waiter)?, Obstacle { owner, ..it }))
        }));
    }
    all
}
