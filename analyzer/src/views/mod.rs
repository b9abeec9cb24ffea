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
    /// What happened, the costliest finding first
    ///
    /// After the verdict and the findings come the six disks on which requests spent the most time,
    /// and the first five of each other list. JSON has all of each. A part of latency that is
    /// always 0 has no line, and ≥ marks a request whose start or end was not seen.
    Report(report::Arguments),
    /// When slow I/O clustered, why, and who suffered
    ///
    /// Filters choose the victims, and the evidence always comes from all rows: with --comm
    /// postgres, a backup is still named as the culprit. With offcpu recorded, each stall also
    /// lists the threads that it blocked, and where.
    Stalls(stalls::Arguments),
    /// Which calls blocked on storage, for how long, and why
    ///
    /// A row's total is summed over threads, so it can exceed the recording's length. Its
    /// percentiles are of the calls that blocked, and in a kernel thread each sleep counts as a
    /// call. Sleeps that began before the start or outlasted the stop count only in the total. A
    /// row has a title if that title has nine tenths of its time. The table has the 20 largest
    /// rows, and JSON and CSV have all.
    Waits(waits::Arguments),
    /// Where, when and how it was recorded, and what was lost
    ///
    /// This decodes every page of every table, so use it to check a copy. Other views notice damage
    /// only in what they read.
    Info(args::ViewArgs),
    /// Exact latency percentiles, histograms, series and heat maps
    Latency(latency::Arguments),
    /// btt's stages from Q2Q to Q2C; merges, queue depth, busy time and seeks
    ///
    /// Every figure is per request. Q2Q runs from one request's arrival to the next. G2D is for
    /// requests that were issued without insertion. A write's preflush lies in G2I or G2D, and the
    /// stage `flush` is an empty flush, or the flush after a write's data. The shares from Q2G to
    /// flush add up to Q2C.
    ///
    /// Merges are bios per request. Depth in the kernel counts requests between Q and the final C,
    /// and depth on the device those between D and the data's C, with device-flush commands. The
    /// disk is busy while any request is on the device. A seek is the distance from the end of one
    /// request to the start of the next, in order of issue. With --by or a filter, these count that
    /// group's requests alone.
    Stages(stages::Arguments),
    /// One line for each I/O
    Events(events::Arguments),
    /// Who does how much I/O
    Top(top::Arguments),
    /// Request sizes, and how much is sequential
    ///
    /// Sizes are those after merging and splitting. A request is sequential if it starts where the
    /// same thread's last request of that op on that disk ended. Interleaved streams are therefore
    /// each sequential here, while `iotape stages` shows the seeks that the disk sees.
    Sizes(sizes::Arguments),
    /// Which code paths did I/O, ran, or waited: a flame graph
    ///
    /// Open the SVG in a browser, where a click zooms and Ctrl-F searches. Each stack stands on its
    /// comm. Kernel frames are blue, and end in `[k]`. Widths are samples for cpu, or cycles or
    /// nanoseconds where their periods vary. For waits of any kind they are microseconds, clipped
    /// to --from and --to. Each I/O counts whole, on the disk that it was submitted to unless
    /// --disk chooses another.
    ///
    /// A wait that was unfinished at the stop counts until then, and one of unknown length is left
    /// out, with a note. A row whose stack was lost counts under `[no stack]`. With nothing to
    /// draw, the exit status is 2.
    Flame(flame::Arguments),
    /// Shares of CPU samples, or of blocked time, by function, binary, comm or thread
    ///
    /// `self` is the share in which a function was running, and `children` the share in which it
    /// was anywhere on the stack. Recursion counts once, and an inlined call is a function of its
    /// own. Shares are of all the samples that pass the filters, each weighted by its period. With
    /// --of offcpu, self time goes to the innermost function outside libc.
    ///
    /// A FUNCTION may be shortened, as flush for db::Log::flush(int), if no other fits.
    Profile(profile::Arguments),
    /// How long each thread waited for a CPU
    ///
    /// A thread has a row for each name that it had. "Mostly behind" names the thread that had the
    /// CPU at the end of the waits that add up to most. Others may have run before it.
    Sched(sched::Arguments),
    /// Cycles, instructions, faults and other counters, as perf stat gives them
    ///
    /// Counters are read once a second, and summed over all followed threads. On a whole host,
    /// task-clock counts idle CPUs too. A counter's state is `counted` if it is exact, and `scaled`
    /// if it shared the hardware and was scaled up from the time in which it ran. It has no value
    /// if it never got its turn (`not-counted`) or the machine lacks it (`unavailable`).
    Counters(counters::Arguments),
    /// Which locks threads waited for, and how they were woken
    ///
    /// The table has the first ten of each section: contended locks, priority-inheritance locks,
    /// idle parking and wakes. JSON and CSV have every row, contended locks first.
    ///
    /// A futex is named by the global that holds it (pool+0x28), by its place in a library or a
    /// shared file (queue+0x1008), or else by its address. A shared futex is one lock, whatever
    /// address each process has for it.
    Futex(futex::Arguments),
    /// Which of the kernel's locks threads waited for, and for how long
    Klocks(klocks::Arguments),
    /// How often a tracepoint that --event chose was hit, by any of its fields
    Count(count::Arguments),
    /// The latency of the functions that --func chose
    Funcs(funcs::Arguments),
    /// Rates from /proc, in iostat's, mpstat's and vmstat's terms
    ///
    /// Idle disks and interfaces are left out, and so are partitions unless --disk names them. %CPU
    /// is 100 for one CPU, and memory is a mean over the readings. `-` is a figure that the kernel
    /// did not offer, and `none` a limit that is not set. --cgroup keeps the ancestors that limit
    /// it.
    ///
    /// Rates come from readings a second apart, so --from and --to are good to half a second. A
    /// step in which a counter went back is left out, with a note.
    System(system::Arguments),
    /// Did it get worse, and where? Exits 0 to pass, 1 on a regression, 3 if inconclusive
    ///
    /// Each disk and op has p50, p99 and p99.9 of its total time. device-flush and passthrough are
    /// left out unless --op names them. Queue, device and flush time only show the cause, unless
    /// the policy gates them. Errors regress if the base had none, or if their rate rose. Time in
    /// stalls, and in waits for a lock, must also rise by 2% of the run.
    ///
    /// An interval is the wider of two, each with Bonferroni's allowance for the number of gated
    /// rows: a jackknife over ten blocks of each run's time, at 99%, and Student's t between the
    /// runs, at 95%. The same inputs give the same output.
    Compare(compare::Compare),
    /// Is one recording within a policy's budgets? Exits as compare does
    Check(compare::Check),
    /// Any SQL query over the recording's tables
    Sql(sql::Arguments),
    /// Turn a blktrace, perf, ftrace, biosnoop or iosnoop capture into a recording
    ///
    /// The recording appears whole or not at all. The exit status is 0 if one was written, even an
    /// incomplete one, and otherwise 2.
    ///
    /// Text may be UTF-8 or UTF-16, end its lines in LF, CR LF or CR, and be quoted with >. Blank
    /// lines, # comments and anything above the header or first event are passed over. Other lines
    /// that cannot be read are counted, and their text is not stored. biosnoop.bt needs its header.
    /// iosnoop needs -s or -t, and both if it has no header.
    ///
    /// Text and dumps count time from their own start, so import each alone. Two runs in one file,
    /// and files of different captures, are refused. A pipe is first copied beside TAPE, and events
    /// that are out of order are sorted there, at 40 bytes each.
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
