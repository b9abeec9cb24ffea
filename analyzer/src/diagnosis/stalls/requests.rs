//! What the rules ask of one request.

use std::ops::Range;

use iotape_format::Op;

use crate::query::role;
use crate::tables::block::Io;

/// Smaller requests cost a disk about the same whatever their size.
pub const LARGE_BYTES: u64 = 128 << 10;

/// From its issue to the completion of its data.
pub fn on_device(io: &Io) -> Range<i64> {
    let done = io.end_ns().saturating_sub_unsigned(io.postflush_ns.unwrap_or(0));
    done.saturating_sub_unsigned(io.device_ns.unwrap_or(0))..done
}

pub fn is_flush(io: &Io) -> bool {
    matches!(io.known_op, Some(Op::Flush | Op::DeviceFlush))
}

#[inline(always)]
pub fn is_large(io: &Io) -> bool {
    io.bytes >= Some(LARGE_BYTES)
}

/// A large write, or a discard, which can be costly at any size.
#[inline(always)]
pub fn is_heavy(io: &Io) -> bool {
    (io.is_any([Op::Write, Op::Zeroes]) & is_large(io)) | io.is_any([Op::Discard])
}

/// Whether its submitter waits for it. Nobody does for writeback, or for a write that is not synchronous.
pub fn is_awaited(io: &Io) -> bool {
    let is_background =
        io.known_op == Some(Op::Write) && io.rwbs.is_some() && !io.has_flag('S') && !io.flushes();
    !is_background && !io.writeback && io.comm.is_none_or(|comm| role(comm).as_str() != "kworker")
}
