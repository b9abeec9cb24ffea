//! `iotape events`: one line for each I/O.

mod lines;

use std::cmp::Reverse;
use std::io::Write;
use std::process::ExitCode;

use anyhow::{Result, anyhow, ensure};
use clap::{Args, ValueEnum};
use iotape_format::tables::STACKS;
use rustc_hash::FxHashSet;
use serde_json::{Value, json};

use super::flame::folded_stack;
use super::grouped::scans;
use crate::caveat::{Caveat, Caveats};
use crate::merge::{Merge, merge_fields};
use crate::output::{Columns, Format, Section, View};
use crate::parse;
use crate::query::{Filters, Ordered, Predicate, Scan, Timed, TopN};
use crate::tables::BLOCK;
use crate::tables::block::{Io, Part};
use crate::tables::stacks::{Frame, Stacks};
use crate::tape::{Answer, Damaged, Fleet, Name, Origin, Rows};
use crate::units::counted;
use crate::views::args::{Follow, SymbolArgs, ViewArgs};

/// The default limit. Only time order can be listed without holding the rows, so any other order
/// needs a limit.
const RANKED_BY_DEFAULT: usize = 100;

const COLUMNS: [&str; 18] = [
    "time_ns",
    "disk",
    "partition",
    "op",
    "rwbs",
    "sector",
    "bytes",
    "bios",
    "pid",
    "tid",
    "comm",
    "cgroup",
    "file",
    "state",
    "error",
    "queue_ns",
    "device_ns",
    "flush_ns",
];

#[derive(Args)]
#[group(skip)]
pub struct Arguments {
    #[command(flatten)]
    view: ViewArgs,
    /// Only I/O that took at least this long, such as 10ms
    #[arg(long, value_name = "DURATION", value_parser = parse::duration_ns)]
    slower: Option<u64>,
    /// Only I/O of at least this size, such as 64k
    #[arg(long, value_name = "SIZE", value_parser = iotape_format::parse_size)]
    larger: Option<u64>,
    /// Only I/O that failed
    #[arg(long)]
    errors: bool,
    /// The order of the lines
    #[arg(long, default_value = "time", conflicts_with = "follow")]
    sort: Order,
    /// Only the first N lines [default: all in order of time, otherwise 100]
    #[arg(long, short = 'n', value_name = "N", conflicts_with = "follow")]
    limit: Option<usize>,
    /// Show the stack that submitted each I/O
    #[arg(long)]
    stacks: bool,
    #[command(flatten)]
    symbols: SymbolArgs,
    #[command(flatten)]
    follow: Follow,
    #[command(flatten)]
    filters: Filters,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Order {
    /// Earliest first
    Time,
    /// Slowest first
    #[value(alias = "latency")]
    Total,
    /// Longest queue time first
    Queue,
    /// Longest device time first
    Device,
    /// Longest flush time first
    Flush,
    /// Largest first
    #[value(alias = "bytes")]
    Size,
}

type Rank = (Reverse<Option<u64>>, i64, u64, Name, Name, Origin);

impl Order {
    fn rank(self, io: &Io) -> Rank {
        let amount = match self {
            Self::Time => None,
            Self::Total => Some(io.elapsed_ns()),
            Self::Queue => io.queue_ns,
            Self::Device => io.device_ns,
            Self::Flush => io.flush_ns,
            Self::Size => io.bytes,
        };
        (Reverse(amount), io.time_ns, io.sector.unwrap_or(0), io.disk, io.op, io.origin)
    }
}

impl Timed for Io {
    fn place(&self) -> (i64, u64) {
        (self.time_ns, self.sector.unwrap_or(0))
    }
}

#[derive(Default)]
struct Matches {
    count: u64,
    /// With a limit, the rows themselves. Otherwise, the IDs of their stacks.
    first: TopN<Rank, Io>,
    stacks: FxHashSet<i64>,
}
merge_fields!(Matches: count, first, stacks);

struct Events<'a> {
    arguments: &'a Arguments,
    fleet: Fleet<'a>,
    scans: Vec<Scan<'a>>,
    /// How many rows match, including any beyond the limit.
    matches: u64,
    first: Option<Vec<Io>>,
    /// The stacks of each recording.
    stacks: Vec<Stacks>,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    ensure!(
        arguments.stacks || arguments.symbols.get().folders.is_empty(),
        "--symbols needs --stacks"
    );
    arguments.view.together(&arguments.filters, arguments.follow, |fleet, printer| {
        printer.draw(&analyse(fleet, arguments)?)
    })
}

