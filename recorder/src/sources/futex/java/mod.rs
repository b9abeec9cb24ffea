//! Tells the programs about each thread of the JVMs that are followed, so that a wait for a Java lock
//! gets its owner.

mod hotspot;
mod jvm;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use jvm::Jvm;
use libbpf_rs::{Link, MapCore, MapFlags, MapHandle};
use rustc_hash::FxHashMap;

use super::JavaThread;
use super::listing::Threads;
use crate::bpf::{bytes_of, lookup};
use crate::host::proc::exists;

/// These bound the cost of a host that starts threads all the time.
const REST: Duration = Duration::from_millis(100);
const REST_PER_PASS: u32 = 20;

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
            let (mut jvms, mut last_pass) = (FxHashMap::default(), Duration::ZERO);
            for () in inbox {
                let start = Instant::now();
                let failed = Threads::list(&lister).map_or(true, |it| update(&mut jvms, &it, &map));
                has_failed.fetch_or(failed, Ordering::Relaxed);
                // One slow pass has only read a new JVM's symbols.
                let pass = start.elapsed();
                thread::sleep(REST.max(pass.min(last_pass) * REST_PER_PASS));
                last_pass = pass;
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
            let Some((tid, entry)) = threads.tid(pid, thread.tid).zip(jvm.describe(thread)) else {
                continue;
            };
            // A thread that attaches again has a new handle. Replacing an entry frees it under its reader.
            let known: Option<JavaThread> = lookup(map, tid).unwrap_or_default();
            if known.is_none_or(|it| it.handle != entry.handle) {
                // If the map is full, the thread's waits only lack their owners.
                let _ = map.update(bytes_of(&tid), bytes_of(&entry), MapFlags::ANY);
            }
        }
    }
    has_failed
}

/// The owner of the lock or monitor that each Java thread is blocked on now, by TID.
pub fn owners(threads: &Threads) -> FxHashMap<u32, u32> {
    let mut owners = FxHashMap::default();
    for (pid, seen_tid) in threads.jvms() {
        let found = Jvm::of_thread(seen_tid).map(|jvm| jvm.owners()).unwrap_or_default();
        let tids = |(waiter, owner)| threads.tid(pid, waiter).zip(threads.tid(pid, owner));
        owners.extend(found.into_iter().filter_map(tids));
    }
    owners
}
