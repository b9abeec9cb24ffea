//! `iotape sql`: its arguments, and what it prints.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::Args;

use super::ViewArgs;

// clap loses track of a list before a last argument once an option comes between them, so the
// query is parsed as the end of the list.
#[derive(Args)]
#[group(skip)]
#[command(
    override_usage = "iotape sql [OPTIONS] <TAPE>... <QUERY>",
    mut_arg("tapes", |tapes| tapes.help(
        "One recording or more, and then a query such as \"select comm, max(total_ns) from block \
         group by comm\""
    ))
)]
pub struct Arguments {
    #[command(flatten)]
    view: ViewArgs,
}

pub fn run(Arguments { mut view }: Arguments) -> Result<ExitCode> {
    let query = view.tapes.pop().map(PathBuf::into_os_string).unwrap_or_default();
    ensure!(!view.tapes.is_empty(), "give a recording and then a query: iotape sql TAPE QUERY");
    let query = query.to_str().context("the query is not valid UTF-8")?;
    print_result(&view, query)
}

#[cfg(feature = "sql")]
fn print_result(view: &ViewArgs, query: &str) -> Result<ExitCode> {
    super::print_together(view, false, |fleet, printer| {
        printer.query_result(&crate::analyse::sql::analyse(fleet, query)?)
    })
}

#[cfg(not(feature = "sql"))]
fn print_result(_: &ViewArgs, _: &str) -> Result<ExitCode> {
    anyhow::bail!("this build leaves out sql: `make build` and `cargo install` include it")
}
