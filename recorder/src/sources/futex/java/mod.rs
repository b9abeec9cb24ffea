//! Tells the programs about each thread of the JVMs that are followed, so that a wait for a Java lock
//! gets its owner.

mod hotspot;
mod jvm;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use jvm::Jvm;
use libbpf_rs::{Link, MapCore, MapFlags, MapHandle};
use rustc_hash::FxHashMap;

use super::listing::Threads;
use crate::bpf::bytes_of;
use crate::host::proc::exists;

/// Bounds the cost of a host that starts threads all the time.
const REST: Duration = Duration::from_millis(100);

const UNREAD: &str = "A JVM's locks could not be read, so a deadlock on them may look like idle \
    threads: check with jstack. Reading them needs root, and Java 17 or later without ZGC.";

pub struct JavaThreads {
    requests: SyncSender<()>,
    has_failed: Arc<AtomicBool>,
}

impl JavaThreads {
    /// The work has a thread of its own, since reading a process's memory can hang on its disk.
    pub fn start(lister: Arc<Link>, map: MapHandle) -> Result<Self> {
        let (requests, inbox) = sync_channel(1);
        let has_failed = Arc::<AtomicBool>::default();
        let java = Self { requests, has_failed: has_failed.clone() };
        thread::Builder::new().name("iotape-java".into()).spawn(move || {
            let mut jvms = FxHashMap::default();
            while let Some(Ok(threads)) = inbox.recv().ok().map(|()| Threads::list(&lister)) {
                has_failed.fetch_or(update(&mut jvms, &threads, &map), Ordering::Relaxed);
                thread::sleep(REST);
            }
        })?;
        Ok(java)
    }

    /// Call this when a thread has made its first futex call.
    pub fn look_for_new(&self) {
        // A request that is still waiting covers this one.
        let _ = self.requests.try_send(());
    }

    pub fn warning(&self) -> Option<String> {
        self.has_failed.load(Ordering::Relaxed).then(|| UNREAD.into())
    }
}

/// `jvms` are by PID. Gives whether a new one could not be read.
fn update(jvms: &mut FxHashMap<u32, Option<Jvm>>, threads: &Threads, map: &MapHandle) -> bool {
    let (running, mut has_failed) = (threads.jvms(), false);
    jvms.retain(|pid, _| running.contains_key(pid));
    for (pid, seen_tid) in running {
        let open = || {
            let jvm = Jvm::of_thread(seen_tid).filter(Jvm::shows_locks);
            has_failed |= jvm.is_none() && exists(seen_tid);
            jvm
        };
        let Some(jvm) = jvms.entry(pid).or_insert_with(open) else { continue };
        for thread in jvm.threads().unwrap_or_default() {
            if let Some((tid, entry)) = threads.tid(pid, thread.tid).zip(jvm.describe(thread)) {
                // If the map is full, the thread's waits only lack their owners.
                let _ = map.update(bytes_of(&tid), bytes_of(&entry), MapFlags::NO_EXIST);
            }
        }
    }
    has_failed
}

/// The owner of the lock or monitor that each Java thread is blocked on now, by TID.
pub fn owners(threads: &Threads) -> FxHashMap<u32, u32> {
    let mut owners = FxHashMap::default();
    for (pid, seen_tid) in threads.jvms() {
        let Some(jvm) = Jvm::of_thread(seen_tid) else { continue };
        let all = jvm.threads().unwrap_or_default();
        owners.extend(all.iter().filter_map(|waiter| {
            threads.tid(pid, waiter.tid).zip(threads.tid(pid, jvm.owner(*waiter, &all)?))
        }));
    }
    owners
}
