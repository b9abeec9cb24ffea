//! The arguments that views share, and how a view is run on its recordings.

use std::collections::BTreeSet;
use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail, ensure};
use clap::builder::{PossibleValue, PossibleValuesParser};
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches, ValueEnum, value_parser};
use iotape_format::Op;

use crate::output::{Format, Printer};
use crate::query::{Filters, Moment, Table};
use crate::tables::stacks::Symbols;
use crate::tape::{Fleet, Tape, follow};
use crate::{parse, units};

pub const FAILURE: u8 = 2;

#[derive(Args)]
pub struct ViewArgs {
    /// One recording or more: each a folder, a tar or zip of it, a folder of those, or - for standard input
    #[arg(value_name = "TAPE", required = true)]
    pub tapes: Vec<PathBuf>,
    /// How to print the result
    #[arg(long, default_value = "table")]
    pub format: Format,
}

#[derive(Args, Clone, Copy, Default)]
#[group(skip)]
pub struct Follow {
    /// Keep printing what a running recorder adds, until it ends; a TAPE of - is its stream
    ///
    /// Each interval gets a table of its own, or one line of JSON. CSV has one header. A request
    /// that hangs shows as last-seen in each interval, and once more when it ends. A killed
    /// recorder looks like a quiet one: after 15 s or three intervals, whichever is longer, a
    /// warning says so and the wait goes on.
    #[arg(long, short)]
    pub follow: bool,
}

#[derive(Args, Clone, Copy, Default)]
#[group(skip)]
pub struct Series {
    /// Give the figures for each interval of this length, such as 10s
    ///
    /// A row counts where it began, and one that was already going on counts in the first interval.
    /// An interval with no row was idle, and one that lacks rows is marked as a gap. There can be
    /// 100,000 intervals.
    #[arg(long, value_name = "DURATION", value_parser = parse::interval_ns, conflicts_with = "follow")]
    pub interval: Option<u64>,
    #[command(flatten)]
    pub follow: Follow,
}

#[derive(Args, Clone, Copy, Default)]
#[group(skip)]
pub struct Hist {
    /// Add a histogram in powers of two
    #[arg(long)]
    pub hist: bool,
}

#[derive(Args, Clone, Default)]
#[group(skip)]
pub struct SymbolArgs {
    /// Name unnamed frames from the binaries and debug files anywhere under DIR, by build ID
    ///
    /// This also adds source lines and inlined calls. Kernel and JIT frames cannot be named later.
    /// A separate debug file is not enough for a binary with gaps in its code, such as Node.js: put
    /// the stripped binary in DIR too.
    #[arg(long, value_name = "DIR")]
    symbols: Vec<PathBuf>,
}

impl SymbolArgs {
    pub fn get(&self) -> Symbols {
        Symbols { folders: self.symbols.clone() }
    }
}

/// Makes an argument `--by`, which takes the keys of these tables.
pub fn by<'a>(tables: impl IntoIterator<Item = &'a Table>) -> PossibleValuesParser {
    let mut seen = BTreeSet::new();
    PossibleValuesParser::new(
        tables.into_iter().flat_map(Table::key_names).filter(|it| seen.insert(*it)),
    )
}

impl ValueEnum for Format {
    fn value_variants<'a>() -> &'a [Self] {
        &[Self::Table, Self::Json, Self::Csv, Self::Markdown]
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(match self {
            Self::Table => "table".into(),
            Self::Json => "json".into(),
            Self::Csv => "csv".into(),
            Self::Markdown => PossibleValue::new("markdown").alias("md"),
        })
    }
}

/// The filters on keys: the key, its value's name, and its help.
const KEY_FILTERS: [(&str, &str, &str); 7] = [
    (
        "disk",
        "NAME",
        "A disk or partition, without those beneath it: sda, sda1, /dev/nvme0n1, vg-lv",
    ),
    ("op", "OP", "The kind of request"),
    ("comm", "NAME", "The thread's name; for I/O, the submitter's"),
    ("pid", "PID", "The PID on the host or, if none matches, in its container"),
    ("tid", "TID", "The thread's ID on the host"),
    ("cgroup", "PATH", "A cgroup and all beneath it"),
    ("file", "PATH", "The file behind I/O: its path, a folder above it, or its name"),
];

