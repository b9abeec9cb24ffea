//! Finds who holds the locks that threads are still waiting for, which shows a deadlock's cycle.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::mpsc::channel;
use std::thread;
use std::time::Duration;

use anyhow::Result;
use iotape_format::tables::OWNED_WITH_WAITERS;
use rustc_hash::FxHashMap;

use super::{Call, ListedThread};

/// Reading a process's memory can hang on its disk.
const PATIENCE: Duration = Duration::from_secs(1);

/// The TID of each lock's owner, by the TID of its waiter. Only owners in the waiter's process are found.
pub fn find(
    waits: &[Call],
    threads: impl Iterator<Item = ListedThread>,
) -> Result<FxHashMap<u32, u32>> {
    let addresses = FxHashMap::from_iter(waits.iter().map(|call| (call.thread.tid, call.address)));
    let (threads, (sender, found)) = (Vec::from_iter(threads), channel());
    thread::Builder::new().name("iotape-owners".into()).spawn(move || {
        let tids = FxHashMap::from_iter(threads.iter().map(|it| ((it.pid, it.own_tid), it.tid)));
        let owner = |waiter: &ListedThread| {
            let words = words_at(waiter.seen_tid, *addresses.get(&waiter.tid)?)?;
            Some((waiter.tid, *tids.get(&(waiter.pid, owner_in(words)?))?))
        };
        let _ = sender.send(threads.iter().filter_map(owner).collect());
    })?;
    Ok(found.recv_timeout(PATIENCE).unwrap_or_default())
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
