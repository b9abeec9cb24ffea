//! What the `stacks` table says of one frame.

use std::sync::Arc;

pub const JIT: &str = "[jit]";
pub const VDSO: &str = "[vdso]";

/// All that a row of `stacks` says of a frame.
#[derive(Clone, Default)]
pub struct Description {
    pub kernel: bool,
    pub binary: Option<Arc<str>>,
    pub build_id: Option<Arc<str>>,
    pub offset: Option<u64>,
    /// The function's name, and the offset from its start.
    pub function: Option<(Box<str>, u64)>,
    /// The file and the line.
    pub source: Option<(Box<str>, u32)>,
}
