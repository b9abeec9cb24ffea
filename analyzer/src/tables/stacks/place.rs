//! Summarises a stack as one kernel function and one user function.

use std::fmt;
use std::hash::Hash;

use iotape_format::tables::LIBC;
use serde::Serialize;

use super::{Frame, NO_STACK};
use crate::tape::Name;

/// Name prefixes, without leading underscores, of the kernel functions that any wait or any I/O
/// goes through, and that so tell nothing about a particular one.
const COMMON: &[&str] = &[
    "bit_wait",
    "blk_mq_submit_bio",
    "bpf_prog_",
    "bpf_trace_run",
    "context_switch",
    "do_wait_for_common",
    "finish_task_switch",
    "io_schedule",
    "out_of_line_wait_on_bit",
    "preempt_schedule",
    "schedule",
    "submit_bh",
    "submit_bio",
    "switch_to",
    "traceiter_",
    "wait_for_common",
    "wait_for_completion",
    "wait_on_bit",
];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Place {
    /// The innermost kernel function that tells what was going on.
    pub kernel: Option<Name>,
    /// The innermost user function outside the C library, or failing that, inside it.
    pub user: Option<Name>,
}

impl Place {
    pub(super) fn from_frames(frames: &[Frame]) -> Self {
        let innermost = |kernel: bool, tells: fn(&Frame) -> bool| {
            let mut side = frames.iter().filter(|frame| frame.kernel == kernel);
            side.clone().find(|frame| tells(frame)).or_else(|| side.next()).map(Frame::name)
        };
        Self { kernel: innermost(true, is_telling), user: innermost(false, is_outside_libc) }
    }
}

/// A stack from the program's innermost frame outwards, or all of it if it has none.
pub fn in_program(frames: &[Frame]) -> &[Frame] {
    &frames[frames.iter().position(|it| !it.kernel && is_outside_libc(it)).unwrap_or(0)..]
}

fn is_telling(frame: &Frame) -> bool {
    frame.function.is_some_and(|name| !begins(name.as_str().trim_start_matches('_'), COMMON))
}

/// An inlined call does not count: it is mostly a library's helper, and shows only in some builds.
pub(super) fn is_outside_libc(frame: &Frame) -> bool {
    match frame.binary_name() {
        _ if frame.is_inlined() || frame.is_truncation() => false,
        Some(_) => !frame.is_in(LIBC),
        None => frame.function.is_some(),
    }
}

fn begins(name: &str, beginnings: &[&str]) -> bool {
    beginnings.iter().any(|beginning| name.starts_with(beginning))
}

/// For example, `jbd2_log_wait_commit from save_page`.
impl fmt::Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match (self.kernel, self.user) {
            (Some(kernel), Some(user)) => write!(formatter, "{kernel} from {user}"),
            (Some(only), None) | (None, Some(only)) => only.fmt(formatter),
            (None, None) => formatter.write_str(NO_STACK),
        }
    }
}
