//! `iotape flame`: its arguments, and what it prints.

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Args;

use crate::analyse::flame;
use crate::load::{Filters, Fleet, Tape};
use crate::render::{Format, Printer};

#[derive(Args)]
#[group(skip)]
pub struct Arguments {
    /// One recording or more: each a folder, or a .tar or .tar.zst of it
    #[arg(value_name = "TAPE", required = true)]
    tapes: Vec<PathBuf>,
    #[command(flatten)]
    options: flame::Options,
    /// Write to this file instead of standard output
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Print each stack and its weight on a line, instead of an SVG
    #[arg(long)]
    folded: bool,
    /// Colour each frame by how it changed since this recording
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
        *folded || output.is_some() || !io::stdout().is_terminal(),
        "a flame graph is an SVG file: add -o flame.svg or > flame.svg, or --folded for text"
    );
    ensure!(
        arguments.diff.is_none() || arguments.tapes.len() == 1,
        "--diff compares one recording with BASE"
    );
    super::output::check_pages(output, arguments.tapes.iter().chain(&arguments.diff))?;
    let mut tapes = Fleet::open(&arguments.tapes)?;
    let (subject, choice) = options.subject(&tapes, filters)?;
    let analyse = |tape: &Tape| flame::analyse(tape, filters, subject, options);
    let mut answer = Fleet::retry_without_damaged(&mut tapes, |fleet| {
        flame::together(fleet, filters, subject, options)
    })?;
    if let Some(base) = &arguments.diff {
        let base = Tape::open(base)?.retry_without_damaged(analyse)?;
        flame::compare(&mut answer, base, arguments.normalize)?;
    }
    answer.notes.extend(choice);
    Printer::new(Format::Table, false).flame(&answer, *folded, output.as_deref())?;
    Ok(ExitCode::SUCCESS)
}
