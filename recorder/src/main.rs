//! `iotape-record`: streams kernel events through BPF ring buffers into a recording.

mod block;
mod bpf;
mod cgroups;
mod check;
mod cleanup;
mod cli;
mod clock;
mod command;
mod command_cgroup;
mod counters;
mod cpu;
mod disks;
mod funcs;
mod futex;
mod limits;
mod loss;
mod manuals;
mod named;
mod offcpu;
mod open_files;
mod output;
mod own_cgroup;
mod owner;
mod perf;
mod proc;
mod record;
mod sched;
mod signals;
mod source;
mod stacks;
mod symbols;
mod sync;
mod system;
mod tape;
mod terminal;
mod threads;
mod untrusted;
mod user;
mod workload;

use std::process::ExitCode;

use clap::Parser;

use cli::Args;

const FAILED: u8 = 2;
/// With a COMMAND, the usual statuses are the command's.
const FAILED_BESIDE_COMMAND: u8 = 125;

fn main() -> ExitCode {
    open_files::raise_limit();
    let has_command = std::env::args_os().any(|arg| arg == "--");
    let failed = if has_command { FAILED_BESIDE_COMMAND } else { FAILED };
    let status = match Args::try_parse() {
        Ok(args) if args.manuals.is_asked() => args.manuals.write().map(|()| 0),
        Ok(args) if args.check => Ok(if check::run(&args) { 0 } else { failed }),
        Ok(args) => record::run(&args),
        Err(usage) => {
            let _ = usage.print();
            Ok(if usage.use_stderr() { failed } else { 0 })
        }
    };
    ExitCode::from(status.unwrap_or_else(|error| {
        terminal::say(&format!("{error:#}"));
        failed
    }))
}
