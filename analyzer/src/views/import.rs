//! `iotape import`: its arguments, and what it says when it is done.

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use indicatif::{ProgressBar, ProgressFinish};
use iotape_format::read::Segment;
use iotape_format::tables::BLOCK;

use crate::output::printable;
use crate::query::since_epoch;
use crate::tape::{Completeness, Tape};
use crate::units::{self, counted};

#[derive(Args)]
#[group(skip)]
pub struct Options {
    /// A capture, plain, gzip or zstd; the folder or base name of blktrace's files; or - for
    /// standard input
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// The recording to make
    #[arg(long, short, value_name = "TAPE")]
    output: PathBuf,
    /// Replace a recording that is already at TAPE
    #[arg(long)]
    force: bool,
    /// When the capture's first event or line happened, such as 2025-06-01T14:03:07+02:00
    #[arg(long, value_name = "TIME", value_parser = wall_clock_ns)]
    start: Option<i64>,
    /// No CPU's events were left out, so requests that never complete are hung
    #[arg(long)]
    all_cpus: bool,
    /// Give a disk another name, such as 8:0=sda
    ///
    /// Disks are named after blktrace's files, blkparse's trailer or biosnoop's column, and
    /// otherwise by major:minor.
    #[arg(long, value_name = "OLD=NEW", value_parser = pair)]
    rename: Vec<(String, String)>,
    /// The host that the capture was made on
    #[arg(long, value_name = "NAME")]
    host: Option<String>,
    /// Store a label in the manifest
    #[arg(long = "label", value_name = "KEY=VALUE", value_parser = pair)]
    labels: Vec<(String, String)>,
}

pub fn run(options: Options) -> Result<()> {
    let Options { files, output, force, start: start_ns, all_cpus, rename: renames, host, labels } =
        options;
    let host = host.unwrap_or_default();
    let options =
        iotape_import::Options { force, host, labels, start_ns, has_all_cpus: all_cpus, renames };
    let spinner =
        ProgressBar::new_spinner().with_message("Importing").with_finish(ProgressFinish::AndClear);
    spinner.enable_steady_tick(Duration::from_millis(200));
    iotape_import::import(&files, &output, &options)?;
    drop(spinner);

    let tape = Tape::open(&output, iotape_format::read::Intervals::All)?;
    let rows = counted(tape.segments(BLOCK.name).iter().map(Segment::rows).sum(), "row");
    let disks = units::list(tape.manifest().disks.iter().map(|disk| &disk.name), 8);
    let reasons = Completeness::from_tape(&tape, |_| true)?.reasons;
    let summary = [format!("Wrote {rows} of {disks} to {}.", output.display())].into_iter();
    let warnings = reasons.into_iter().map(|reason| format!("Warning: {reason}"));
    for line in summary.chain(tape.import_note()).chain(warnings) {
        writeln!(io::stderr(), "{}", printable(&line))?;
    }
    Ok(())
}

fn wall_clock_ns(text: &str) -> Result<i64, &'static str> {
    let time_ns = since_epoch(text).and_then(|ns| ns.try_into().ok());
    time_ns.ok_or("write it like 2025-06-01T14:03:07+02:00, or without an offset for UTC")
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').unwrap_or_default();
    let is_whole = !key.is_empty() && !value.is_empty();
    is_whole.then(|| (key.into(), value.into())).ok_or("write two words with = between them")
}
