//! The command line. No other module knows clap.

mod args;
mod parse;
mod resolve;
mod target;

use std::io::{Write, stdout};

use anyhow::{Context, Result};
use clap::{CommandFactory, Parser};

use crate::config::Config;
use args::Args;

pub enum Request {
    Record(Config),
    Check(Config),
    /// The tracepoints that this glob matches.
    ListEvents(String),
    /// Help, a man page or completions were asked for, and have been written.
    Done,
    /// The usage error has been printed.
    BadUsage,
}

pub fn read_request() -> Result<Request> {
    let args = match Args::try_parse() {
        Ok(args) => args,
        Err(usage) => {
            let _ = usage.print();
            return Ok(if usage.use_stderr() { Request::BadUsage } else { Request::Done });
        }
    };
    if let Some(shell) = args.completions {
        // Buffered, since the generator would panic on a closed pipe.
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut Args::command(), "iotape-record", &mut script);
        stdout().write_all(&script)?;
        return Ok(Request::Done);
    }
    if let Some(folder) = &args.man {
        clap_mangen::generate_to(Args::command(), folder)
            .with_context(|| format!("cannot write to {}", folder.display()))?;
        return Ok(Request::Done);
    }
    if let Some(glob) = args.list_events {
        return Ok(Request::ListEvents(glob));
    }
    if args.check {
        return Ok(Request::Check(resolve::resolve(args)));
    }
    let config = resolve::resolve(args);
    resolve::validate(&config)?;
    Ok(Request::Record(config))
}