/// Reads every row that will be listed, so that damage is found before anything is printed.
fn analyse<'a>(fleet: Fleet<'a>, arguments: &'a Arguments) -> Result<Answer<Events<'a>>> {
    let &Arguments { slower, larger, errors, sort, limit, stacks: has_stacks, .. } = arguments;
    let mut notes = Caveats::default();
    let filtered = scans(&BLOCK, fleet, &arguments.filters, &mut notes)?;
    if sort == Order::Time {
        fleet.require_one_clock()?;
    }
    if has_stacks {
        fleet.each(|tape| Stacks::require(tape, BLOCK.name))?;
    }
    let limit = limit.or((sort != Order::Time).then_some(RANKED_BY_DEFAULT));
    let is_wanted = Predicate::new(arguments.columns(), move |io: &Io| {
        io.elapsed_ns() >= slower.unwrap_or(0) && io.bytes >= larger && (!errors || io.error != 0)
    });
    let add = |matches: &mut Matches, rows: Rows| {
        matches.count += rows.selected.len() as u64;
        match limit {
            Some(limit) => {
                rows.for_each(|io: &Io| matches.first.offer(limit, sort.rank(io), || *io))
            }
            None => rows.for_each(|io: &Io| matches.stacks.extend(io.stack)),
        }
    };
    let (mut scans, mut all, mut stack_ids) = (Vec::new(), Matches::default(), Vec::new());
    for scan in &filtered {
        let wanted = scan.and(is_wanted.clone());
        let mut own = wanted.fold([], add).finish()?;
        if own.count == 0 {
            notes.extend(fleet.about(scan.tape, [why_none(scan)?]));
        }
        stack_ids.push(std::mem::take(&mut own.stacks));
        all.merge(own);
        scans.push(wanted);
    }
    let shown = limit.map_or(all.count, |limit| limit as u64);
    notes.push_if(shown < all.count, Caveat::FirstRows { shown, all: all.count });
    notes.push_if(shown < all.count && arguments.limit.is_none(), "--limit sets how many.");
    let first = limit.map(|_| all.first.into_sorted());
    first.iter().flatten().for_each(|io| stack_ids[usize::from(io.origin.tape)].extend(io.stack));
    let mut stacks = Vec::new();
    for (tape, ids) in fleet.tapes.iter().zip(stack_ids).filter(|_| has_stacks) {
        let own = Stacks::load(tape, ids, &arguments.symbols.get())?;
        notes.extend(fleet.about(tape, own.notes.clone()));
        stacks.push(own);
    }
    let recording =
        fleet.completeness(|it| it == BLOCK.name || (has_stacks && it == STACKS.name))?;
    Ok(Answer {
        recording,
        view: Events { arguments, fleet, scans, matches: all.count, first, stacks },
        notes,
    })
}

fn why_none(scan: &Scan) -> Result<Caveat> {
    match scan.fold([], |all: &mut u64, rows| *all += rows.selected.len() as u64).finish()? {
        all @ 1.. if !scan.tape.is_resumed => Ok(format!(
            "Of {}, none meets --slower, --larger or --errors as given.",
            counted(all, "I/O")
        )
        .into()),
        _ => scan.explain_emptiness(),
    }
}

impl Arguments {
    fn columns(&self) -> impl Iterator<Item = &'static str> + use<> {
        COLUMNS.into_iter().chain(self.stacks.then_some("stack"))
    }
}

impl Events<'_> {
    /// `None` unless stacks are shown.
    fn frames(&self, io: &Io) -> Option<&[Frame]> {
        Some(self.stacks.get(usize::from(io.origin.tape))?.frames(io.stack))
    }
}

/// The columns of a request, which `report` lists too.
pub fn columns<'a>(columns: Columns<'a, Io>) -> Columns<'a, Io> {
    columns
        .time("time", |io| io.time_ns)
        .with("disk", |io| io.disk)
        .with("partition", |io| io.partition)
        .with("op", |io| io.op)
        .with("rwbs", |io| io.rwbs)
        .with("sector", |io| io.sector)
        .with("bytes", |io| io.bytes)
        .with("bios", |io| io.bios)
        .with("pid", |io| io.pid)
        .with("tid", |io| io.tid)
        .with("comm", |io| io.comm)
        .with("cgroup", |io| io.cgroup)
        .with("file", |io| io.file)
        .with("state", |io| io.state)
        .with("error", Io::observed_error)
        .with("queue_ns", |io| io.queue_ns)
        .with("device_ns", |io| io.device_ns)
        .with("flush_ns", |io| io.part_ns(Part::Flush))
        .with("total_ns", Io::total_ns)
        .with("elapsed_ns", Io::elapsed_ns)
        .with("lower_bound", Io::is_lower_bound)
}

impl View for Events<'_> {
    type Row = Io;
    const IS_LONG: bool = true;

    fn columns(&self) -> Columns<'_, Io> {
        let host = Columns::<Io>::new()
            .when(self.fleet.is_several(), |it| it.with("host", |io| io.origin.host));
        columns(host).when(self.arguments.stacks, |it| match self.arguments.view.format {
            Format::Json => it.with("stack", |io| json!(self.frames(io))),
            _ => it.with("stack", |io| self.frames(io).map(folded_stack)),
        })
    }

    fn each_row(&self, mut visit: impl FnMut(&Io) -> Result<()>) -> Result<()> {
        if let Some(first) = &self.first {
            return first.iter().try_for_each(visit);
        }
        let ordered = Ordered::new(&self.scans, []).without_progress();
        let outcome = ordered.visit(
            |rows, all| rows.for_each(|io: &Io| all.push(*io)),
            |ios| ios.iter().try_for_each(&mut visit),
        );
        // Starting afresh without the damaged segment would print rows twice.
        outcome.map_err(|error| match error.is::<Damaged>() {
            true => anyhow!("the recording's files changed while they were being read"),
            false => error,
        })
    }

    fn facts(&self) -> Value {
        json!({ "matches": self.matches })
    }

    fn page(&self) -> impl IntoIterator<Item = Section> {
        []
    }

    fn write_text(&self, is_first: bool, out: &mut dyn Write) -> Result<bool> {
        let lines = lines::Lines::new(self.fleet);
        if self.matches > 0 && is_first {
            lines.write_headings(out)?;
        }
        self.each_row(|io| Ok(lines.write(io, self.frames(io), out)?))?;
        Ok(self.matches > 0)
    }

    fn write_markdown(&self, out: &mut dyn Write) -> Result<()> {
        self.write_text_as_code(out)
    }
}
