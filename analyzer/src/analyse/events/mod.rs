//! `iotape events`: one line for each I/O.

mod event;
mod first;

use anyhow::{Result, anyhow};
use clap::Args;
use iotape_format::MissingField;
use iotape_format::tables::{BLOCK, STACKS};
use serde::Serialize;

use super::{Answer, fleet_scan};
use crate::load::stacks::{Frame, Stacks, Symbols};
use crate::load::{BlockScan, Damaged, Filters, Fleet, Fold, Io, Ordered};
use crate::parse;
use crate::units::{count, counted};
use event::COLUMNS;
pub use event::Event;
use first::{First, Order};

/// The default limit. Only time order can be listed without holding the rows, so any other order
/// needs a limit.
const RANKED_BY_DEFAULT: usize = 100;

#[derive(Args, Clone)]
#[group(skip)]
pub struct Options {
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
    symbols: Symbols,
}

impl Options {
    fn columns(&self) -> Vec<&'static str> {
        COLUMNS.into_iter().chain(self.stacks.then_some("stack")).collect()
    }

    fn admits(&self, io: &Io) -> bool {
        self.slower.is_none_or(|ns| io.elapsed_ns() >= ns)
            && io.bytes >= self.larger
            && (!self.errors || io.error != 0)
    }
}

/// The result of `iotape events`. The rows may be too many to hold, so they come from
/// [`Self::each`].
#[derive(Serialize)]
pub struct Events<'a> {
    /// How many rows match, including any beyond the limit.
    pub matches: u64,
    #[serde(skip)]
    pub fleet: Fleet<'a>,
    #[serde(skip)]
    scans: Vec<BlockScan<'a>>,
    #[serde(skip)]
    options: &'a Options,
    /// With a limit, the rows themselves.
    #[serde(skip)]
    first: Option<Vec<Io>>,
    /// The stacks of each recording.
    #[serde(skip)]
    stacks: Vec<Stacks>,
}

/// Reads every row that will be listed, so that damage is found before anything is printed.
pub fn analyse<'a>(
    fleet: Fleet<'a>,
    filters: &Filters,
    options: &'a Options,
) -> Result<Answer<Events<'a>>> {
    let mut notes = Vec::new();
    let scans = fleet_scan::scans(fleet, filters, &mut notes)?;
    if options.sort == Order::Time {
        fleet.require_one_clock()?;
    }
    if options.stacks {
        fleet.each(|tape| Stacks::require(tape, BLOCK.name))?;
    }
    let limit = options.limit.or((options.sort != Order::Time).then_some(RANKED_BY_DEFAULT));
    let start = || First::new(options, limit.unwrap_or(0));
    let (mut found, mut stack_ids) = (start(), Vec::new());
    for scan in &scans {
        let mut own = scan.fold(&options.columns(), start)?;
        if own.matches == 0 {
            notes.extend(fleet.about(scan.tape, [why_none(scan, options)?]));
        }
        stack_ids.push(std::mem::take(&mut own.stacks));
        found.merge(own);
    }
    let matches = found.matches;
    if let Some(limit) = limit.map(|limit| limit as u64).filter(|limit| *limit < matches) {
        let [limit, all] = [limit, matches].map(count);
        notes.push(format!("These are the first {limit} of {all}; --limit sets how many."));
    }
    let first = limit.map(|_| found.into_sorted());
    for io in first.iter().flatten() {
        stack_ids[usize::from(io.origin.tape)].extend(io.stack);
    }
    let mut stacks = Vec::new();
    for (tape, ids) in fleet.tapes.iter().zip(stack_ids).filter(|_| options.stacks) {
        let own = Stacks::load(tape, ids, &options.symbols)?;
        notes.extend(fleet.about(tape, own.notes.clone()));
        stacks.push(own);
    }
    let recording = fleet
        .completeness(|source| source == BLOCK.name || (options.stacks && source == STACKS.name))?;
    let view = Events { matches, fleet, scans, options, first, stacks };
    Ok(Answer { recording, view, notes })
}

fn why_none(scan: &BlockScan, options: &Options) -> Result<String> {
    let everything = Options { slower: None, larger: None, errors: false, ..options.clone() };
    match scan.fold(&[], || First::new(&everything, 0))?.matches {
        all @ 1.. if !scan.tape.is_resumed => Ok(format!(
            "Of {}, none meets --slower, --larger or --errors as given.",
            counted(all, "I/O")
        )),
        _ => scan.explain_emptiness(),
    }
}

impl Events<'_> {
    pub fn shows_stacks(&self) -> bool {
        self.options.stacks
    }

    /// Each I/O comes with its frames, if stacks are shown.
    pub fn each(
        &self,
        mut visit: impl FnMut(&Event, Option<&[Frame]>) -> Result<()>,
    ) -> Result<()> {
        // Rows hold 0 for flush time and errors where an imported capture could not observe them.
        let traits = Vec::from_iter(self.fleet.tapes.iter().map(|tape| {
            let host = self.fleet.is_several().then(|| tape.host());
            (host, !tape.lacks(MissingField::FlushTime), !tape.lacks(MissingField::Errors))
        }));
        let event = |io: &Io| {
            let (host, has_flush, has_error) = traits[usize::from(io.origin.tape)];
            let flush_ns = io.flush_ns.filter(|_| has_flush);
            Event { host, flush_ns, error: has_error.then_some(io.error), ..io.into() }
        };
        let frames = |io: &Io| Some(self.stacks.get(usize::from(io.origin.tape))?.frames(io.stack));
        let mut visit = |ios: &[Io]| ios.iter().try_for_each(|io| visit(&event(io), frames(io)));
        if let Some(first) = &self.first {
            return visit(first);
        }
        let keep = |io: &Io, kept: &mut Vec<Io>| kept.extend(self.options.admits(io).then_some(io));
        let outcome = Ordered::together(&self.scans, &self.options.columns())
            .without_progress()
            .visit(keep, visit);
        // Starting afresh without the damaged segment would print rows twice.
        outcome.map_err(|error| match error.is::<Damaged>() {
            true => anyhow!("the recording's files changed while they were being read"),
            false => error,
        })
    }
}
