//! Rows of the `futex` and `locks` tables.

use std::ops::Range;

use anyhow::Result;
use iotape_format::read::{Batch, Segment};
use iotape_format::tables::{FUTEX, FutexOp, FutexResult, LOCKS};
use rustc_hash::FxHashMap;

use super::{Name, Tape, ThreadRow, ThreadTable, scan, unsigned};

/// Robust mutexes, and musl's, hold their owner's thread ID beneath the bit for "has waiters".
const OWNED_WITH_WAITERS: Range<u64> = 1 << 31..(1 << 31) + (1 << 22);

/// A futex call. Its row has a duration only if the call is a wait that slept.
#[derive(Clone, Copy, Default)]
pub struct Futex {
    /// How many calls the row stands for. At least 1.
    pub weight: u64,
    /// `None` for an op that is newer than this release.
    pub op: Option<FutexOp>,
    pub result: Option<FutexResult>,
    pub address: Option<u64>,
    pub lock: Option<i64>,
    pub shared: bool,
    pub expected: Option<u64>,
    pub value_after: Option<u64>,
    pub asked: Option<u64>,
    pub woken: Option<u64>,
    pub requeued: Option<u64>,
    pub priority: Option<i64>,
    pub owner_priority: Option<i64>,
}

impl Futex {
    /// Whether this is a real wait for a contended lock, and not a wake or idle parking.
    pub fn is_contention(&self) -> bool {
        self.slept() && self.looks_like_lock()
    }

    /// Whether the call is a wait that slept: the futex had not changed already, and the call was
    /// not refused.
    pub fn slept(&self) -> bool {
        self.op.is_some_and(FutexOp::is_wait)
            && !matches!(self.result, Some(FutexResult::Again | FutexResult::Error))
    }

    /// The kernel knows only PI futexes to be locks. Other locks are recognised by the value that
    /// they wait on.
    pub fn looks_like_lock(&self) -> bool {
        match self.expected {
            _ if self.op.is_some_and(FutexOp::takes_pi_lock) => true,
            // Held, with waiters. A condition variable's counter passes these values too, but it has
            // risen when the wait ends, unless that timed out.
            Some(held @ (2 | 3)) => {
                self.result != Some(FutexResult::Timeout)
                    && self.value_after.is_none_or(|after| after <= held)
            }
            Some(value) => OWNED_WITH_WAITERS.contains(&value),
            None => false,
        }
    }

    /// Whether the call waited for a PI lock that a thread of lower priority held.
    pub fn is_inversion(&self) -> bool {
        self.slept()
            && self.priority.zip(self.owner_priority).is_some_and(|(own, owner)| own < owner)
    }
}

/// Maps the values of `expected` that [`Futex::looks_like_lock`] treats alike to one value.
pub fn class_of_expected(value: i64) -> i64 {
    match value {
        2 | 3 => value,
        _ if OWNED_WITH_WAITERS.contains(&(value as u64)) => OWNED_WITH_WAITERS.start as i64,
        _ => 0,
    }
}

/// Like [`class_of_expected`], for `value_after`, which is only compared with 2 and 3.
pub fn class_of_value_after(value: i64) -> i64 {
    if value <= 2 { 0 } else { value.min(4) }
}

impl ThreadTable for Futex {
    const TABLE: &str = FUTEX.name;
    const DURATION: Option<&str> = Some("wait_ns");
    const COLUMNS: &[&str] = &[
        "weight",
        "op",
        "result",
        "address",
        "lock",
        "shared",
        "expected",
        "value_after",
        "asked",
        "woken",
        "requeued",
        "priority",
        "owner_priority",
    ];

    fn decode(batch: &Batch, rows: &mut [ThreadRow<Self>]) {
        batch.integers("weight", rows, |row, n| row.detail.weight = n.unwrap_or(1).max(1) as u64);
        batch.texts("op", rows, FutexOp::parse, |row, op| row.detail.op = op.flatten());
        batch.texts("result", rows, FutexResult::parse, |row, it| row.detail.result = it.flatten());
        batch.integers("address", rows, |row, it| row.detail.address = it.map(i64::cast_unsigned));
        batch.integers("lock", rows, |row, lock| row.detail.lock = lock);
        batch.booleans("shared", rows, |row, shared| row.detail.shared = shared == Some(true));
        batch.integers("expected", rows, |row, value| row.detail.expected = unsigned(value));
        batch.integers("value_after", rows, |row, value| row.detail.value_after = unsigned(value));
        batch.integers("asked", rows, |row, count| row.detail.asked = unsigned(count));
        batch.integers("woken", rows, |row, count| row.detail.woken = unsigned(count));
        batch.integers("requeued", rows, |row, count| row.detail.requeued = unsigned(count));
        batch.integers("priority", rows, |row, it| row.detail.priority = it);
        batch.integers("owner_priority", rows, |row, it| row.detail.owner_priority = it);
        for row in rows.iter_mut().filter(|row| !row.detail.slept()) {
            row.duration_ns = None;
        }
    }
}

/// Where a lock lies: its file, symbol and offset.
#[derive(Clone, Copy, Default)]
pub struct Place {
    pub file: Option<Name>,
    pub symbol: Option<Name>,
    pub offset: Option<u64>,
}

/// The place of each lock, by its ID.
pub fn places(tape: &Tape) -> Result<FxHashMap<i64, Place>> {
    let groups = Vec::from_iter(tape.segments(LOCKS.name).iter().flat_map(Segment::row_groups));
    let all = scan::in_parallel(&groups, FxHashMap::default, |places, group| {
        group.read(&["lock", "file", "symbol", "offset"], |batch| {
            let rows = &mut vec![(None, Place::default()); batch.rows()];
            batch.integers("lock", rows, |row, lock| row.0 = lock);
            batch.texts("file", rows, Name::new, |row, file| row.1.file = file);
            batch.texts("symbol", rows, Name::new, |row, symbol| row.1.symbol = symbol);
            batch.integers("offset", rows, |row, offset| row.1.offset = unsigned(offset));
            places.extend(rows.iter().filter_map(|(lock, place)| Some(((*lock)?, *place))));
        })
    })?;
    Ok(all.into_iter().flatten().collect())
}
