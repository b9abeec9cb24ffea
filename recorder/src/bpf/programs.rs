//! Running a loaded program by hand, and reading what the kernel counts about one.

use std::fs;
use std::os::fd::{AsFd, AsRawFd};

use anyhow::{Context, Result};
use libbpf_rs::{Object, ProgramInput, ProgramMut};

/// Runs a `raw_tp` program in this thread, and returns its result.
pub fn run_once(program: &ProgramMut<'_>, arguments: &[u64]) -> Result<u32> {
    let mut context: Vec<u8> =
        arguments.iter().flat_map(|argument| argument.to_ne_bytes()).collect();
    let context_in = (!context.is_empty()).then_some(&mut context[..]);
    let output = program
        .test_run(ProgramInput { context_in, ..ProgramInput::default() })
        .with_context(|| format!("cannot run the BPF program {:?}", program.name()))?;
    Ok(output.return_value)
}

#[derive(Default)]
pub struct ProgramStats {
    /// 0 unless someone has turned the kernel's BPF statistics on.
    pub run_ns: u64,
    /// Runs that the kernel skipped, because the program was already running on that CPU.
    pub skipped_runs: u64,
}

impl ProgramStats {
    pub fn of(object: &Object) -> Self {
        let mut stats = Self::default();
        for program in object.progs().filter(|program| program.autoload()) {
            let info =
                fs::read_to_string(format!("/proc/self/fdinfo/{}", program.as_fd().as_raw_fd()))
                    .unwrap_or_default();
            let field = |name| {
                info.lines().find_map(|line| line.strip_prefix(name)?.trim().parse::<u64>().ok())
            };
            stats.run_ns += field("run_time_ns:").unwrap_or(0);
            stats.skipped_runs += field("recursion_misses:").unwrap_or(0);
        }
        stats
    }
}
