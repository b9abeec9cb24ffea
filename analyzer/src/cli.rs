//! The command line.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use crate::analyse::{events, info, latency, sizes, stages, stalls, top};
use crate::commands::{self, FAILURE, ViewArgs, gate, print_together, show, show_together};
use crate::load::Filters;
use crate::{render, signals};

/// Explains the recordings that iotape-record made. Needs no privileges.
#[derive(Parser)]
#[command(name = "iotape", version, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// What happened, worst finding first
    Report(commands::report::Arguments),
    /// When slow I/O clustered, why, and who suffered
    Stalls {
        #[command(flatten)]
        view: ViewArgs,
        /// Call I/O slow from this long, such as 10ms [default: 5 times normal, and at least 10ms]
        #[arg(long, value_name = "DURATION", value_parser = crate::parse::duration_ns)]
        slower: Option<u64>,
        #[command(flatten)]
        filters: Filters,
    },
    /// Where, when and how it was recorded, and what was lost
    Info {
        #[command(flatten)]
        view: ViewArgs,
    },
    /// Exact latency percentiles, histograms, series and heat maps
    Latency {
        #[command(flatten)]
        view: ViewArgs,
        #[command(flatten)]
        options: latency::Options,
        #[command(flatten)]
        filters: Filters,
    },
    /// btt's stages from Q2Q to Q2C; merges, queue depth, busy time and seeks
    Stages {
        #[command(flatten)]
        view: ViewArgs,
        #[command(flatten)]
        options: stages::Options,
        #[command(flatten)]
        filters: Filters,
    },
    /// One line for each I/O
    Events {
        #[command(flatten)]
        view: ViewArgs,
        #[command(flatten)]
        options: events::Options,
        /// Keep printing what a running recorder adds, until it ends
        #[arg(long, short)]
        follow: bool,
        #[command(flatten)]
        filters: Filters,
    },
    /// Who does how much I/O
    Top {
        #[command(flatten)]
        view: ViewArgs,
        #[command(flatten)]
        options: top::Options,
        /// Keep printing what a running recorder adds, until it ends
        #[arg(long, short)]
        follow: bool,
        #[command(flatten)]
        filters: Filters,
    },
    /// Request sizes, and how much is sequential
    Sizes {
        #[command(flatten)]
        view: ViewArgs,
        #[command(flatten)]
        options: sizes::Options,
        #[command(flatten)]
        filters: Filters,
    },
    /// Which code paths did I/O, ran, or waited: a flame graph
    Flame(commands::flame::Arguments),
    /// Shares of CPU samples by function, binary, comm or thread
    Profile(commands::profile::Arguments),
    /// How long each thread waited for a CPU
    Sched(commands::sched::Arguments),
    /// Cycles, instructions, faults and other counters, as perf stat gives them
    Counters(commands::counters::Arguments),
    /// Which locks threads waited for, and how they were woken
    Futex(commands::futex::Arguments),
    /// The latency of the functions that --func chose
    Funcs(commands::funcs::Arguments),
    /// Rates from /proc, in iostat's, mpstat's and vmstat's terms
    System(commands::system::Arguments),
    /// Did it get worse, and where? Exits 0 to pass, 1 on a regression, 3 if inconclusive
    Compare(gate::Compare),
    /// Is one recording within a policy's budgets? Exits as compare does
    Check(gate::Check),
    /// Any SQL query over the recording's tables
    Sql(commands::sql::Arguments),
    /// Turn a blktrace, blkparse or biosnoop capture into a recording
    Import(commands::import::Options),
    /// Copy a recording with its names replaced, for sending to a vendor
    Redact(commands::redact::Arguments),
    /// Make a recording, by running iotape-record with these arguments
    #[command(disable_help_flag = true)]
    Record {
        #[arg(value_name = "ARGUMENTS", trailing_var_arg = true, allow_hyphen_values = true)]
        _arguments: Vec<OsString>,
    },
    /// Print the script that completes this command in a shell
    Completions { shell: clap_complete::Shell },
    /// Write the man pages into a folder
    #[command(hide = true)]
    Man { folder: PathBuf },
}

pub fn main() -> ExitCode {
    match run(Cli::parse().command) {
        Ok(status) => status,
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            let message = render::printable(&format!("{error:#}"));
            // If standard error is closed too, only the exit status can report the failure.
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
        // The arguments are passed on as typed, since clap would drop a leading `--`.
        Command::Record { .. } => commands::record::run(std::env::args_os().skip(2)),
        Command::Completions { shell } => {
            commands::manuals::print_completions(Cli::command(), shell)
        }
        Command::Man { folder } => commands::manuals::write_man_pages(Cli::command(), &folder),
    }
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}
