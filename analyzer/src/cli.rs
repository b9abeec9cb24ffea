//! The command line.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};

use crate::analyse::Key;
use crate::load::{Filters, Part};
use crate::render::Format;

/// Explains recordings of block I/O that iotape-record made. Needs no privileges.
#[derive(Parser)]
#[command(name = "iotape", version, max_term_width = 100)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// What happened, worst finding first
    Report {
        #[command(flatten)]
        view: ViewArgs,
        #[command(flatten)]
        filters: Filters,
    },
    /// Where, when and how it was recorded, and what was lost
    Info {
        #[command(flatten)]
        view: ViewArgs,
    },
    /// Exact latency percentiles
    Latency {
        #[command(flatten)]
        view: ViewArgs,
        /// What to group by
        #[arg(long, value_name = "KEYS", value_delimiter = ',', default_value = "disk,op")]
        by: Vec<Key>,
        /// Which part of each request's time to measure
        #[arg(long, default_value = "total")]
        part: Part,
        #[command(flatten)]
        filters: Filters,
    },
    /// Any SQL query over the recording's tables
    Sql {
        #[command(flatten)]
        view: ViewArgs,
        /// Such as "select comm, max(total_ns) from block group by comm"
        query: String,
    },
    /// Make a recording, by running iotape-record with these arguments
    #[command(disable_help_flag = true)]
    Record {
        #[arg(value_name = "ARGUMENTS", trailing_var_arg = true, allow_hyphen_values = true)]
        _arguments: Vec<OsString>,
    },
}

#[derive(Args)]
pub struct ViewArgs {
    /// A recording: its folder, or a .tar or .tar.zst of it
    pub tape: PathBuf,
    /// How to print the result
    #[arg(long, default_value = "table")]
    pub format: Format,
}
