//! `iotape funcs`: its arguments, and what it prints.

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use super::ViewArgs;
use super::show;
use crate::analyse::funcs;
use crate::load::Filters;
use crate::render::Format;

#[derive(Args)]
#[group(skip)]
pub struct Arguments {
    #[command(flatten)]
    view: ViewArgs,
    #[command(flatten)]
    options: funcs::Options,
    #[command(flatten)]
    filters: Filters,
}

pub fn run(Arguments { view, options, filters }: &Arguments) -> Result<ExitCode> {
    // A histogram multiplies the lines of a series or of CSV.
    let is_brief = options.interval.is_some() || matches!(view.format, Format::Csv);
    show(view, |tape| funcs::analyse(tape, filters, options, options.hist || !is_brief))
}
