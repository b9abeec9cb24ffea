//! The commands that have a file of their own, and how any view is run.

pub mod counters;
pub mod flame;
pub mod funcs;
pub mod futex;
pub mod gate;
pub mod import;
pub mod manuals;
mod output;
pub mod profile;
pub mod record;
pub mod redact;
pub mod report;
pub mod sched;
pub mod sql;
pub mod system;

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail, ensure};
use clap::Args;

use crate::analyse::Answer;
use crate::load::{self, Fleet, Tape};
use crate::render::{Format, Printer, View};
use crate::units;

pub const FAILURE: u8 = 2;

#[derive(Args)]
pub struct ViewArgs {
    /// One recording or more: each a folder, or a .tar or .tar.zst of it
    #[arg(value_name = "TAPE", required = true)]
    pub tapes: Vec<PathBuf>,
    /// How to print the result
    #[arg(long, default_value = "table")]
    pub format: Format,
}

/// With several recordings, there is an answer for each in turn.
pub fn show<V: View>(
    view: &ViewArgs,
    analyse: impl Fn(&Tape) -> Result<Answer<V>>,
) -> Result<ExitCode> {
    print(view, false, |tape, printer| Ok(printer.draw(&analyse(tape)?)?))
}

/// `answer` is run afresh if it finds damage, so it must have read all it needs before it prints.
pub fn print(
    view: &ViewArgs,
    follow: bool,
    answer: impl Fn(&Tape, &mut Printer) -> Result<()>,
) -> Result<ExitCode> {
    if view.tapes.len() == 1 || follow {
        return print_together(view, follow, |fleet, printer| answer(&fleet.tapes[0], printer));
    }
    let (mut printer, mut failures) = (Printer::new(view.format, false), Vec::new());
    for mut tape in Fleet::open(&view.tapes)? {
        printer.begin_tape(&tape);
        match tape.retry_without_damaged(|tape| answer(tape, &mut printer)) {
            Err(error) if !error.is::<io::Error>() => {
                printer.pass_over(&format!("{error:#}"));
                failures.push(format!("{} ({error:#})", tape.host()));
            }
            printed => printed?,
        }
    }
    printer.finish()?;
    ensure!(failures.is_empty(), "there is no answer for {}", units::list(failures, 3));
    Ok(ExitCode::SUCCESS)
}

/// For a view that gives one answer over the rows of all recordings.
pub fn show_together<V: View>(
    view: &ViewArgs,
    analyse: impl Fn(Fleet) -> Result<Answer<V>>,
) -> Result<ExitCode> {
    print_together(view, false, |fleet, printer| Ok(printer.draw(&analyse(fleet)?)?))
}

pub fn print_together(
    view: &ViewArgs,
    follow: bool,
    answer: impl Fn(Fleet, &mut Printer) -> Result<()>,
) -> Result<ExitCode> {
    let mut printer = Printer::new(view.format, follow);
    let mut answer = |fleet: Fleet| answer(fleet, &mut printer);
    match (follow, &view.tapes[..]) {
        (true, [path]) => load::follow(path, |tape| answer(tape.into()))?,
        (true, _) => bail!("--follow watches one recording at a time"),
        (false, paths) => Fleet::retry_without_damaged(&mut Fleet::open(paths)?, answer)?,
    }
    Ok(ExitCode::SUCCESS)
}
