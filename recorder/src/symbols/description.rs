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
}

/// A source file, and a line in it.
pub type Line = (Box<str>, u32);

#[derive(Clone)]
pub struct Inlined {
    pub function: Box<str>,
    pub source: Option<Line>,
}
