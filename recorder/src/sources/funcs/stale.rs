//! Checks whether a call is still on its thread's stack. No probe fires when a call is unwound, so
//! a call that seems open at the stop may have ended long ago.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;

use super::Record;

/// Whether the call is known to have left the stack. False if the thread cannot be inspected.
pub fn is_off_the_stack(call: &Record, tid: u32) -> bool {
    stack_pointer(tid).is_some_and(|sp| sp > call.sp)
        || (cfg!(target_arch = "x86_64")
            && word_at(tid, call.sp).is_some_and(|word| word != call.return_address))
}

/// Whether the call is known to be on the stack. False if the thread cannot be inspected.
pub fn is_on_the_stack(call: &Record, tid: u32) -> bool {
    stack_pointer(tid).is_some_and(|sp| sp <= call.sp)
        && cfg!(target_arch = "x86_64")
        && word_at(tid, call.sp) == Some(call.return_address)
}

/// The kernel reports the stack pointer only for a thread that is blocked.
fn stack_pointer(tid: u32) -> Option<u64> {
    let registers = fs::read_to_string(format!("/proc/{tid}/syscall")).ok()?;
    u64::from_str_radix(registers.split_whitespace().nth_back(1)?.strip_prefix("0x")?, 16).ok()
}

fn word_at(tid: u32, address: u64) -> Option<u64> {
    let mut word = [0; 8];
    File::open(format!("/proc/{tid}/mem")).ok()?.read_exact_at(&mut word, address).ok()?;
    Some(u64::from_ne_bytes(word))
}
