//! Derives the rules by which BPF programs unwind, from how the unwinder treats a frame.

use super::StackTop;
use super::registers::{self, Registers, frame_pointer};
use crate::bpf::wire::{CfaBase, UnwindRule};

/// The frame is unwound with made-up registers, so far apart that each result shows which of them it
/// came from. A word on the stack reads as its own address, with a mark.
const SP: u64 = 1 << 40;
const BP: u64 = 2 << 40;
const READ: u64 = 1 << 44;

/// The frame has no caller that could be found.
pub const LAST: UnwindRule = UnwindRule { base: CfaBase::CFA_NONE, cfa_offset: 0, bp_offset: 0 };

/// `step` unwinds the frame at `ip`, and gives its return address. `None` if no rule can say what it did.
pub fn derive(
    ip: u64,
    step: impl FnOnce(&mut Registers, fn(u64) -> Option<u64>) -> Option<u64>,
) -> Option<UnwindRule> {
    let top = StackTop {
        sp: SP,
        bp: BP,
        #[cfg(target_arch = "aarch64")]
        lr: 0,
        words: Vec::new(),
    };
    let mut after = registers::at(ip, &top);
    let Some(return_address) = step(&mut after, |slot| Some(slot | READ)) else {
        return Some(LAST);
    };
    let (cfa, bp) = (after.sp(), frame_pointer(&after));
    let offset = |of: u64, from: u64| i32::try_from(of.wrapping_sub(from) as i64).ok();
    let mut bases = [(CfaBase::CFA_SP, SP), (CfaBase::CFA_BP, BP)].into_iter();
    let (base, cfa_offset) = bases.find_map(|(base, value)| Some((base, offset(cfa, value)?)))?;
    let bp_offset = if bp == BP { 0 } else { offset(bp ^ READ, cfa)? };
    (return_address ^ READ == cfa - 8).then_some(UnwindRule { base, cfa_offset, bp_offset })
}
