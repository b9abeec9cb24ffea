//! `iotape profile`: its arguments, and what it prints.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use super::ViewArgs;
use crate::analyse::profile::{self, Samples};
use crate::load::{Filters, Tape};

#[derive(Args)]
#[group(skip)]
pub struct Arguments {
    #[command(flatten)]
    view: ViewArgs,
    #[command(flatten)]
    options: profile::Options,
    /// Show how each share changed since this recording
    #[arg(long, value_name = "BASE", conflicts_with = "addresses")]
    diff: Option<PathBuf>,
    /// Keep printing what a running recorder adds, until it ends
    #[arg(long, short)]
    follow: bool,
    #[command(flatten)]
    filters: Filters,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let Arguments { view, options, diff, follow, filters } = arguments;
    let read = |tape: &Tape| Samples::read(tape, filters, options);
    let base =
        diff.as_ref().map(|base| Tape::open(base)?.retry_without_damaged(read)).transpose()?;
    super::print(view, *follow, |tape, printer| {
        Ok(printer.draw(&profile::analyse(read(tape)?, base.as_ref(), options)?)?)
    })
}
