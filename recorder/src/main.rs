//! `iotape-record`: streams kernel events through BPF ring buffers into a recording.

mod analyzer;
mod bpf;
mod check;
mod cleanup;
mod cli;
mod clock;
mod command;
mod config;
mod flight;
mod host;
mod interval;
mod limits;
mod live;
mod lookup_rows;
mod loss;
mod output;
mod perf;
mod progress;
mod record;
mod signals;
mod source;
mod sources;
mod symbols;
mod tape;
mod terminal;
mod tracepoints;

use std::process::ExitCode;

use cli::Request;

const FAILED: u8 = 2;
/// With a COMMAND, the usual statuses are the command's.
const FAILED_BESIDE_COMMAND: u8 = 125;

fn main() -> ExitCode {
    host::open_files::raise_limit();
    iotape_format::read::silence_decoder_panics();
    let has_command = std::env::args_os().any(|arg| arg == "--");
    let failed = if has_command { FAILED_BESIDE_COMMAND } else { FAILED };
    let status = cli::read_request().and_then(|request| match request {
        Request::Record(config) => record::run(&config),
        Request::Check(config) => Ok(if check::run(&config) { 0 } else { failed }),
        Request::ListEvents(glob) => tracepoints::list(&glob).map(|()| 0),
        Request::Done => Ok(0),
        Request::BadUsage => Ok(failed),
    });
    ExitCode::from(status.unwrap_or_else(|error| {
        terminal::say(&format!("{error:#}"));
        failed
    }))
}
