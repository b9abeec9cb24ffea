//! What is counted for each group, scaled by each row's weight.

use std::ops::Index;

use iotape_format::tables::FutexResult;

use crate::merge::{Max, Merge, merge_fields};
use crate::query::Tally;
use crate::tables::ThreadRow;
use crate::tables::futex::Futex;
use crate::tape::RowState;

/// A wake of this many threads or more is a herd.
pub const HERD: u64 = 4;

#[derive(Clone, Copy)]
pub enum Sum {
    Waits,
    WaitNs,
    Timeouts,
    Interrupted,
    Again,
    Errors,
    Unfinished,
    UnfinishedNs,
    Partial,
    Inversions,
    Wakes,
    /// Wakes for which the kernel reported how many threads were woken or requeued.
    WakesWithOutcome,
    EmptyWakes,
    Asked,
    Woken,
    Broadcasts,
    WokenByBroadcasts,
    Requeued,
    Herds,
}

#[derive(Default)]
pub struct Counts {
    sums: [u64; Sum::Herds as usize + 1],
    pub most_woken: Max<u64>,
    /// The widest gap from a waiter's priority to the owner's, then the waiter's and the owner's.
    pub priorities: Max<(i64, i64, i64)>,
}
merge_fields!(Counts: sums, most_woken, priorities);

impl Index<Sum> for Counts {
    type Output = u64;

    fn index(&self, sum: Sum) -> &u64 {
        &self.sums[sum as usize]
    }
}

impl Counts {
    /// A sum that is unknown if there were wakes, and `is_seen` of none.
    pub fn if_seen(&self, is_seen: bool, sum: Sum) -> Option<u64> {
        (is_seen || self[Sum::Wakes] == 0).then_some(self[sum])
    }

    pub fn empty_wakes(&self) -> Option<u64> {
        self.if_seen(self[Sum::WakesWithOutcome] > 0, Sum::EmptyWakes)
    }

    fn count(&mut self, sum: Sum, amount: impl Into<u64>, call: &Futex) {
        self.sums[sum as usize].merge(call.weight().saturating_mul(amount.into()));
    }

    fn add_wait(&mut self, row: &ThreadRow<Futex>) {
        let (call, measured_ns) = (&row.detail, row.measured_ns());
        if let Some(ns) = measured_ns {
            self.count(Sum::Waits, true, call);
            self.count(Sum::WaitNs, ns, call);
            self.count(Sum::Timeouts, call.result == Some(FutexResult::Timeout), call);
            self.count(Sum::Interrupted, call.result == Some(FutexResult::Interrupted), call);
        }
        if row.state == RowState::Unfinished {
            self.count(Sum::Unfinished, true, call);
            self.count(Sum::UnfinishedNs, row.duration_ns.unwrap_or(0), call);
        }
        self.count(Sum::Partial, row.state == RowState::Partial, call);
        self.count(Sum::Inversions, call.is_inversion(), call);
        let pair = call.priority.zip(call.owner_priority);
        let with_gap = pair.map(|(waiter, owner)| (owner.saturating_sub(waiter), waiter, owner));
        self.priorities.add(with_gap);
    }

    fn add_wake(&mut self, call: &Futex) {
        self.count(Sum::Wakes, true, call);
        if call.woken.or(call.requeued).is_none() {
            return;
        }
        let (woken, requeued) = (call.woken.unwrap_or(0), call.requeued.unwrap_or(0));
        self.count(Sum::WakesWithOutcome, true, call);
        self.count(Sum::EmptyWakes, woken == 0 && requeued == 0, call);
        self.count(Sum::Woken, woken, call);
        self.count(Sum::Requeued, requeued, call);
        self.count(Sum::Herds, woken >= HERD, call);
        self.most_woken.add(call.woken);
        match call.asked.filter(|_| call.woken.is_some()) {
            Some(_) if call.is_broadcast() => {
                self.count(Sum::Broadcasts, true, call);
                self.count(Sum::WokenByBroadcasts, woken, call);
            }
            asked => self.count(Sum::Asked, asked.unwrap_or(0), call),
        }
    }
}

impl Tally for Counts {
    type Row = ThreadRow<Futex>;

    fn add(&mut self, row: &ThreadRow<Futex>) {
        let call = &row.detail;
        match (call.result, call.op) {
            (Some(FutexResult::Again), _) => self.count(Sum::Again, true, call),
            (Some(FutexResult::Error), _) => self.count(Sum::Errors, true, call),
            (_, Some(op)) if op.is_wait() => self.add_wait(row),
            (_, Some(_)) => self.add_wake(call),
            (_, None) => {}
        }
    }
}
