//! `iotape` explains recordings: `load` reads them, `analyse` turns rows into typed results, and
//! `render` draws those.

mod analyse;
mod cli;
mod commands;
mod errno;
mod frequencies;
mod launch;
mod load;
mod redact;
mod render;
mod signals;
mod typed;
mod units;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use analyse::{events, info, latency, sizes, stages, stalls, top};
use cli::{Cli, Command};
use commands::{print_together, show, show_together};

const FAILURE: u8 = 2;

fn main() -> ExitCode {
    match run(Cli::parse().command) {
        Ok(status) => status,
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            let message = render::printable(&format!("{error:#}"));
            // If standard error is gone too, the status is all that is left to say it with.
            let _ = writeln!(io::stderr(), "iotape: {message}");
            ExitCode::from(FAILURE)
        }
    }
}

fn run(command: Command) -> Result<ExitCode> {
    signals::clean_up_on_termination()?;
    match command {
        Command::Report(arguments) => commands::report::run(&arguments),
        Command::Stalls { view, slower, filters } => {
            show(&view, |tape| stalls::analyse(tape, &filters, slower))
        }
        Command::Info { view } => show(&view, info::analyse),
        Command::Latency { view, options, filters } => {
            show_together(&view, |fleet| latency::analyse(fleet, &filters, &options))
        }
        Command::Stages { view, options, filters } => {
            show(&view, |tape| stages::analyse(tape, &filters, &options))
        }
        Command::Events { view, options, follow, filters } => {
            print_together(&view, follow, |fleet, printer| {
                printer.list(&events::analyse(fleet, &filters, &options)?)
            })
        }
        Command::Top { view, options, follow, filters } => {
            print_together(&view, follow, |fleet, printer| {
                Ok(printer.draw(&top::analyse(fleet, &filters, &options)?)?)
            })
        }
        Command::Sizes { view, options, filters } => {
            show_together(&view, |fleet| sizes::analyse(fleet, &filters, &options))
        }
        Command::Flame(arguments) => commands::flame::run(&arguments),
        Command::Profile(arguments) => commands::profile::run(&arguments),
        Command::Sched(arguments) => commands::sched::run(&arguments),
        Command::Counters(arguments) => commands::counters::run(&arguments),
        Command::Futex(arguments) => commands::futex::run(&arguments),
        Command::Funcs(arguments) => commands::funcs::run(&arguments),
        Command::System(arguments) => commands::system::run(&arguments),
        Command::Compare(compare) => compare.run(),
        Command::Check(check) => check.run(),
        Command::Sql(arguments) => commands::sql::run(arguments),
        Command::Import(options) => commands::import::run(options).map(|()| ExitCode::SUCCESS),
        Command::Redact(arguments) => commands::redact::run(&arguments),
        // The arguments go as typed, since clap would drop a leading `--`.
        Command::Record { .. } => launch::recorder(std::env::args_os().skip(2)),
        Command::Completions { shell } => commands::manuals::print_completions(shell),
        Command::Man { folder } => commands::manuals::write_man_pages(&folder),
    }
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}
