//! `iotape futex`: its arguments, and what it prints.

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use super::ViewArgs;
use crate::analyse::futex::{self, Key};
use crate::load::Filters;

#[derive(Args)]
#[group(skip)]
pub struct Arguments {
    #[command(flatten)]
    view: ViewArgs,
    /// What to group by
    #[arg(long, value_name = "KEYS", value_delimiter = ',', default_value = "lock")]
    by: Vec<Key>,
    #[command(flatten)]
    filters: Filters,
}

pub fn run(Arguments { view, by, filters }: &Arguments) -> Result<ExitCode> {
    super::show(view, |tape| futex::analyse(tape, filters, by))
}
