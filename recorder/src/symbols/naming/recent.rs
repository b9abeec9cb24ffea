//! A cache of the stacks that BPF programs have sent, since a row may refer to one long afterwards.

use std::mem;

use rustc_hash::FxHashMap;

use crate::symbols::stack::Stack;

/// The size of a generation, in frames. Two generations are kept at most.
const GENERATION: usize = 500_000;
/// A stack's fixed overhead, counted in frames.
const OVERHEAD: usize = 4;

/// Evicts the least recently used stacks, a generation at a time.
#[derive(Default)]
pub struct Recent {
    young: FxHashMap<i64, Stack>,
    old: FxHashMap<i64, Stack>,
    young_size: usize,
}

impl Recent {
    pub fn insert(&mut self, id: i64, stack: Stack) {
        self.old.remove(&id);
        if self.young_size >= GENERATION {
            self.old = mem::take(&mut self.young);
            self.young_size = 0;
        }
        self.young_size += size(&stack);
        self.young_size -= self.young.insert(id, stack).as_ref().map_or(0, size);
    }

    /// Looks up a stack, and marks it as recently used.
    pub fn get(&mut self, id: i64) -> Option<&mut Stack> {
        if let Some(stack) = self.old.remove(&id) {
            self.insert(id, stack);
        }
        self.young.get_mut(&id)
    }

    /// Looks up a stack without marking it as used.
    pub fn peek(&mut self, id: i64) -> Option<&mut Stack> {
        self.young.get_mut(&id).or(self.old.get_mut(&id))
    }
}

fn size(stack: &Stack) -> usize {
    stack.frames.len() + OVERHEAD
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stack_in_use_outlives_any_number_of_others() {
        let stack =
            || Stack { frames: Vec::new(), interval: 0, is_rough: false, is_truncated: false };
        let mut recent = Recent::default();
        for id in 0..GENERATION as i64 {
            recent.insert(id, stack());
            assert!(id % 1000 != 0 || recent.get(0).is_some());
        }
        assert!(recent.get(1).is_none());
        assert!(recent.young.len() + recent.old.len() <= 2 * GENERATION / OVERHEAD);
    }
}
