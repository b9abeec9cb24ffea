//! `iotape system`: its arguments, and what it prints.

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use super::ViewArgs;
use crate::analyse::system;
use crate::load::Filters;
use crate::render::Format;

#[derive(Args)]
#[group(skip)]
pub struct Arguments {
    #[command(flatten)]
    view: ViewArgs,
    #[command(flatten)]
    options: system::Options,
    #[command(flatten)]
    filters: Filters,
}

pub fn run(Arguments { view, options, filters }: &Arguments) -> Result<ExitCode> {
    super::show(view, |tape| {
        let mut answer = system::analyse(tape, filters, options)?;
        answer.view.rows.are_padded = matches!(view.format, Format::Csv);
        Ok(answer)
    })
}
