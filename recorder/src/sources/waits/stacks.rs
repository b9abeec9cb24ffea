//! Names the kernel stacks of waits. That cannot be left to the namer's thread, since a row's reason
//! depends on it.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::reason::Signs;
use crate::symbols::{Description, Kernel, Namer};

pub struct KernelStacks {
    kernel: Kernel,
    namer: Namer,
    /// Randomly keyed, so that a stack's id does not reveal a kernel address.
    hasher: RandomState,
    /// The stacks seen in the open interval, by their addresses.
    known: FxHashMap<Box<[u64]>, KernelStack>,
}

pub struct KernelStack {
    pub signs: Signs,
    id: i64,
    /// `None` once the namer has them.
    frames: Option<Vec<Arc<Description>>>,
}

impl KernelStacks {
    pub fn new(namer: Namer) -> Self {
        Self {
            kernel: Kernel::read(),
            namer,
            hasher: RandomState::new(),
            known: FxHashMap::default(),
        }
    }

    pub fn are_nameless(&self) -> bool {
        self.kernel.is_hidden()
    }

    pub fn signs(&mut self, addresses: &[u64]) -> Signs {
        if let Some(stack) = self.known.get(addresses) {
            return stack.signs;
        }
        let frames = self.kernel.describe(addresses, false);
        let functions = frames.iter().filter_map(|frame| Some(&*frame.function.as_ref()?.0));
        let signs = Signs::from_stack(&Vec::from_iter(functions));
        let id = (self.hasher.hash_one(addresses) >> 1 | 1) as i64;
        self.known.insert(addresses.into(), KernelStack { signs, id, frames: Some(frames) });
        signs
    }

    /// The id for a row, or 0. The stack's [`Self::signs`] must have been asked for.
    pub fn id(&mut self, addresses: &[u64]) -> u64 {
        let Some(stack) = self.known.get_mut(addresses).filter(|_| !addresses.is_empty()) else {
            return 0;
        };
        if let Some(frames) = stack.frames.take() {
            self.namer.add_named(stack.id, frames);
        }
        stack.id as u64
    }

    /// Bounds the memory, and finds the functions of modules that have been loaded since.
    pub fn end_interval(&mut self) {
        self.known.clear();
        if self.kernel.is_out_of_date() {
            self.kernel = Kernel::read();
        }
    }
}
