//! The running kernel's numbers for ops, flags and errors, and what each means.

use anyhow::{Context, Result};
use iotape_format::{Direction, Op, Rwbs};

use super::wire::{Event, FUA, Flag, KernelFacts, PREFLUSH, Tracepoint};
use crate::bpf::KernelTypes;

// These are the same on every supported kernel.
const OP_MASK: u32 = 0xff;
const READ: u32 = 0;
const WRITE: u32 = 1;
const FLUSH: u32 = 2;
const DISCARD: u32 = 3;
const SECURE_ERASE: u32 = 5;
const WRITE_ZEROES: u32 = 9;
const FIRST_PASSTHROUGH: u32 = 32;
const SYNC: u32 = 1 << 11;
const META: u32 = 1 << 12;
const READ_AHEAD: u32 = 1 << 19;

const TRACEPOINTS: [(Tracepoint, &str); 7] = [
    (Tracepoint::TP_BIO_QUEUE, "block_bio_queue"),
    (Tracepoint::TP_GETRQ, "block_getrq"),
    (Tracepoint::TP_SPLIT, "block_split"),
    (Tracepoint::TP_RQ_REMAP, "block_rq_remap"),
    (Tracepoint::TP_RQ_INSERT, "block_rq_insert"),
    (Tracepoint::TP_RQ_ISSUE, "block_rq_issue"),
    (Tracepoint::TP_RQ_REQUEUE, "block_rq_requeue"),
];

/// The errno for each blk_status_t, starting at 1.
const COMMON_ERRORS: [i32; 13] = [
    libc::EOPNOTSUPP,
    libc::ETIMEDOUT,
    libc::ENOSPC,
    libc::ENOLINK,
    libc::EREMOTEIO,
    libc::EBADE,
    libc::ENODATA,
    libc::EILSEQ,
    libc::ENOMEM,
    libc::EIO,
    libc::EREMCHG,
    libc::EAGAIN,
    libc::EBUSY,
];
/// The errnos from blk_status_t 14 on, before and after zone write plugging (Linux 6.10) removed
/// one.
const OLD_LATER_ERRORS: [i32; 5] =
    [libc::EBUSY, libc::ETOOMANYREFS, libc::EOVERFLOW, libc::ENODEV, libc::ETIME];
const NEW_LATER_ERRORS: [i32; 6] =
    [libc::ETOOMANYREFS, libc::EOVERFLOW, libc::ENODEV, libc::ETIME, libc::EIO, libc::EINVAL];

#[derive(Clone, Copy, Default)]
pub struct KernelConstants {
    pub facts: KernelFacts,
    pub has_folios: bool,
    zone_append: Option<u32>,
    write_same: Option<u32>,
    has_zone_write_plugging: bool,
}

impl KernelConstants {
    pub fn read(types: &KernelTypes) -> Result<Self> {
        let [
            flush_seq,
            io_stat,
            trace_completion,
            atomic,
            zone_append,
            write_same,
            zone_write_plugging,
        ] = types.enumerators([
            "__RQF_FLUSH_SEQ",
            "__RQF_IO_STAT",
            "BIO_TRACE_COMPLETION",
            "__REQ_ATOMIC",
            "REQ_OP_ZONE_APPEND",
            "REQ_OP_WRITE_SAME",
            "BIO_ZONE_WRITE_PLUGGING",
        ]);
        let mut queue_comes_first = 0;
        for (tracepoint, name) in TRACEPOINTS {
            queue_comes_first |=
                u32::from(types.first_argument_is(name, "request_queue")?) << tracepoint.0;
        }
        // These flags moved in Linux 6.11, along with atomic writes, into an enum that BTF may lack
        // until 6.14.
        let io_stat = io_stat.unwrap_or(if atomic.is_some() { 8 } else { 13 });
        let flush_seq = flush_seq.unwrap_or(if atomic.is_some() { 1 } else { 4 });
        let trace_completion =
            trace_completion.context("this kernel's BTF lacks BIO_TRACE_COMPLETION")?;
        Ok(Self {
            facts: KernelFacts {
                queue_comes_first,
                rqf_flush_seq: 1 << flush_seq,
                rqf_io_stat: 1 << io_stat,
                bio_trace_completion: 1 << trace_completion,
            },
            has_folios: types.has_tracepoint("writeback_dirty_folio"),
            zone_append,
            write_same,
            has_zone_write_plugging: zone_write_plugging.is_some(),
        })
    }

