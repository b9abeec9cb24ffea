//! Chooses the fields that perf puts in a sample, and parses them.

use anyhow::Result;
use perf_event_open_sys::bindings::*;

use crate::clock::Clock;
use crate::config::{Config, Unwind};
use crate::perf::{self, Fields, Record};
use crate::symbols::{Method, RawSample, RawStack, StackTop};

/// The mask of perf's register numbers for bp, sp and ip.
#[cfg(target_arch = "x86_64")]
const REGISTERS: u64 = 1 << 6 | 1 << 7 | 1 << 8;
/// The same mask for fp, lr, sp and pc.
#[cfg(target_arch = "aarch64")]
const REGISTERS: u64 = 0b1111 << 29;

/// The size of a record without its copy of the stack, given the kernel's default limit on the call
/// chain.
const CHAIN_BYTES: usize = 1200;
/// The usual size of a tracepoint's record.
const TRACEPOINT_BYTES: usize = 128;
/// With frame pointers, the copy of the stack is only for finding the callers that they skip.
const SKIPPED_CALLERS_BYTES: u32 = 512;

#[derive(Clone, Copy)]
pub struct Layout {
    /// How stacks are unwound, if they are taken.
    unwind: Option<Unwind>,
    /// How much of the user stack is copied for unwind tables.
    table_bytes: u32,
    pub has_fields: bool,
}

impl Layout {
    /// A record cannot reach 64 KiB.
    pub fn of_cpu(unwind: Unwind) -> Self {
        Self { unwind: Some(unwind), table_bytes: 62 << 10, has_fields: false }
    }

    /// Hits come far faster than samples, and each takes the room of a whole copy in its ring.
    pub fn of_tracepoint(unwind: Option<Unwind>) -> Self {
        Self { unwind, table_bytes: 16 << 10, has_fields: true }
    }

    fn stack_bytes(self) -> u32 {
        if self.unwind == Some(Unwind::Dwarf) { self.table_bytes } else { SKIPPED_CALLERS_BYTES }
    }

    pub fn record_bytes(self) -> usize {
        let stack = self.unwind.map_or(0, |_| self.stack_bytes() as usize + CHAIN_BYTES);
        stack + usize::from(self.has_fields) * TRACEPOINT_BYTES
    }

    /// Each CPU's ring, which by default holds about `records`.
    pub fn ring_bytes(self, config: &Config, records: usize) -> Result<usize> {
        let cpus = perf::online_cpus()?.len();
        let largest = ((256 << 20) / cpus).clamp(2 << 20, 8 << 20);
        let wanted = (self.record_bytes() * records).next_power_of_two();
        let default = wanted.clamp(1 << 20, 1 << largest.ilog2());
        let smallest = (2 * self.record_bytes()).next_power_of_two();
        Ok(config.buffer.map_or(default, |total| total as usize / cpus).clamp(smallest, 1 << 30))
    }

    pub fn ask(self, attributes: &mut perf_event_attr) {
        let mut fields = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD;
        if self.has_fields {
            fields |= PERF_SAMPLE_RAW;
        }
        if self.unwind.is_some() {
            fields |= PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
            attributes.sample_regs_user = REGISTERS;
            attributes.sample_stack_user = self.stack_bytes();
        }
        attributes.sample_type = fields.into();
    }
}

pub fn parse(record: &Record, layout: Layout, clock: Clock) -> Option<(RawStack, RawSample)> {
    let mut fields = Fields(record.body);
    let (pid, tid, time) = (fields.u32()?, fields.u32()?, fields.u64()?);
    let (cpu, _reserved, period) = (fields.u32()?, fields.u32()?, fields.u64()?);
    let (mut kernel, mut user, mut context) = (Vec::new(), Vec::new(), 0);
    let length = if layout.unwind.is_some() { fields.u64()? } else { 0 };
    for address in fields.words(length as usize)? {
        match context {
            _ if address >= PERF_CONTEXT_MAX => context = address,
            PERF_CONTEXT_KERNEL => kernel.push(address),
            PERF_CONTEXT_USER => user.push(address),
            _ => {}
        }
    }
    let bytes = if layout.has_fields { fields.u32()? } else { 0 };
    let record_of_hit = fields.bytes(bytes as usize)?.into();
    let top = user_state(fields).and_then(|(ip, top)| {
        // A deep kernel stack can take up the whole chain.
        if user.is_empty() && ip != 0 {
            user = vec![ip];
        }
        top.filter(|_| user.first() == Some(&ip))
    });
    let in_kernel = record.misc & PERF_RECORD_MISC_CPUMODE_MASK == PERF_RECORD_MISC_KERNEL;
    let method =
        if layout.unwind == Some(Unwind::Dwarf) { Method::Tables } else { Method::FramePointers };
    let (time_ns, pid) = (clock.epoch_time(time), Some(pid));
    Some((
        RawStack { id: 0, time_ns, pid, kernel, user, top, method, blocked_tid: None },
        RawSample { tid, cpu, in_kernel, period, record: record_of_hit },
    ))
}

/// The user IP and the top of the user stack. A kernel thread has neither, and a 32-bit program's
/// stack cannot be unwound.
fn user_state(mut fields: Fields) -> Option<(u64, Option<StackTop>)> {
    let abi = fields.u64().filter(|abi| *abi != u64::from(PERF_SAMPLE_REGS_ABI_NONE))?;
    let bp = fields.u64()?;
    #[cfg(target_arch = "aarch64")]
    let lr = fields.u64()?;
    let (sp, ip, room) = (fields.u64()?, fields.u64()?, fields.u64()?);
    let copy = fields.words(room as usize / 8)?;
    let words = copy.take(fields.u64().unwrap_or(0) as usize / 8).collect();
    let top = StackTop {
        sp,
        bp,
        #[cfg(target_arch = "aarch64")]
        lr,
        words,
    };
    Some((ip, (abi == u64::from(PERF_SAMPLE_REGS_ABI_64)).then_some(top)))
}
