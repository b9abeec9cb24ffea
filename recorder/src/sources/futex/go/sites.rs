//! Finds where Go's runtime parks a goroutine on a semaphore, and where it lets it go.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use iced_x86::{Decoder, DecoderOptions};

use super::super::GoProgram;
use crate::symbols::{GoFunctions, Layout, Sections};

/// Parts of the names of the functions through which locks reach `semacquire1`.
const LOCKING: [&str; 2] = ["sync.runtime_SemacquireMutex", "sync.runtime_SemacquireRWMutex"];
const MAX_FUNCTION_BYTES: u64 = 64 << 10;

/// The probes are on calls, which the kernel emulates. A function's first instruction would cost a
/// single step as well.
pub struct Sites {
    /// The offsets in the file of the calls of `queue` and `readyWithTime`.
    pub queue: u64,
    pub ready: u64,
    pub program: GoProgram,
}

impl Sites {
    /// `None` unless the code makes each call in one place. Finding them shows that the addresses are
    /// right, and that a build with a profile has not inlined the functions.
    pub fn find(binary: &File) -> Option<Self> {
        let functions = GoFunctions::read(&Sections::read(binary))?;
        let layout =
            Layout::read(binary).filter(|it| it.is_64_bit && cfg!(target_arch = "x86_64"))?;
        let named = |name: &str| functions.all().find(|it| it.0 == name).map(|it| it.1);
        let call = |caller: &Range<u64>, callee: &Range<u64>| {
            let bytes = caller.end.checked_sub(caller.start)?.min(MAX_FUNCTION_BYTES);
            let mut code = vec![0; bytes as usize];
            binary.read_exact_at(&mut code, layout.offset_of(caller.start)?).ok()?;
            let all = Decoder::with_ip(64, &code, caller.start, DecoderOptions::NONE).into_iter();
            let mut calls =
                all.filter(|it| it.is_call_near() && it.near_branch_target() == callee.start);
            calls.next().filter(|_| calls.next().is_none())
        };
        let acquire = named("runtime.semacquire1")?;
        let queue = call(&acquire, &named("runtime.(*semaRoot).queue")?)?.ip();
        let ready = call(&named("runtime.semrelease1")?, &named("runtime.readyWithTime")?)?.ip();

        let locking = functions.all().filter(|it| LOCKING.iter().any(|part| it.0.contains(part)));
        let calls = Vec::from_iter(locking.filter_map(|it| call(&it.1, &acquire)));
        let mut program = calls.first().map(|_| GoProgram::default())?;
        for (slot, call) in program.lock_calls.iter_mut().zip(calls) {
            *slot = call.next_ip().wrapping_sub(queue).cast_signed();
        }
        Some(Self { queue: layout.offset_of(queue)?, ready: layout.offset_of(ready)?, program })
    }
}
