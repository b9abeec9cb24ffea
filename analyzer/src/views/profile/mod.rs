//! `iotape profile`: where threads ran, or were blocked.

mod annotate;
mod focus;
mod label;
mod page;
mod samples;
mod shares;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::builder::PossibleValuesParser;
use clap::{Args, ValueEnum};
use label::{Breakdown, Label};
use samples::{Of, Samples};
use serde::Serialize;
use shares::{Row, Shares};

use crate::caveat::Caveat;
use crate::diagnosis::threads::cpu;
use crate::query::{Filters, Key};
use crate::tables::{CPU, SCHED};
use crate::tape::{Answer, Name, Tape};
use crate::views::args::{Follow, Idle, SymbolArgs, ViewArgs};
use crate::views::section::Source;

pub static SOURCE: Source = Source {
    // With `sched`, that source makes these findings.
    findings: |tape, filters| {
        if SCHED.is_in(tape) { Ok(Vec::new()) } else { cpu::findings(tape, filters) }
    },
    track: Some("CPU samples a second"),
    ..Source::new(
        CPU.name,
        &[("flame", " --of cpu", "Which code paths ran"), ("profile", "", "Which functions ran")],
    )
};

#[derive(Args)]
#[group(skip)]
pub struct Arguments {
    #[command(flatten)]
    view: ViewArgs,
    #[command(flatten)]
    options: Options,
    /// Show how each share changed since this recording
    ///
    /// Rows are ranked by the change, in percentage points. Functions are matched by name, and
    /// binaries and source files without their folders, so two builds compare.
    #[arg(long, value_name = "BASE", conflicts_with = "addresses")]
    diff: Option<PathBuf>,
    #[command(flatten)]
    follow: Follow,
    #[command(flatten)]
    filters: Filters,
}

#[derive(Args)]
#[group(skip)]
struct Options {
    /// What to give shares of
    #[arg(long, default_value = "cpu")]
    of: Of,
    #[command(flatten)]
    idle: Idle,
    /// What to group by: function, binary, or keys of the threads
    #[arg(
        long,
        value_name = "KEYS",
        value_delimiter = ',',
        default_value = "function",
        group = "breakdown"
    )]
    #[arg(value_parser = PossibleValuesParser::new(["function", "binary"].into_iter().chain(CPU.key_names())))]
    by: Vec<String>,
    /// Who called this function
    #[arg(long, value_name = "FUNCTION", group = "breakdown")]
    callers: Option<String>,
    /// What this function called
    #[arg(long, value_name = "FUNCTION", group = "breakdown")]
    callees: Option<String>,
    /// The source lines at which this function ran
    #[arg(long, value_name = "FUNCTION", group = "breakdown")]
    lines: Option<String>,
    /// The instructions at which this function ran
    #[arg(long, value_name = "FUNCTION", group = "breakdown")]
    addresses: Option<String>,
    /// All of this function's instructions and source lines, each with its share of the function
    ///
    /// It decodes x86-64 and arm64. A sample tends to land just after the instruction that was
    /// slow. > marks instructions with 5% of the function, or else the hottest, and a bar marks
    /// each level of inlining. Stretches in which none has 0.5% are folded. Kernel, vDSO and JIT
    /// code cannot be annotated.
    ///
    /// A recording holds no code. The binary is read from where it was, or from under --symbols,
    /// and only if its build ID matches. Lines come from its DWARF, or from a debug file under
    /// --symbols or /usr/lib/debug/.build-id. Source text is read from the paths that those give,
    /// relative ones from the current folder.
    #[arg(long, value_name = "FUNCTION", group = "breakdown")]
    #[arg(conflicts_with_all = ["diff", "follow", "sort", "limit"])]
    annotate: Option<String>,
    /// The share to rank by [default: children for callers and callees, otherwise self]
    #[arg(long)]
    sort: Option<Rank>,
    /// Only the first N rows [default: 20 in a table, otherwise all]
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<usize>,
    #[command(flatten)]
    symbols: SymbolArgs,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Rank {
    /// The samples in which it was running
    #[value(name = "self")]
    Own,
    /// Those in which it was anywhere on the stack
    Children,
}

