//! Chooses the fields that perf puts in a sample, and parses them.

use perf_event_open_sys::bindings::*;

use crate::clock::Clock;
use crate::config::Unwind;
use crate::perf::{Fields, Record};
use crate::symbols::{Method, RawSample, RawStack, StackTop};

/// The mask of perf's register numbers for bp, sp and ip.
#[cfg(target_arch = "x86_64")]
const REGISTERS: u64 = 1 << 6 | 1 << 7 | 1 << 8;
/// The same mask for fp, lr, sp and pc.
#[cfg(target_arch = "aarch64")]
const REGISTERS: u64 = 0b1111 << 29;

/// The size of a record without its copy of the stack, given the kernel's default limit on the call
/// chain.
const OTHER_BYTES: usize = 1200;

impl Unwind {
    /// How much of the user stack is copied. With frame pointers, the copy is only for finding the
    /// callers that they skip.
    fn stack_bytes(self) -> u32 {
        match self {
            Self::Fp => 512,
            // A record cannot reach 64 KiB.
            Self::Dwarf => 62 << 10,
        }
    }

    pub fn record_bytes(self) -> usize {
        self.stack_bytes() as usize + OTHER_BYTES
    }
}

pub fn ask(attributes: &mut perf_event_attr, unwind: Unwind) {
    let thread = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD;
    let stack = PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    attributes.sample_type = (thread | stack).into();
    attributes.sample_regs_user = REGISTERS;
    attributes.sample_stack_user = unwind.stack_bytes();
}

pub fn parse(record: &Record, unwind: Unwind, clock: Clock) -> Option<(RawStack, RawSample)> {
    let mut fields = Fields(record.body);
    let (pid, tid, time) = (fields.u32()?, fields.u32()?, fields.u64()?);
    let (cpu, _reserved, period) = (fields.u32()?, fields.u32()?, fields.u64()?);
    let (mut kernel, mut user, mut context) = (Vec::new(), Vec::new(), 0);
    let length = fields.u64()?;
    for address in fields.words(length as usize)? {
        match context {
            _ if address >= PERF_CONTEXT_MAX => context = address,
            PERF_CONTEXT_KERNEL => kernel.push(address),
            PERF_CONTEXT_USER => user.push(address),
            _ => {}
        }
    }
    let top = user_state(fields).and_then(|(ip, top)| {
        // A deep kernel stack can take up the whole chain.
        if user.is_empty() && ip != 0 {
            user = vec![ip];
        }
        top.filter(|_| user.first() == Some(&ip))
    });
    let in_kernel = record.misc & PERF_RECORD_MISC_CPUMODE_MASK == PERF_RECORD_MISC_KERNEL;
    let method = if unwind == Unwind::Dwarf { Method::Tables } else { Method::FramePointers };
    let (time_ns, pid) = (clock.epoch_time(time), Some(pid));
    Some((
        RawStack { id: 0, time_ns, pid, kernel, user, top, method, blocked_tid: None },
        RawSample { tid, cpu, in_kernel, period },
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
