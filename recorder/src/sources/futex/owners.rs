//! Finds who holds the locks that threads are still waiting for, which shows a deadlock's cycle.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::sync::mpsc::channel;
use std::time::Duration;
use std::{iter, thread};

use anyhow::Result;
use iotape_format::tables::OWNED_WITH_WAITERS;
use rustc_hash::FxHashMap;

use super::listing::Threads;
use super::{Call, ListedThread, Obstacle, java};

/// Reading a process's memory can hang on its disk.
const PATIENCE: Duration = Duration::from_secs(1);

/// By the TID of the waiter.
pub fn find(waits: &[Call], threads: Threads) -> Result<FxHashMap<u32, Obstacle>> {
    let waits = FxHashMap::from_iter(waits.iter().map(|call| (call.thread.tid, *call)));
    let (sender, found) = channel();
    thread::Builder::new().name("iotape-owners".into()).spawn(move || {
        let native = |waiter: &ListedThread| {
            let words = words_at(waiter.seen_tid, waits.get(&waiter.tid)?.address)?;
            let owner = Some(threads.tid(waiter.pid, owner_in(words)?)?);
            Some((waiter.tid, Obstacle { owner, ..Obstacle::default() }))
        };
        let _ = sender.send(Vec::from_iter(threads.followed().filter_map(native)));
        let in_jvms = java::obstacles(&threads);
        let java = |waiter: &ListedThread| {
            let (wait, now) = (waits.get(&waiter.tid)?, *in_jvms.get(&waiter.tid)?);
            // The JVM tells what the thread waits for now, which may be its next wait.
            let may_be_same = [0, now.blocker].contains(&wait.blocker) || wait.owner_tid != 0;
            let is_lock = now.owner.is_some() || now.class.is_some();
            (is_lock && may_be_same && is_in_wait(waiter.seen_tid, wait.address))
                .then_some((waiter.tid, now))
        };
        let _ = sender.send(threads.followed().filter_map(java).collect());
    })?;
    Ok(iter::from_fn(|| found.recv_timeout(PATIENCE).ok()).flatten().collect())
}

fn is_in_wait(tid: u32, address: u64) -> bool {
    let call = fs::read_to_string(format!("/proc/{tid}/syscall")).unwrap_or_default();
    call.split(' ').nth(1) == Some(&format!("{address:#x}"))
}

fn words_at(tid: u32, address: u64) -> Option<[u32; 5]> {
    let mut words = [[0; 4]; 5];
    File::open(format!("/proc/{tid}/mem")).ok()?.read_at(words.as_flattened_mut(), address).ok()?;
    Some(words.map(u32::from_ne_bytes))
}

/// The owner's thread ID, from the futex and the words after it, where they are laid out as one of
/// these locks is.
fn owner_in(words: [u32; 5]) -> Option<u32> {
    match words {
        // A PI or robust mutex, or one of musl's that has an owner.
        [word, ..] if OWNED_WITH_WAITERS.contains(&word.into()) => {
            Some(word & libc::FUTEX_TID_MASK)
        }
        // glibc's mutex: the futex, the depth of recursion, the owner, its users and its kind.
        [2, ..1000, owner @ (1..), (1..), ..1024] => Some(owner),
        // glibc's read-write lock, from the futex of its writers, or from that of its readers.
        [2 | 3, 0, 0, writer @ (1..), _] | [2 | 3, _, 0, 0, writer @ (1..)] => Some(writer),
        _ => None,
    }
}
