//! What the benchmarks share.

pub mod meter;
mod seeds;
mod spread;

use std::fs;
use std::path::Path;
use std::process::{Command, ExitCode};

use crate::{checkout, namespace, run};
pub use seeds::Seeds;
pub use spread::{Spread, median};

/// One line of the closing table.
pub struct Verdict {
    pub target: &'static str,
    pub measured: String,
    /// `None` if it could not be measured.
    pub is_met: Option<bool>,
}

/// Prints the closing table, and fails if a target was missed.
pub fn conclude(verdicts: &[Verdict]) -> ExitCode {
    println!();
    for Verdict { target, measured, is_met } in verdicts {
        let word = is_met.map_or("not run", |is_met| if is_met { "met" } else { "MISSED" });
        println!("{word:<8} {target:<60} {measured}");
    }
    ExitCode::from(u8::from(verdicts.iter().any(|verdict| verdict.is_met == Some(false))))
}

/// Runs a tracer's `script` with `output` as `$0`, and the folder of libbpf-tools as `$PEERS`.
pub fn tracer_command(script: &str, output: &Path) -> Command {
    // Neither may be a child of the tracer, to which its time would be charged.
    namespace::mount_tracefs();
    let peers = run(&mut Command::new(checkout().join("scripts/fetch-peers")));
    let mut command = Command::new("bash");
    command.env("PEERS", peers.trim()).args(["-c", script]).arg(output);
    command
}

/// Whether a tracer has attached to anything yet.
pub fn has_attached(pid: u32) -> bool {
    let files = fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
    let mut targets = files.filter_map(|file| fs::read_link(file.path()).ok());
    targets.any(|target| {
        ["bpf_link", "perf_event"].iter().any(|kind| target.to_string_lossy().contains(kind))
    })
}
