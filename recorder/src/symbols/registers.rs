//! The registers that unwinding needs, on each architecture.

pub use framehop::UnwindRegsNative as Registers;
pub use native::*;

use super::StackTop;

/// Registers that could be those of any frame but a thread's first.
pub fn any() -> Registers {
    let top = StackTop {
        sp: 1 << 20,
        bp: 2 << 20,
        #[cfg(target_arch = "aarch64")]
        lr: 3 << 20,
        words: Vec::new(),
    };
    at(1, &top)
}

#[cfg(target_arch = "x86_64")]
mod native {
    use super::{Registers, StackTop};

    /// The places in a `ucontext_t`, in words.
    const FLAGS: u64 = 0;
    const LINK: u64 = 1;
    const BP: u64 = 15;
    const SP: u64 = 20;
    const IP: u64 = 21;
    const SEGMENTS: u64 = 23;
    /// ss, fs, gs and cs, which are the same in every 64-bit program.
    const USER_SEGMENTS: u64 = 0x002b_0000_0000_0033;

    pub fn at(ip: u64, top: &StackTop) -> Registers {
        Registers::new(ip, top.sp, top.bp)
    }

    pub fn frame_pointer(registers: &Registers) -> u64 {
        registers.bp()
    }

    /// Where a signal interrupted the thread, if `registers` are those that its handler returns with.
    /// libc's tables describe that frame by expressions which framehop cannot evaluate.
    pub fn before_signal(registers: &Registers, top: &StackTop) -> Option<(u64, Registers)> {
        let saved = |place: u64| top.word(registers.sp().wrapping_add(8 * place));
        let is_context =
            saved(SEGMENTS)? == USER_SEGMENTS && saved(FLAGS)? < 8 && saved(LINK)? == 0;
        let ip = saved(IP).filter(|_| is_context)?;
        Some((ip, Registers::new(ip, saved(SP)?, saved(BP)?)))
    }
}

#[cfg(target_arch = "aarch64")]
mod native {
    use super::{Registers, StackTop};

    pub fn at(_ip: u64, top: &StackTop) -> Registers {
        let addresses = framehop::aarch64::PtrAuthMask(u64::MAX >> 16);
        Registers::new_with_ptr_auth_mask(addresses, top.lr, top.sp, top.bp)
    }

    pub fn frame_pointer(registers: &Registers) -> u64 {
        registers.fp()
    }

    /// The kernel links a signal's frame into the chain of frame pointers.
    pub fn before_signal(_: &Registers, _: &StackTop) -> Option<(u64, Registers)> {
        None
    }
}
