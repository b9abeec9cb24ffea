//! Unwinds a user stack into frames, including the callers that frame pointers miss.

use std::task::{Poll, ready};

use framehop::{
    CacheNative, FrameAddress, MayAllocateDuringUnwind, UnwindRegsNative, Unwinder as _,
};

use super::code::Unwinder;
use super::watch::{Code, Mappings};
use super::{RawStack, StackTop};

const MAX_FRAMES: usize = 256;

pub struct Walker {
    cache: CacheNative<MayAllocateDuringUnwind>,
    /// An unwinder without any tables, which therefore follows frame pointers.
    plain: Unwinder,
}

pub struct Walk<'a> {
    /// A caller's address points into its call instruction. Empty if not even the first address is
    /// mapped.
    pub frames: Vec<(u64, &'a Code)>,
    pub is_chain_broken: bool,
}

impl Walker {
    pub fn new() -> Self {
        Self { cache: CacheNative::new(), plain: Unwinder::new() }
    }

    /// Pending while a binary's unwind tables are being read, unless `is_due`.
    pub fn walk<'a>(
        &mut self,
        stack: &RawStack,
        mappings: &'a Mappings,
        by_dwarf: bool,
        is_due: bool,
    ) -> Poll<Walk<'a>> {
        let place = |address: u64| Some((address, mappings.find(address, stack.time_ns)?));
        let within = |(depth, address): (usize, &u64)| address.saturating_sub((depth > 0).into());
        let chain = Vec::from_iter(stack.user.iter().enumerate().map(within).map_while(place));
        let (Some(&first), Some(top)) = (chain.first(), &stack.top) else {
            return Poll::Ready(Walk { is_chain_broken: chain.len() == 1, frames: chain });
        };

        let (mut frames, mut registers) = (vec![first], registers(first.0, top));
        // `rest` holds the frame-pointer chain's callers that unwinding has not reached yet, and
        // `joint` is the stack slot that held the first of them.
        let mut rest = &chain[1..];
        let mut joint = (!by_dwarf).then(|| top.bp.wrapping_add(8));
        let mut has_joined = false;
        while frames.len() < MAX_FRAMES {
            let (address, code) = frames[frames.len() - 1];
            let known = match code {
                Code::File { binary, to_offset } => {
                    match binary.unwinder(address.wrapping_add(*to_offset)) {
                        Poll::Pending if is_due => break,
                        known => ready!(known),
                    }
                }
                Code::Jit(_) => None,
            };
            let (unwinder, address) = known.unwrap_or((&self.plain, address));
            let at = FrameAddress::from_return_address(address.wrapping_add(1))
                .filter(|_| frames.len() > 1);
            let mut is_joint = false;
            let mut read = |slot: u64| {
                is_joint |= Some(slot) == joint;
                let word =
                    slot.checked_sub(top.sp).and_then(|offset| top.words.get(offset as usize / 8));
                word.copied().ok_or(())
            };
            let at = at.unwrap_or(FrameAddress::InstructionPointer(address));
            let caller = unwinder.unwind_frame(at, &mut registers, &mut self.cache, &mut read);
            let caller = caller.ok().flatten().and_then(|caller| place(caller.checked_sub(1)?));
            has_joined |= is_joint;
            let Some(caller) = caller else { break };
            if is_joint {
                // The chain can skip further callers, as it does above libc's call of the vDSO.
                match rest {
                    [next, more @ ..] if next.0 == caller.0 && !more.is_empty() => rest = more,
                    _ => break,
                }
                joint = Some(frame_pointer(&registers).wrapping_add(8));
            } else if has_joined && joint.is_some_and(|joint| registers.sp() > joint) {
                // Unwinding has gone past the chain's next caller, as happens with a realigned
                // frame.
                break;
            }
            frames.push(caller);
        }
        // The chain is meaningless if the frame pointer register held anything but a frame's
        // address. A saved copy that reads 0 was cleared by the BPF program, and proves nothing.
        let was_frame_pointer =
            [top.bp, 0].contains(&frame_pointer(&registers)) && registers.sp() <= top.bp;
        if has_joined || was_frame_pointer {
            frames.extend(rest);
        }
        let is_chain_broken = if by_dwarf { frames.len() == 1 } else { chain.len() == 1 };
        Poll::Ready(Walk { frames, is_chain_broken })
    }
}

#[cfg(target_arch = "x86_64")]
fn registers(ip: u64, top: &StackTop) -> UnwindRegsNative {
    UnwindRegsNative::new(ip, top.sp, top.bp)
}

#[cfg(target_arch = "x86_64")]
fn frame_pointer(registers: &UnwindRegsNative) -> u64 {
    registers.bp()
}

#[cfg(target_arch = "aarch64")]
fn registers(_ip: u64, top: &StackTop) -> UnwindRegsNative {
    let addresses = framehop::aarch64::PtrAuthMask(u64::MAX >> 16);
    UnwindRegsNative::new_with_ptr_auth_mask(addresses, top.lr, top.sp, top.bp)
}

#[cfg(target_arch = "aarch64")]
fn frame_pointer(registers: &UnwindRegsNative) -> u64 {
    registers.fp()
}