    pub fn op(&self, opf: u32, has_data: bool) -> Op {
        match opf & OP_MASK {
            READ => Op::Read,
            WRITE if !has_data && opf & PREFLUSH != 0 => Op::Flush,
            WRITE => Op::Write,
            FLUSH => Op::DeviceFlush,
            DISCARD | SECURE_ERASE => Op::Discard,
            WRITE_ZEROES => Op::Zeroes,
            FIRST_PASSTHROUGH.. => Op::Passthrough,
            op if [self.zone_append, self.write_same].contains(&Some(op)) => Op::Write,
            _ => Op::Other,
        }
    }

    /// Kernels before 5.16 give a request's error as a negative errno.
    #[inline]
    pub fn errno(&self, error: i16) -> i64 {
        if error <= 0 {
            return -i64::from(error);
        }
        let later: &[i32] =
            if self.has_zone_write_plugging { &NEW_LATER_ERRORS } else { &OLD_LATER_ERRORS };
        COMMON_ERRORS
            .iter()
            .chain(later)
            .nth(error as usize - 1)
            .copied()
            .unwrap_or(libc::EIO)
            .into()
    }
}

pub fn has_data(event: &Event) -> bool {
    event.bytes != 0 || event.has(Flag::EVENT_SIZE_UNSEEN)
}

pub fn rwbs(opf: u32, has_data: bool) -> String {
    let direction = match opf & OP_MASK {
        DISCARD | SECURE_ERASE => Direction::Discard,
        op if op & 1 == WRITE => Direction::Write,
        _ if has_data => Direction::Read,
        _ => Direction::NoData,
    };
    let [fua, read_ahead, sync, meta] = [FUA, READ_AHEAD, SYNC, META].map(|flag| opf & flag != 0);
    let flush = opf & PREFLUSH != 0 || opf & OP_MASK == FLUSH;
    Rwbs { flush, direction, fua, read_ahead, sync, meta }.letters()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flags_are_spelled_as_blkparse_spells_them() {
        assert_eq!(rwbs(WRITE | SYNC, true), "WS");
        assert_eq!(rwbs(WRITE | PREFLUSH | FUA | SYNC, true), "FWFS");
        assert_eq!(rwbs(READ | READ_AHEAD | META, true), "RAM");
        assert_eq!(rwbs(WRITE | PREFLUSH | SYNC, false), "FWS");
        assert_eq!(rwbs(FLUSH | PREFLUSH, false), "FN");
        assert_eq!(rwbs(DISCARD, true), "D");
    }

    #[test]
    fn every_error_has_a_name() {
        for error in COMMON_ERRORS.into_iter().chain(OLD_LATER_ERRORS).chain(NEW_LATER_ERRORS) {
            assert!(iotape_format::errno::name(error.into()).is_some(), "{error}");
        }
    }

    #[test]
    fn errors_become_errno_however_the_kernel_numbers_them() {
        let old = KernelConstants::default();
        let new = KernelConstants { has_zone_write_plugging: true, ..old };
        assert_eq!(
            [0, -5, 10, 17, 99].map(|error| old.errno(error) as i32),
            [0, libc::EIO, libc::EIO, libc::ENODEV, libc::EIO]
        );
        assert_eq!(
            [7, 16, 19].map(|error| new.errno(error) as i32),
            [libc::ENODATA, libc::ENODEV, libc::EINVAL]
        );
    }
}
