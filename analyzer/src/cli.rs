//! The program's entry: parses the arguments, runs one view, and gives the exit status.

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use jiff::tz::TimeZone;

use crate::output::printable;
use crate::views::{Command, FAILURE, bound_polars_queues};
use crate::{parse, signals, units};

/// Explains the recordings that iotape-record made. Needs no privileges.
///
/// Start with `iotape report TAPE`. `iotape COMMAND --help` says how to read each command's result.
/// The exit status is 0 if a result was printed, and 2 after an error. compare and check have more.
#[derive(Parser)]
#[command(name = "iotape", version, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Show and read clock times in this zone, such as Europe/Paris, +02:00 or local [default: UTC]
    #[arg(long, global = true, value_name = "ZONE", value_parser = parse::time_zone, help_heading = "Options")]
    tz: Option<TimeZone>,
}

pub fn main() -> ExitCode {
    keep_freed_memory();
    iotape_format::read::silence_decoder_panics();
    let Cli { command, tz } = Cli::parse();
    units::set_time_zone(tz.unwrap_or(TimeZone::UTC));
    if let Command::Sql(_) = command {
        // SAFETY: the first thread is the one that waits for signals, below.
        unsafe { bound_polars_queues() };
    }
    match signals::clean_up_on_termination().and_then(|()| command.run(Cli::command)) {
        Ok(status) => status,
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            let message = printable(&format!("{error:#}"));
            // If standard error is closed too, only the exit status can report the failure.
            let _ = writeln!(io::stderr(), "iotape: {message}");
            ExitCode::from(FAILURE)
        }
    }
}

/// A scan frees and allocates the same few megabytes for each row group. Left alone, glibc hands
/// them back to the kernel each time, and faulting them in again takes a fifth of the run.
fn keep_freed_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    for (option, mib) in [(libc::M_MMAP_THRESHOLD, 32), (libc::M_TRIM_THRESHOLD, 64)] {
        // SAFETY: it takes two integers, and no other thread has started.
        unsafe { libc::mallopt(option, mib << 20) };
    }
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}
