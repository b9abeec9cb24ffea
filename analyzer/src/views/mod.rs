//! The commands. Each has its arguments, its query and its columns in a module of its own.

mod args;
mod charts;
mod compare;
mod count;
mod counters;
mod events;
mod files;
mod flame;
mod funcs;
mod futex;
mod grouped;
mod heat_map;
mod import;
mod info;
mod klocks;
mod latency;
mod manuals;
mod profile;
mod record;
mod redact;
mod report;
mod sched;
mod section;
mod sizes;
mod sql;
mod stages;
mod stalls;
mod system;
mod top;
mod waits;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
pub use args::FAILURE;
use clap::Subcommand;
use section::Source;
pub use sql::bound_polars_queues;

/// What each source besides `block` adds to `report`.
static SOURCES: [&Source; 10] = [
    &waits::SOURCE,
    &profile::SOURCE,
    &flame::OFFCPU_SOURCE,
    &sched::SOURCE,
    &counters::SOURCE,
    &futex::SOURCE,
    &klocks::SOURCE,
    &funcs::SOURCE,
    &count::SOURCE,
    &system::SOURCE,
];

#[derive(Subcommand)]
pub enum Command {
    /// What happened, worst finding first
    Report(report::Arguments),
    /// When slow I/O clustered, why, and who suffered
    Stalls(stalls::Arguments),
    /// Which calls blocked on storage, for how long, and why
    Waits(waits::Arguments),
    /// Where, when and how it was recorded, and what was lost
    Info(args::ViewArgs),
    /// Exact latency percentiles, histograms, series and heat maps
    Latency(latency::Arguments),
    /// btt's stages from Q2Q to Q2C; merges, queue depth, busy time and seeks
    Stages(stages::Arguments),
    /// One line for each I/O
    Events(events::Arguments),
    /// Who does how much I/O
    Top(top::Arguments),
    /// Request sizes, and how much is sequential
    Sizes(sizes::Arguments),
    /// Which code paths did I/O, ran, or waited: a flame graph
    Flame(flame::Arguments),
    /// Shares of CPU samples, or of blocked time, by function, binary, comm or thread
    Profile(profile::Arguments),
    /// How long each thread waited for a CPU
    Sched(sched::Arguments),
    /// Cycles, instructions, faults and other counters, as perf stat gives them
    Counters(counters::Arguments),
    /// Which locks threads waited for, and how they were woken
    Futex(futex::Arguments),
    /// Which of the kernel's locks threads waited for, and for how long
    Klocks(klocks::Arguments),
    /// How often a tracepoint that --event chose was hit, by any of its fields
    Count(count::Arguments),
    /// The latency of the functions that --func chose
    Funcs(funcs::Arguments),
    /// Rates from /proc, in iostat's, mpstat's and vmstat's terms
    System(system::Arguments),
    /// Did it get worse, and where? Exits 0 to pass, 1 on a regression, 3 if inconclusive
    Compare(compare::Compare),
    /// Is one recording within a policy's budgets? Exits as compare does
    Check(compare::Check),
    /// Any SQL query over the recording's tables
    Sql(sql::Arguments),
    /// Turn a blktrace, perf, ftrace, biosnoop or iosnoop capture into a recording
    Import(import::Options),
    /// Copy a recording with its names replaced, for sending to a vendor
    Redact(redact::Arguments),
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

impl Command {
    /// `definition` gives the whole command line, for its manuals.
    pub fn run(self, definition: fn() -> clap::Command) -> Result<ExitCode> {
        match self {
            Self::Report(arguments) => report::run(&arguments, &SOURCES),
            Self::Stalls(arguments) => stalls::run(&arguments),
            Self::Waits(arguments) => waits::run(&arguments),
            Self::Info(view) => info::run(&view),
            Self::Latency(arguments) => latency::run(&arguments),
            Self::Stages(arguments) => stages::run(&arguments),
            Self::Events(arguments) => events::run(&arguments),
            Self::Top(arguments) => top::run(&arguments),
            Self::Sizes(arguments) => sizes::run(&arguments),
            Self::Flame(arguments) => flame::run(&arguments),
            Self::Profile(arguments) => profile::run(&arguments),
            Self::Sched(arguments) => sched::run(&arguments),
            Self::Counters(arguments) => counters::run(&arguments),
            Self::Futex(arguments) => futex::run(&arguments),
            Self::Klocks(arguments) => klocks::run(&arguments),
            Self::Count(arguments) => count::run(&arguments),
            Self::Funcs(arguments) => funcs::run(&arguments),
            Self::System(arguments) => system::run(&arguments),
            Self::Compare(compare) => compare.run(),
            Self::Check(check) => check.run(),
            Self::Sql(arguments) => sql::run(arguments),
            Self::Import(options) => import::run(options).map(|()| ExitCode::SUCCESS),
            Self::Redact(arguments) => redact::run(&arguments),
            // The arguments are passed on as typed, since clap would drop a leading `--`.
            Self::Record { .. } => record::run(std::env::args_os().skip(2)),
            Self::Completions { shell } => manuals::print_completions(definition(), shell),
            Self::Man { folder } => manuals::write_man_pages(definition(), &folder),
        }
    }
}