impl Args for Filters {
    fn augment_args(command: Command) -> Command {
        let keys = KEY_FILTERS.map(|(key, value_name, help)| {
            let arg =
                Arg::new(key).long(key).value_name(value_name).help(help).action(ArgAction::Append);
            match key {
                "op" => arg
                    .value_parser(PossibleValuesParser::new(Op::ALL.iter().map(|op| op.as_str()))),
                "pid" | "tid" => {
                    arg.value_parser(|text: &str| text.parse::<u64>().map(|id| id.to_string()))
                }
                _ => arg,
            }
            // A comm or a path may hold a comma.
            .value_delimiter(["disk", "op", "pid", "tid"].contains(&key).then_some(','))
        });
        let time =
            |name| Arg::new(name).long(name).value_name("TIME").value_parser(value_parser!(Moment));
        command
            .next_help_heading("Filters (a row must pass each; repeat one to allow several values)")
            .args(keys)
            .arg(Arg::new("in_command").long("in-command").action(ArgAction::SetTrue).help(
                "I/O of the recorded COMMAND: that of its tasks, and the writeback of what they dirtied",
            ))
            .arg(time("from").help(
                "What was still going on at this offset (12.5s), clock time (14:03:07, in the zone of --tz) or RFC 3339 time, or later",
            ))
            .arg(time("to").help("What began before this offset or clock time"))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Filters {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let [from, to] = ["from", "to"].map(|name| matches.get_one(name).copied());
        let filters =
            Self { in_command: matches.get_flag("in_command"), from, to, ..Self::default() };
        let values = |key| matches.get_many::<String>(key).into_iter().flatten();
        Ok(KEY_FILTERS.iter().fold(filters, |filters, (key, ..)| filters.with(key, values(key))))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|filters| *self = filters)
    }
}

impl ViewArgs {
    /// Gives an answer for each recording in turn. `answer` is run afresh if it finds damage, so it
    /// must have read all it needs before it prints.
    pub fn each(
        &self,
        filters: &Filters,
        follow: Follow,
        answer: impl Fn(&Tape, &mut Printer) -> Result<()>,
    ) -> Result<ExitCode> {
        if crate::tape::recordings(&self.tapes).len() == 1 || follow.follow {
            return self
                .together(filters, follow, |fleet, printer| answer(&fleet.tapes[0], printer));
        }
        let (mut printer, mut failures) = (Printer::new(self.format, false), Vec::new());
        for mut tape in filters.open(&self.tapes)? {
            printer.begin_tape(&tape);
            match tape.retry_without_damaged(|tape| answer(tape, &mut printer)) {
                Err(error) if !error.is::<io::Error>() => {
                    printer.pass_over(&format!("{error:#}"));
                    failures.push(format!("{} ({error:#})", tape.host()));
                }
                printed => printed?,
            }
        }
        printer.finish()?;
        ensure!(failures.is_empty(), "there is no answer for {}", units::list(failures, 3));
        Ok(ExitCode::SUCCESS)
    }

    /// Like [`Self::each`], with one answer over the rows of all recordings.
    pub fn together(
        &self,
        filters: &Filters,
        Follow { follow: is_following }: Follow,
        answer: impl Fn(Fleet, &mut Printer) -> Result<()>,
    ) -> Result<ExitCode> {
        let mut printer = Printer::new(self.format, is_following);
        let mut answer = |fleet: Fleet| answer(fleet, &mut printer);
        match (is_following, &self.tapes[..]) {
            (true, [path]) => follow(path, |tape| answer(tape.into()))?,
            (true, _) => bail!("--follow watches one recording at a time"),
            (false, paths) => Fleet::retry_without_damaged(&mut filters.open(paths)?, answer)?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

#[derive(Args, Clone, Copy, Default, PartialEq)]
#[group(skip)]
pub struct Idle {
    /// Also count the time that threads only waited for work
    ///
    /// Those are the futex waits that are not for a lock, and sleeps in epoll_wait and accept.
    #[arg(long = "idle")]
    pub is_kept: bool,
}

impl Idle {
    /// Says what was left out, if anything.
    pub fn note(left_out_ns: u64) -> Option<String> {
        let left_out = units::duration(left_out_ns);
        (left_out_ns > 0).then(|| {
            format!("Threads waited {left_out} for work, which is left out: add --idle to see it.")
        })
    }
}
