//! `iotape counters`: its arguments, and what it prints.

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use super::ViewArgs;
use super::show;
use crate::analyse::counters;
use crate::load::{Filters, Moment};
use crate::parse;

#[derive(Args)]
#[group(skip)]
pub struct Arguments {
    #[command(flatten)]
    view: ViewArgs,
    /// Give the figures for each interval of this length, such as 10s
    #[arg(long, value_name = "DURATION", value_parser = parse::interval_ns)]
    interval: Option<u64>,
    /// Readings that ended after this offset (12.5s) or clock time (14:03:07, UTC by default)
    #[arg(long, value_name = "TIME")]
    from: Option<Moment>,
    /// Readings that began before this offset or clock time
    #[arg(long, value_name = "TIME")]
    to: Option<Moment>,
}

pub fn run(Arguments { view, interval, from, to }: &Arguments) -> Result<ExitCode> {
    let filters = Filters { from: *from, to: *to, ..Filters::default() };
    show(view, |tape| counters::analyse(tape, &filters, *interval))
}
