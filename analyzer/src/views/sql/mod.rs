//! `iotape sql`: any query over all tables. This is the only module that uses polars.

#[cfg(feature = "sql")]
mod advice;
#[cfg(feature = "sql")]
mod casts;
#[cfg(feature = "sql")]
mod columns;
#[cfg(feature = "sql")]
mod dialect;
#[cfg(feature = "sql")]
mod expressions;
#[cfg(feature = "sql")]
mod joins;
#[cfg(feature = "sql")]
mod order;
#[cfg(feature = "sql")]
mod plan;
#[cfg(feature = "sql")]
mod result;
#[cfg(feature = "sql")]
mod rewrite;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::Args;

use crate::views::args::ViewArgs;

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

/// polars' queues hold a number of batches for each thread, and by default a batch of `block` takes
/// 40 MB. Only the environment can change that.
///
/// # Safety
///
/// No other thread may have started.
pub unsafe fn bound_polars_queues() {
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(8);
    for (name, value) in [
        ("POLARS_STREAMING_CHUNK_SIZE", 4_000),
        ("POLARS_ROW_GROUP_PREFETCH_SIZE", 4),
        ("POLARS_MAX_THREADS", threads),
    ] {
        if std::env::var_os(name).is_none() {
            // SAFETY: no other thread can be reading the environment.
            unsafe { std::env::set_var(name, value.to_string()) };
        }
    }
}

pub fn run(Arguments { mut view }: Arguments) -> Result<ExitCode> {
    let query = view.tapes.pop().map(PathBuf::into_os_string).unwrap_or_default();
    ensure!(!view.tapes.is_empty(), "give a recording and then a query: iotape sql TAPE QUERY");
    let query = query.to_str().context("the query is not valid UTF-8")?;
    print_result(&view, query)
}

#[cfg(feature = "sql")]
fn print_result(view: &ViewArgs, query: &str) -> Result<ExitCode> {
    // polars' panics are caught, and become the query's error.
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if !panic.location().is_some_and(|place| place.file().contains("polars-")) {
            report(panic);
        }
    }));
    view.together(&crate::query::Filters::default(), Default::default(), |fleet, printer| {
        printer.draw(&plan::analyse(fleet, query)?)
    })
}

#[cfg(not(feature = "sql"))]
fn print_result(_: &ViewArgs, _: &str) -> Result<ExitCode> {
    anyhow::bail!("this build leaves out sql: `make build` and `cargo install` include it")
}