struct Profile<'a> {
    breakdown: Breakdown,
    keys: &'a [Key],
    limit: Option<usize>,
    samples: Samples,
    all: Shares,
    base_samples: Option<u64>,
    /// The function whose callers, callees, lines or addresses the rows are.
    focus: Option<Focus>,
    rows: Vec<Row>,
}

#[derive(Serialize)]
struct Focus {
    function: Name,
    #[serde(flatten)]
    shares: Shares,
}

impl Options {
    /// The chosen breakdown, with the function as typed if the breakdown is of one function.
    fn breakdown(&self) -> (Breakdown, Option<&str>) {
        let of_one = [
            (Breakdown::Callers, &self.callers),
            (Breakdown::Callees, &self.callees),
            (Breakdown::Lines, &self.lines),
            (Breakdown::Addresses, &self.addresses),
            (Breakdown::Addresses, &self.annotate),
        ];
        let chosen = of_one.into_iter().find(|(_, typed)| typed.is_some());
        let by = match &self.by[..] {
            [by] if by == "function" => Breakdown::Functions,
            [by] if by == "binary" => Breakdown::Binaries,
            _ => Breakdown::Keys,
        };
        chosen.map_or((by, None), |(it, typed)| (it, typed.as_deref()))
    }
}

pub fn run(Arguments { view, options, diff, follow, filters }: &Arguments) -> Result<ExitCode> {
    let keys = (options.breakdown().0 == Breakdown::Keys)
        .then(|| options.of.table().keys_named(&options.by))
        .transpose()?;
    ensure!(options.of == Of::Offcpu || !options.idle.is_kept, "--idle is only for --of offcpu");
    ensure!(
        diff.is_none() || !keys.iter().flatten().any(|key| [Key::PID, Key::TID].contains(key)),
        "threads' numbers differ between recordings: use --diff with --by comm"
    );
    ensure!(
        keys.is_none() || (options.sort.is_none() && options.symbols.get().folders.is_empty()),
        "--sort and --symbols are for functions and binaries: leave them out with this --by"
    );
    let read = |tape: &Tape| Samples::read(tape, filters, keys.as_deref(), options);
    let base = diff
        .as_ref()
        .map(|base| filters.open_one(base)?.retry_without_damaged(read))
        .transpose()?;
    view.each(filters, *follow, |tape, printer| {
        let keys = keys.as_deref().unwrap_or_default();
        let profile = analyse(read(tape)?, base.as_ref(), keys, options);
        match options.annotate {
            Some(_) => printer.draw(&annotate::annotate(profile, &options.symbols.get())?),
            None => printer.draw(&profile),
        }
    })
}

fn analyse<'a>(
    mut read: Answer<Samples>,
    base: Option<&Answer<Samples>>,
    keys: &'a [Key],
    options: &Options,
) -> Answer<Profile<'a>> {
    if let Some(base) = base {
        read.add_caveats_of_base(base);
    }
    let Answer { recording, view: samples, mut notes } = read;
    let base = base.map(|base| &base.view);
    let (breakdown, typed) = options.breakdown();
    let names = [Some(&samples), base].into_iter().flatten().flat_map(Samples::functions);
    let function = typed.and_then(|typed| focus::find(typed, &names.collect(), &mut notes));

    let mut rows = shares::rows(&samples, base, breakdown, function);
    notes.extend(function.and_then(|function| focus::caveat(breakdown, function, &rows)));
    let of_calls = matches!(breakdown, Breakdown::Callers | Breakdown::Callees);
    shares::rank(
        &mut rows,
        options.sort.unwrap_or(if of_calls { Rank::Children } else { Rank::Own }),
    );
    notes.extend(Caveat::truncate(&mut rows, options.limit));
    let all = shares::of(&samples, |_| Some(true));
    let focus = function.map(|function| Focus {
        function,
        shares: shares::of(&samples, |frames| {
            let depth = frames.iter().position(|frame| frame.name() == function)?;
            Some(depth < breakdown.running(frames).len())
        }),
    });
    let (limit, base_samples) = (options.limit, base.map(|base| base.total.samples));
    Answer {
        recording,
        view: Profile { breakdown, keys, limit, samples, all, base_samples, focus, rows },
        notes,
    }
}
