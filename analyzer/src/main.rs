//! `iotape` explains recordings: `load` reads them, `analyse` turns rows into typed results, and
//! `render` draws those.

mod analyse;
mod cli;
mod frequencies;
mod launch;
mod load;
mod render;
mod units;

use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use analyse::{Answer, info, latency, report, sql};
use cli::{Cli, Command, ViewArgs};
use load::Tape;
use render::View;

const FAILURE: u8 = 2;

fn main() -> ExitCode {
    match run(Cli::parse().command) {
        Ok(status) => status,
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            let message = render::printable(&format!("{error:#}"));
            // If standard error is gone too, the status is all that is left to say it with.
            let _ = writeln!(io::stderr(), "iotape: {message}");
            ExitCode::from(FAILURE)
        }
    }
}

fn run(command: Command) -> Result<ExitCode> {
    match command {
        Command::Report { view, filters } => show(&view, |tape| report::analyse(tape, &filters)),
        Command::Info { view } => show(&view, info::analyse),
        Command::Latency { view, by, part, filters } => {
            show(&view, |tape| latency::analyse(tape, &filters, &by, part))
        }
        Command::Sql { view, query } => show(&view, |tape| sql::analyse(tape, &query)),
        // The arguments go as typed, since clap would drop a leading `--`.
        Command::Record { .. } => launch::recorder(std::env::args_os().skip(2)),
    }
}

fn show<V: View>(
    view: &ViewArgs,
    analyse: impl Fn(&Tape) -> Result<Answer<V>>,
) -> Result<ExitCode> {
    let answer = Tape::open(&view.tape)?.despite_damage(analyse)?;
    let mut out = BufWriter::new(io::stdout().lock());
    render::draw(&answer, view.format, &mut out, &mut io::stderr())?;
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}
