//! `iotape flame`: how much each code path did, ran or waited.

mod fleet;
mod folded;
mod html;
mod io;
mod paths;
mod sampling;
mod subject;
mod sums;
mod svg;
mod threads;

use std::io::{IsTerminal, Write, stdout};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Args;
pub use folded::folded_stack;
pub use html::Flames;
use subject::Options;

use super::files;
use crate::diagnosis::threads::process_locks;
use crate::output::{Format, Printer};
use crate::query::Filters;
use crate::tables::OFFCPU;
use crate::tape::{Fleet, Tape};
use crate::views::args::SymbolArgs;
use crate::views::section::Source;

pub static OFFCPU_SOURCE: Source = Source {
    findings: process_locks::findings,
    track: Some("Threads asleep, idle ones too, on average"),
    ..Source::new(OFFCPU.name, &[("flame", " --of offcpu", "Which code paths waited")])
};

#[derive(Args)]
#[group(skip)]
pub struct Arguments {
    /// One recording or more: each a folder, a tar or zip of it, a folder of those, or - for standard input
    #[arg(value_name = "TAPE", required = true)]
    tapes: Vec<PathBuf>,
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    symbols: SymbolArgs,
    /// Write to this file instead of standard output
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Print each stack and its weight on a line, instead of an SVG
    ///
    /// FlameGraph, inferno and speedscope read this. Kernel frames end in `_[k]`. The format has no
    /// escapes, so in a name `;` becomes `:`, and `worker 12` becomes `worker_12`. With --diff
    /// there are two columns, the base first.
    #[arg(long)]
    folded: bool,
    /// Colour each frame by how it changed since this recording
    ///
    /// A frame is red if its own weight grew, and blue if it shrank. Paths that are gone have no
    /// width: swap the recordings to draw them. Filters apply to both. Samples of different events
    /// are always scaled to the same total.
    #[arg(long, value_name = "BASE")]
    diff: Option<PathBuf>,
    /// Scale BASE to the same total first, to compare shares
    #[arg(long, requires = "diff")]
    normalize: bool,
    #[command(flatten)]
    filters: Filters,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let Arguments { options, output, folded, filters, .. } = arguments;
    ensure!(
        *folded || output.is_some() || !stdout().is_terminal(),
        "a flame graph is an SVG file: add -o flame.svg or > flame.svg, or --folded for text"
    );
    ensure!(
        arguments.diff.is_none() || arguments.tapes.len() == 1,
        "--diff compares one recording with BASE"
    );
    files::check_pages(output, arguments.tapes.iter().chain(&arguments.diff))?;
    let mut tapes = arguments.filters.open(&arguments.tapes)?;
    let (subject, choice) = options.subject(&tapes, filters)?;
    let symbols = &arguments.symbols.get();
    let analyse = |tape: &Tape| paths::analyse(tape, filters, subject, symbols);
    let mut answer = Fleet::retry_without_damaged(&mut tapes, |fleet| {
        fleet::together(fleet, filters, subject, symbols)
    })?;
    if let Some(base) = &arguments.diff {
        let base = arguments.filters.open_one(base)?.retry_without_damaged(analyse)?;
        paths::compare(&mut answer, base, arguments.normalize)?;
    }
    answer.notes.extend(choice);
    Printer::new(Format::Table, false).warn(&answer)?;
    let text = if *folded { folded::draw(&answer.view) } else { svg::draw(&answer)? };
    match output {
        Some(file) => files::write_page(file, text)?,
        None => stdout().write_all(text.as_bytes())?,
    }
    Ok(ExitCode::SUCCESS)
}
