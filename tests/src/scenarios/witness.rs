//! Notices when the machine itself stops, since the fault disk then truly pauses with it.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{SystemTime, UNIX_EPOCH};

use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::unistd::Pid;

use crate::{MS, millis};

const HICCUP_NS: u64 = 5 * MS;

pub fn now_ns() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).expect("the clock is set").as_nanos() as u64
}

pub fn cpus() -> Vec<usize> {
    let allowed = sched_getaffinity(Pid::from_raw(0)).expect("list the CPUs");
    (0..CpuSet::count()).filter(|cpu| allowed.is_set(*cpu) == Ok(true)).collect()
}

/// The times at which a short sleep on this CPU overran, until `done`.
pub fn hiccups(cpu: usize, done: &AtomicBool) -> Vec<Range<u64>> {
    let mut only = CpuSet::new();
    only.set(cpu).and_then(|()| sched_setaffinity(Pid::from_raw(0), &only)).expect("pin a thread");
    let (mut hiccups, mut before) = (Vec::new(), now_ns());
    while !done.load(Ordering::Relaxed) {
        thread::sleep(millis(1));
        let after = now_ns();
        hiccups.extend((after.saturating_sub(before) >= HICCUP_NS).then_some(before..after));
        before = after;
    }
    hiccups
}

/// A stop of the whole machine shows on every CPU, and counts once.
pub fn union(mut hiccups: Vec<Range<u64>>) -> Vec<Range<u64>> {
    hiccups.sort_by_key(|span| span.start);
    let mut reached = 0;
    for span in &mut hiccups {
        span.start = span.start.max(reached);
        reached = reached.max(span.end);
    }
    hiccups.retain(|span| !span.is_empty());
    hiccups
}
