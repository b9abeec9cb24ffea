//! Runs a loaded program directly, and reads the kernel's statistics on programs.

use std::fs;
use std::io::{ErrorKind, Read};
use std::os::fd::{AsFd, AsRawFd};
use std::time::Duration;

use anyhow::{Context, Result};
use iotape_format::{Diagnostic, Manifest, manifest};
use libbpf_rs::{Iter, Link, Object, ProgramInput, ProgramMut};

/// How long a program that was running when it was disarmed is given to finish.
pub const SETTLING: Duration = Duration::from_millis(10);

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

/// Runs an `iter/task` program on every thread, and returns what it wrote.
pub fn iterate(link: Option<&Link>) -> Result<Vec<u8>> {
    let mut threads = Iter::new(link.context("the programs cannot list threads")?)?;
    let mut output = Vec::new();
    // The kernel returns EAGAIN after each million threads.
    while let Err(error) = threads.read_to_end(&mut output) {
        if error.kind() != ErrorKind::WouldBlock {
            return Err(error).context("cannot list the threads");
        }
    }
    Ok(output)
}

/// The runs that the kernel skipped, because the program was already running on that CPU.
pub fn skipped_runs(program: impl AsFd) -> u64 {
    statistic(program, "recursion_misses:")
}

fn statistic(program: impl AsFd, name: &str) -> u64 {
    let path = format!("/proc/self/fdinfo/{}", program.as_fd().as_raw_fd());
    let info = fs::read_to_string(path).unwrap_or_default();
    info.lines().find_map(|line| line.strip_prefix(name)?.trim().parse().ok()).unwrap_or(0)
}

#[derive(Default)]
pub struct ProgramStats {
    /// Total run time. 0 unless the kernel's BPF statistics are turned on.
    run_ns: u64,
    skipped_runs: u64,
}

impl ProgramStats {
    pub fn read(object: &Object) -> Self {
        let mut stats = Self::default();
        for program in object.progs().filter(|program| program.autoload()) {
            stats.run_ns += statistic(&program, "run_time_ns:");
            stats.skipped_runs += skipped_runs(&program);
        }
        stats
    }

    pub fn without_run_time(self) -> Self {
        Self { run_ns: 0, ..self }
    }

    pub fn report(self, source: &mut manifest::Source, manifest: &mut Manifest) {
        source.diagnostics.insert(Diagnostic::SkippedProbeRuns.into(), self.skipped_runs);
        if self.run_ns > 0 {
            *manifest.recorder.bpf_ns.get_or_insert(0) += self.run_ns as i64;
        }
    }
}
