//! Unwinds a user stack into frames, by unwind tables and frame pointers.

use std::task::{Poll, ready};

use framehop::{CacheNative, FrameAddress, MayAllocateDuringUnwind, Unwinder as _};

use super::code::Unwinder;
use super::registers::{self, Registers, frame_pointer};
use super::watch::{Code, Mappings};
use super::{RawStack, StackTop};

const MAX_FRAMES: usize = 256;

/// A caller's address points into its call instruction.
type Frame<'a> = (u64, &'a Code);

pub struct Walker {
    cache: CacheNative<MayAllocateDuringUnwind>,
    /// An unwinder without any tables, which therefore follows frame pointers.
    plain: Unwinder,
}

pub struct Walk<'a> {
    /// Empty if not even the first address is mapped.
    pub frames: Vec<Frame<'a>>,
    /// Whether the outermost frame is not known to be the thread's first.
    pub is_truncated: bool,
}

/// What one walk has to go by.
struct Input<'a, 's> {
    stack: &'s RawStack,
    mappings: &'a Mappings,
    /// Whether to do without the unwind tables that have not been read yet.
    is_due: bool,
}

impl<'a> Input<'a, '_> {
    fn place(&self, address: u64) -> Option<Frame<'a>> {
        Some((address, self.mappings.find(address, self.stack.time_ns)?))
    }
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
        let input = &Input { stack, mappings, is_due };
        let within = |(depth, address): (usize, &u64)| address.saturating_sub((depth > 0).into());
        let addresses = stack.user.iter().enumerate().map(within);
        let mut frames = Vec::from_iter(addresses.map_while(|address| input.place(address)));
        if let (Some(&first), Some(top)) = (frames.first(), &stack.top) {
            let mut unwound = Vec::new();
            if by_dwarf {
                unwound = ready!(self.by_tables(input, first, top));
                if ready!(self.ends_at_root(input, &unwound)) && unwound.len() >= frames.len() {
                    return Poll::Ready(Walk { frames: unwound, is_truncated: false });
                }
            }
            let mended = ready!(self.mend(input, &frames, top));
            frames = if mended.len() > unwound.len() { mended } else { unwound };
        }
        // libc starts every thread, and keeps no frame pointers, so a whole chain ends there.
        let is_in_libc =
            |(_, code): &Frame| matches!(code, Code::File { binary, .. } if binary.is_libc());
        let is_whole_chain =
            !by_dwarf && frames.last().is_some_and(is_in_libc) && !frames.iter().all(is_in_libc);
        let is_whole =
            is_whole_chain || frames.is_empty() || ready!(self.ends_at_root(input, &frames));
        Poll::Ready(Walk { frames, is_truncated: !is_whole })
    }

    /// Unwinds as far as the copy of the stack reaches.
    fn by_tables<'a>(
        &mut self,
        input: &Input<'a, '_>,
        first: Frame<'a>,
        top: &StackTop,
    ) -> Poll<Vec<Frame<'a>>> {
        let (mut frames, mut registers) = (vec![first], registers::at(first.0, top));
        let mut is_interrupted = true;
        while frames.len() < MAX_FRAMES {
            let by_signal = registers::before_signal(&registers, top).filter(|_| !is_interrupted);
            let next = if let Some((address, before)) = by_signal {
                registers = before;
                input.place(address)
            } else {
                let last = frames[frames.len() - 1];
                ready!(self.caller(input, last, is_interrupted, &mut registers, |at| top.word(at)))
            };
            let Some(next) = next else { break };
            is_interrupted = by_signal.is_some();
            frames.push(next);
        }
        Poll::Ready(frames)
    }

    /// Adds to a chain of frame pointers the callers that it skipped.
    fn mend<'a>(
        &mut self,
        input: &Input<'a, '_>,
        chain: &[Frame<'a>],
        top: &StackTop,
    ) -> Poll<Vec<Frame<'a>>> {
        let (mut frames, mut registers) = (vec![chain[0]], registers::at(chain[0].0, top));
        // `rest` holds the chain's callers that unwinding has not reached yet, and `joint` is the
        // stack slot that held the first of them.
        let (mut rest, mut joint) = (&chain[1..], top.bp.wrapping_add(8));
        let mut has_joined = false;
        while frames.len() < MAX_FRAMES {
            let (last, mut is_joint) = (frames[frames.len() - 1], false);
            let read = |slot| {
                is_joint |= slot == joint;
                top.word(slot)
            };
            let caller = ready!(self.caller(input, last, frames.len() == 1, &mut registers, read));
            has_joined |= is_joint;
            let Some(caller) = caller else { break };
            if is_joint {
                // The chain can skip further callers, as it does above libc's call of the vDSO.
                match rest {
                    [next, more @ ..] if next.0 == caller.0 && !more.is_empty() => rest = more,
                    _ => break,
                }
                joint = frame_pointer(&registers).wrapping_add(8);
            } else if has_joined && registers.sp() > joint {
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
        Poll::Ready(frames)
    }

    /// A frame that `is_interrupted` is at an instruction that it has yet to run, and not in a call.
    fn caller<'a>(
        &mut self,
        input: &Input<'a, '_>,
        (address, code): Frame<'a>,
        is_interrupted: bool,
        registers: &mut Registers,
        mut read: impl FnMut(u64) -> Option<u64>,
    ) -> Poll<Option<Frame<'a>>> {
        let known = match code {
            Code::File { binary, to_offset } => {
                match binary.unwinding(address.wrapping_add(*to_offset)) {
                    Poll::Pending if input.is_due => return Poll::Ready(None),
                    known => ready!(known).map(|(it, address)| (&it.unwinder, address)),
                }
            }
            Code::Jit(_) => None,
        };
        let (unwinder, address) = known.unwrap_or((&self.plain, address));
        let at = FrameAddress::from_return_address(address.wrapping_add(1));
        let at =
            at.filter(|_| !is_interrupted).unwrap_or(FrameAddress::InstructionPointer(address));
        let mut read = |slot| read(slot).ok_or(());
        let caller = unwinder.unwind_frame(at, registers, &mut self.cache, &mut read);
        Poll::Ready(caller.ok().flatten().and_then(|caller| input.place(caller.checked_sub(1)?)))
    }

    fn ends_at_root(&mut self, input: &Input, frames: &[Frame]) -> Poll<bool> {
        let Some((address, Code::File { binary, to_offset })) = frames.last() else {
            return Poll::Ready(false);
        };
        let known = match binary.unwinding(address.wrapping_add(*to_offset)) {
            Poll::Pending if input.is_due => None,
            known => ready!(known),
        };
        Poll::Ready(known.is_some_and(|(unwinding, address)| {
            // With no stack to read, only a frame that the tables give no return address ends well.
            let at = FrameAddress::from_return_address(address.wrapping_add(1));
            let (registers, read) = (&mut registers::any(), &mut |_| Err(()));
            let step =
                at.map(|at| unwinding.unwinder.unwind_frame(at, registers, &mut self.cache, read));
            step == Some(Ok(None)) || unwinding.roots.iter().any(|root| root.contains(&address))
        }))
    }
}
