//! Turns a futex call's arguments and return value into a row.

use anyhow::Result;
use iotape_format::State;
use iotape_format::tables::{FutexCall, FutexOp, FutexResult};

use super::generated::types::command as Command;
use super::{Call, names};
use crate::bpf::bytes_of;
use crate::sources::threads::Segment;

/// Stands in for the return value of a call that was open at the stop.
pub const NOT_RETURNED: i32 = i32::MIN;

/// The kernel's ERESTART* errors, for a call that a signal interrupted. Programs never see them.
const RESTARTS: std::ops::RangeInclusive<i32> = 512..=516;

/// `started` is when recording started, on the kernel's clock.
pub fn of(call: &Call, started: u64, segment: &mut Segment<FutexCall>) -> Result<FutexCall> {
    let (thread, op) = (segment.thread(bytes_of(call))?, op(call.command));
    let (state, began) = match (call.returned, call.began) {
        (NOT_RETURNED, 0) => (State::Unfinished, started),
        (NOT_RETURNED, began) => (State::Unfinished, began),
        (_, 0) => (State::Partial, call.ended),
        (_, began) => (State::Done, began),
    };
    let result = (state != State::Unfinished).then(|| result(call.returned));
    let (is_known, has_owner) = (call.address != 0, call.owner_tid != 0);
    let (woken, requeued) = woken_and_requeued(op, call);
    Ok(FutexCall {
        time_ns: segment.time(began),
        pid: thread.pid,
        tid: thread.tid,
        comm: thread.comm,
        cgroup: thread.cgroup,
        wait_ns: (op.is_wait() && state != State::Partial)
            .then(|| call.ended.saturating_sub(began) as i64),
        state: segment.state(state),
        stack: segment.stack(call.stack),
        weight: 1,
        op: segment.word(op.as_str()),
        result: result.map(|result| segment.word(result.as_str())),
        error: (result == Some(FutexResult::Error)).then(|| -i64::from(call.returned)),
        address: is_known.then_some(call.address as i64),
        lock: is_known.then(|| names::id(call.lock)),
        shared: names::is_shared(call.lock),
        expected: (is_known && op.expects_value()).then_some(call.value.into()),
        value_after: (call.has_value2 != 0).then_some(call.value2.into()),
        asked: asked(op, call),
        woken,
        requeued,
        address2: has_second_futex(op).then_some(call.address2 as i64),
        priority: (call.has_priority != 0).then_some(call.priority.into()),
        owner_tid: has_owner.then_some(call.owner_tid.into()),
        owner_priority: (has_owner && call.has_priority != 0).then_some(call.owner_priority.into()),
        since_poll_ns: (!op.is_wait() && call.polled != 0)
            .then(|| began.saturating_sub(call.polled) as i64),
        blocker: (call.blocker != 0).then_some(call.blocker as i64),
        blocker_class: None,
        goroutine: (call.goroutine != 0).then_some(call.goroutine as i64),
    })
}

fn op(command: Command) -> FutexOp {
    match command {
        Command::WAIT => FutexOp::Wait,
        Command::WAKE => FutexOp::Wake,
        Command::REQUEUE => FutexOp::Requeue,
        Command::CMP_REQUEUE => FutexOp::CmpRequeue,
        Command::WAKE_OP => FutexOp::WakeOp,
        Command::LOCK_PI => FutexOp::LockPi,
        Command::UNLOCK_PI => FutexOp::UnlockPi,
        Command::TRYLOCK_PI => FutexOp::TrylockPi,
        Command::WAIT_BITSET => FutexOp::WaitBitset,
        Command::WAKE_BITSET => FutexOp::WakeBitset,
        Command::WAIT_REQUEUE_PI => FutexOp::WaitRequeuePi,
        Command::CMP_REQUEUE_PI => FutexOp::CmpRequeuePi,
        Command::LOCK_PI2 => FutexOp::LockPi2,
        Command::FUTEX_WAITV => FutexOp::FutexWaitv,
        Command::FUTEX_WAKE => FutexOp::FutexWake,
        Command::FUTEX_WAIT => FutexOp::FutexWait,
        Command::FUTEX_REQUEUE => FutexOp::FutexRequeue,
        Command::SEMACQUIRE => FutexOp::Semacquire,
        Command::SEMRELEASE => FutexOp::Semrelease,
        _ => unreachable!("bpf/futex/calls.h has a command that is not listed here"),
    }
}

fn result(returned: i32) -> FutexResult {
    match -returned {
        ..=0 => FutexResult::Ok,
        libc::ETIMEDOUT => FutexResult::Timeout,
        libc::EAGAIN => FutexResult::Again,
        errno if errno == libc::EINTR || RESTARTS.contains(&errno) => FutexResult::Interrupted,
        _ => FutexResult::Error,
    }
}

fn has_second_futex(op: FutexOp) -> bool {
    use FutexOp::*;
    matches!(op, WakeOp | Requeue | CmpRequeue | CmpRequeuePi | FutexRequeue | WaitRequeuePi)
}

fn asked(op: FutexOp, call: &Call) -> Option<i64> {
    match op {
        _ if op.is_wait() => None,
        FutexOp::UnlockPi => None,
        FutexOp::WakeOp => Some(i64::from(call.value) + i64::from(call.value2)),
        _ => Some(call.value.into()),
    }
}

/// How many threads were woken and how many requeued. A requeue returns their sum, and wakes before
/// it requeues. The PI calls do not report how many they woke.
fn woken_and_requeued(op: FutexOp, call: &Call) -> (Option<i64>, Option<i64>) {
    let (total, asked) = (i64::from(call.returned), i64::from(call.value));
    match op {
        _ if op.is_wait() || total < 0 => (None, None),
        FutexOp::UnlockPi => (None, None),
        FutexOp::CmpRequeuePi => (None, Some(total)),
        FutexOp::Requeue | FutexOp::CmpRequeue | FutexOp::FutexRequeue => {
            (Some(total.min(asked)), Some((total - asked).max(0)))
        }
        _ => (Some(total), None),
    }
}
