//! `iotape record`: hands over to the recorder, which is a program of its own.

use std::ffi::OsString;
use std::process::{Command, ExitCode};
use std::{env, io};

use anyhow::{Context, Result};

const RECORDER: &str = "iotape-record";

/// Runs the recorder that lies beside this program, or else the one on `PATH`.
pub fn run(arguments: impl Iterator<Item = OsString>) -> Result<ExitCode> {
    let beside = env::current_exe()?.with_file_name(RECORDER);
    let program = if beside.is_file() { beside } else { RECORDER.into() };
    hand_over(Command::new(program).args(arguments)).context(
        "cannot run iotape-record, which records on Linux and belongs beside iotape or on PATH",
    )
}

/// Replacing this process lets signals and the exit status pass straight through.
#[cfg(unix)]
fn hand_over(command: &mut Command) -> io::Result<ExitCode> {
    Err(std::os::unix::process::CommandExt::exec(command))
}

#[cfg(not(unix))]
fn hand_over(command: &mut Command) -> io::Result<ExitCode> {
    let status = command.status()?.code().and_then(|code| u8::try_from(code).ok());
    Ok(status.unwrap_or(super::args::FAILURE).into())
}
