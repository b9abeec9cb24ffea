//! What the `stacks` table says of one frame.

use std::sync::Arc;

pub const JIT: &str = "[jit]";
pub const VDSO: &str = "[vdso]";

#[derive(Clone, Default)]
pub struct Description {
    pub kernel: bool,
    pub binary: Option<Arc<str>>,
    pub build_id: Option<Arc<str>>,
    pub offset: Option<u64>,
    /// The function's name, and the offset from its start.
    pub function: Option<(Box<str>, u64)>,
    pub source: Option<Line>,
    /// The calls that were inlined at this instruction, from the innermost outwards.
    pub inlined: Vec<Inlined>,
    /// The start of the function that this instruction calls directly.
    pub callee: Option<Arc<Description>>,
}

impl Description {
    /// The function that this frame called, if `inner` is another. It then left by a tail call, as
    /// one that ends by releasing a lock does.
    pub fn tail_caller_of(&self, inner: &Self) -> Option<&Arc<Self>> {
        let start =
            inner.offset?.checked_sub(inner.function.as_ref().map_or(0, |(_, offset)| *offset));
        let is_known = inner.function.is_some() || inner.binary != self.binary;
        self.callee
            .as_ref()
            .filter(|it| is_known && (&it.binary, it.offset) != (&inner.binary, start))
    }
}

/// A source file, and a line in it.
pub type Line = (Box<str>, u32);

#[derive(Clone)]
pub struct Inlined {
    pub function: Box<str>,
    pub source: Option<Line>,
}
