//! `iotape sched`: its arguments, and what it prints.

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use super::ViewArgs;
use super::show;
use crate::analyse::sched;
use crate::load::Filters;

#[derive(Args)]
#[group(skip)]
pub struct Arguments {
    #[command(flatten)]
    view: ViewArgs,
    #[command(flatten)]
    options: sched::Options,
    #[command(flatten)]
    filters: Filters,
}

pub fn run(Arguments { view, options, filters }: &Arguments) -> Result<ExitCode> {
    show(view, |tape| sched::analyse(tape, filters, options))
}
