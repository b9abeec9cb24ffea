//! Unwinds a user stack into frames, by unwind tables and frame pointers.
//!
//! A chain of frame pointers skips the caller of a function that has none, as most of libc's do. So
//! the top 512 bytes of the stack are taken too, and the tables recover the skipped callers.
//!
//! A stack's root is a frame that the tables give no caller, a program's entry point, or a function
//! in which Go's runtime starts a stack. Any other stack is truncated.

use std::task::{Poll, ready};

use framehop::{CacheNative, FrameAddress, MayAllocateDuringUnwind, Unwinder as _};

use super::code::Unwinder;
use super::registers::{self, Registers, frame_pointer};
use super::watch::{Code, Mappings};
use super::{Method, RawStack, StackTop, rules};
use crate::bpf::wire::UnwindRule;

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
    /// The rules that a BPF program lacked, each with its frame's address.
    pub rules: Vec<(u64, UnwindRule)>,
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

    fn caller(&self, return_address: Option<u64>) -> Option<Frame<'a>> {
        self.place(return_address?.checked_sub(1)?)
    }

    /// A frame that `is_interrupted` is at an instruction that it has yet to run, and not in a call.
    fn step(&self, (address, code): Frame<'a>, is_interrupted: bool) -> Poll<Option<Step<'a>>> {
        let known = match code {
            Code::File { binary, to_offset } => {
                match binary.unwinding(address.wrapping_add(*to_offset)) {
                    Poll::Pending if self.is_due => return Poll::Ready(None),
                    known => ready!(known),
                }
            }
            Code::Jit(_) => None,
        };
        let address = known.map_or(address, |(_, address)| address);
        let at = FrameAddress::from_return_address(address.wrapping_add(1));
        let at =
            at.filter(|_| !is_interrupted).unwrap_or(FrameAddress::InstructionPointer(address));
        Poll::Ready(Some(Step { unwinder: known.map(|(it, _)| &it.unwinder), at }))
    }
}

/// How to unwind one frame: by these tables, or else by its frame pointer.
#[derive(Clone, Copy)]
struct Step<'a> {
    unwinder: Option<&'a Unwinder>,
    at: FrameAddress,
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
        is_due: bool,
    ) -> Poll<Walk<'a>> {
        let input = &Input { stack, mappings, is_due };
        let within = |(depth, address): (usize, &u64)| address.saturating_sub((depth > 0).into());
        let addresses = stack.user.iter().enumerate().map(within);
        let mut frames = Vec::from_iter(addresses.map_while(|address| input.place(address)));
        let mut rules = Vec::new();
        match (frames.first().copied().zip(stack.top.as_ref()), stack.method) {
            (None, _) => {}
            (Some(_), Method::Rules { .. }) if frames.len() < stack.user.len() => {
                // A frame pointer led to something that is no code.
                rules.push((stack.user[frames.len()].wrapping_sub(1), rules::LAST));
            }
            (Some((_, top)), Method::Rules { .. }) => {
                frames = ready!(self.by_tables(input, frames, top, Some(&mut rules)));
            }
            (Some((first, top)), method) => {
                let mut unwound = Vec::new();
                if method == Method::Tables {
                    unwound = ready!(self.by_tables(input, vec![first], top, None));
                }
                if !ready!(self.ends_at_root(input, &unwound)) || unwound.len() < frames.len() {
                    let mended = ready!(self.mend(input, &frames, top));
                    unwound = if mended.len() > unwound.len() { mended } else { unwound };
                }
                frames = unwound;
            }
        }
        // libc starts every thread, and keeps no frame pointers, so a whole chain ends there.
        let is_in_libc =
            |(_, code): &Frame| matches!(code, Code::File { binary, .. } if binary.is_libc());
        let is_whole_chain = stack.method == Method::FramePointers
            && frames.last().is_some_and(is_in_libc)
            && !frames.iter().all(is_in_libc);
        let is_whole =
            is_whole_chain || frames.is_empty() || ready!(self.ends_at_root(input, &frames));
        // What was found in a hurry may be wrong.
        rules.retain(|_| !is_due);
        Poll::Ready(Walk { frames, is_truncated: !is_whole, rules })
    }

    /// Unwinds from the last of `frames`, at which `top` begins, as far as that reaches.
    fn by_tables<'a>(
        &mut self,
        input: &Input<'a, '_>,
        mut frames: Vec<Frame<'a>>,
        top: &StackTop,
        mut rules: Option<&mut Vec<(u64, UnwindRule)>>,
    ) -> Poll<Vec<Frame<'a>>> {
        let mut registers = registers::at(frames[frames.len() - 1].0, top);
        let mut is_interrupted = frames.len() == 1;
        while frames.len() < MAX_FRAMES {
            let by_signal = registers::before_signal(&registers, top).filter(|_| !is_interrupted);
            let next = if let Some((address, before)) = by_signal {
                registers = before;
                input.place(address)
            } else {
                let last = frames[frames.len() - 1];
                let step = ready!(input.step(last, is_interrupted));
                if let Some(rules) = &mut rules {
                    let rule =
                        rules::derive(last.0, |registers, read| self.take(step, registers, read));
                    rules.extend(rule.map(|rule| (last.0, rule)));
                }
                input.caller(self.take(step, &mut registers, |at| top.word(at)))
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
            let step = ready!(input.step(last, frames.len() == 1));
            let caller = input.caller(self.take(step, &mut registers, read));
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
        // The chain is meaningless if the frame pointer register held anything but a frame's address.
        let was_frame_pointer = frame_pointer(&registers) == top.bp && registers.sp() <= top.bp;
        if has_joined || was_frame_pointer {
            frames.extend(rest);
        }
        Poll::Ready(frames)
    }

    /// Unwinds one frame, and gives its return address.
    fn take(
        &mut self,
        step: Option<Step>,
        registers: &mut Registers,
        mut read: impl FnMut(u64) -> Option<u64>,
    ) -> Option<u64> {
        let (Step { unwinder, at }, mut read) = (step?, |slot| read(slot).ok_or(()));
        unwinder
            .unwrap_or(&self.plain)
            .unwind_frame(at, registers, &mut self.cache, &mut read)
            .ok()?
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
