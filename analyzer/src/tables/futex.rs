//! Rows of the `futex` and `locks` tables.

use std::collections::BTreeSet;

use anyhow::Result;
use iotape_format::tables::{FutexOp, FutexResult, LOCKS, OWNED_WITH_WAITERS, WRITE_LOCKED};
use rustc_hash::FxHashMap;

use super::threads::{COMM_FAMILY, THREADS, ThreadRow, ThreadTable, duration};
use crate::caveat::Caveat;
use crate::query::{Gate, Key, Length, Predicate, Rename, Table};
use crate::tape::{Name, Tape, collect, row, word_fields};

pub const LOCK: Key = Key::new("lock").local();

pub static FUTEX: Table = Table {
    name: iotape_format::tables::FUTEX.name,
    noun: "wait",
    title: "futex calls",
    length: Length::Sum(&["wait_ns"]),
    keys: &[Key::HOST, LOCK, Key::COMM, Key::PID, Key::TID, Key::CGROUP],
    measures: &[duration::<Futex>(&["state", "wait_ns", "op", "result"])],
    countable: Some(|_, tape, _, _, notes| {
        notes.extend(Some(sample(tape)).filter(|sample| *sample > 1).map(Caveat::Sampled));
        Ok(Predicate::new(["op", "result"], Futex::slept))
    }),
    gate: Some(Gate {
        keys: &[LOCK],
        // A wait is as long as the holder makes it, whoever waits.
        kinds: &[],
        comm: COMM_FAMILY,
        cause: "contention",
        depth: 1,
        is_default: true,
        none_is_good: true,
        series: Some(contended_locks),
        escapes: None,
    }),
    shows: Some("locks"),
    ..THREADS
};

row! {
    /// A futex call. Its row has a duration only if the call is a wait that slept.
    pub struct Futex {
        recorded_weight: u64 = "weight",
        op: Option<FutexOp>,
        result: Option<FutexResult>,
        address: Option<i64>,
        lock: Option<i64>,
        shared: bool,
        expected: Option<u64>,
        value_after: Option<u64>,
        asked: Option<u64>,
        woken: Option<u64>,
        requeued: Option<u64>,
        priority: Option<i64>,
        owner_tid: Option<u64>,
        owner_priority: Option<i64>,
        since_poll_ns: Option<u64>,
        blocker: Option<i64>,
        blocker_class: Option<Name>,
        goroutine: Option<i64>,
    }
}

word_fields!(FutexOp, FutexResult);

impl ThreadTable for Futex {
    const DURATION: Option<&str> = Some("wait_ns");

    fn has_duration(&self) -> bool {
        self.slept()
    }
}

impl ThreadRow<Futex> {
    /// Who made the call: a goroutine, or else the thread.
    pub fn caller(&self) -> u64 {
        self.detail.goroutine.map_or(self.thread.tid, i64::cast_unsigned)
    }
}

impl Futex {
    /// How many calls the row stands for.
    pub fn weight(&self) -> u64 {
        self.recorded_weight.max(1)
    }

    pub fn is_wait(&self) -> bool {
        self.op.is_some_and(FutexOp::is_wait)
    }

    /// Whether a goroutine waited, and left its thread free.
    pub fn is_go_wait(&self) -> bool {
        self.op == Some(FutexOp::Semacquire)
    }

    /// Whether a wake asked for every waiter.
    pub fn is_broadcast(&self) -> bool {
        self.asked >= Some(i32::MAX as u64)
    }

    /// Whether this is a real wait for a contended lock, and not a wake or idle parking.
    pub fn is_contention(&self) -> bool {
        self.slept() && self.looks_like_lock()
    }

    /// Whether the call is a wait that slept: the futex had not changed already, and the call was
    /// not refused.
    pub fn slept(&self) -> bool {
        self.is_wait() && !matches!(self.result, Some(FutexResult::Again | FutexResult::Error))
    }

    /// The kernel knows only PI futexes to be locks. Other locks are recognised by the value that
    /// they wait on.
    pub fn looks_like_lock(&self) -> bool {
        match self.expected {
            _ if self.op.is_some_and(FutexOp::takes_pi_lock) || self.is_go_wait() => true,
            // Held, with waiters. A condition variable's counter passes these values too, but it has
            // risen when the wait ends, unless that timed out.
            Some(held @ (2 | 3)) => {
                self.result != Some(FutexResult::Timeout)
                    && self.value_after.is_none_or(|after| after <= held)
            }
            Some(value) => OWNED_WITH_WAITERS.contains(&value) || value == WRITE_LOCKED,
            None => false,
        }
    }

    /// Whether the call waited for a PI lock that a thread of lower priority held.
    pub fn is_inversion(&self) -> bool {
        self.slept()
            && self.priority.zip(self.owner_priority).is_some_and(|(own, owner)| own < owner)
    }
}

/// One call in this many was recorded.
pub fn sample(tape: &Tape) -> u64 {
    tape.setting(FUTEX.name, "sample").and_then(|sample| sample.parse().ok()).unwrap_or(1)
}

row! {
    /// Where a lock lies.
    #[derive(PartialEq, Eq, PartialOrd, Ord)]
    pub struct Place {
        lock: Option<i64>,
        file: Option<Name>,
        symbol: Option<Name>,
        offset: Option<u64>,
    }
}

impl Place {
    /// The global that holds the lock, such as `pool+0x28`.
    pub fn label(&self) -> Option<String> {
        let offset = self.offset.filter(|it| *it > 0).map(|it| format!("+{it:#x}"));
        Some(format!("{}{}", self.symbol?, offset.unwrap_or_default()))
    }
}

/// The place of each lock, by its ID.
pub type Places = FxHashMap<i64, Place>;

pub fn places(tape: &Tape) -> Result<Places> {
    let all = collect(tape.segments(LOCKS.name), |all: &mut BTreeSet<Place>, place: &Place| {
        all.insert(*place);
    })?;
    Ok(all.into_iter().filter_map(|place| Some((place.lock?, place))).collect())
}

/// A lock is named by its global. The offset in that is left out: it moves when a struct gains a
/// field, and which lock of an array is hot is often chance.
fn contended_locks(tape: &Tape) -> Result<(Predicate, Rename)> {
    let places = places(tape)?;
    let contended =
        Predicate::new(["op", "result", "expected", "value_after"], Futex::is_contention);
    Ok((contended, Box::new(move |lock| places.get(&lock.number()?)?.symbol)))
}
