//! Names the kernel stacks that come within records. That cannot be left to the namer's thread, since
//! the row depends on it.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::symbols::{Description, Kernel, Namer};

/// `M` is what a stack means for its row.
pub struct KernelStacks<M> {
    pub kernel: Kernel,
    namer: Namer,
    /// Takes a stack's functions, from the innermost.
    interpret: fn(&[&str]) -> M,
    /// Randomly keyed, so that a stack's id does not reveal a kernel address.
    hasher: RandomState,
    /// The stacks seen in the open interval, by their addresses.
    known: FxHashMap<Box<[u64]>, KernelStack<M>>,
}

struct KernelStack<M> {
    meaning: M,
    id: i64,
    /// `None` once the namer has them.
    frames: Option<Vec<Arc<Description>>>,
}

impl<M: Clone> KernelStacks<M> {
    pub fn new(namer: Namer, interpret: fn(&[&str]) -> M) -> Self {
        let (hasher, known) = Default::default();
        Self { kernel: Kernel::read(), namer, interpret, hasher, known }
    }

    pub fn are_nameless(&self) -> bool {
        self.kernel.is_hidden()
    }

    pub fn meaning(&mut self, addresses: &[u64]) -> M {
        if let Some(stack) = self.known.get(addresses) {
            return stack.meaning.clone();
        }
        let frames = self.kernel.describe(addresses, false);
        let functions = frames.iter().filter_map(|frame| Some(&*frame.function.as_ref()?.0));
        let meaning = (self.interpret)(&Vec::from_iter(functions));
        let id = (self.hasher.hash_one(addresses) >> 1 | 1) as i64;
        let stack = KernelStack { meaning: meaning.clone(), id, frames: Some(frames) };
        self.known.insert(addresses.into(), stack);
        meaning
    }

    /// The id for a row, or 0. The stack's [`Self::meaning`] must have been asked for.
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
