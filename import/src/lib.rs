//! Turns other tools' captures into recordings. docs/importing.md describes what each gives.
//!
//! A capture is read twice: once to learn what it holds, which decides how its events are to be
//! understood, and once to write its rows. One that lacks events may need that pass again.

mod biosnoop;
mod blktrace;
mod detect;
mod files;
mod flags;
mod input;
mod lines;
mod outline;
mod output;
mod tape;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use iotape_format::temporary::uninterrupted;

use input::{Format, Input};
use output::Output;

/// The limit keeps memory small whatever a damaged capture claims.
const MAX_DISKS: usize = 4096;

#[derive(Default)]
pub struct Options {
    /// Replace a recording that is already at the output.
    pub force: bool,
    pub host: String,
    pub labels: Vec<(String, String)>,
    /// The wall clock at the capture's first event, in nanoseconds since the Unix epoch.
    pub start_ns: Option<i64>,
    /// The user vouches that no CPU's events were left out, which no capture can show.
    pub has_all_cpus: bool,
    /// Disks to rename: each old name and its new one.
    pub renames: Vec<(String, String)>,
}

/// Each path is a file, a folder or base name of blktrace's per-CPU files, or `-`.
/// Nothing is left at `output` unless all goes well.
pub fn import(paths: &[PathBuf], output: &Path, options: &Options) -> Result<()> {
    let cannot_write = || format!("cannot write {}", output.display());
    let mut folder = Output::prepare(output, options.force).with_context(cannot_write)?;
    let found = files::find(paths, options.has_all_cpus)?;
    let mut inputs = Vec::new();
    for path in &found.files {
        let input = Input::open(path, folder.scratch(), detect::detect_format);
        inputs.extend(input.with_context(|| format!("cannot import {}", input::name(path)))?);
    }
    let text = inputs.iter().find(|input| input.format != Format::Blktrace);
    let mut manifest = match (&inputs[..], text) {
        ([], _) => bail!("there is nothing to import: the capture is empty"),
        ([_, _, ..], Some(text)) => bail!(
            "{} is text, whose times fit no other file's: import it alone, or join its parts first",
            text.name
        ),
        ([text], _) if text.format == Format::Biosnoop => {
            biosnoop::import(text, options, &mut folder)?
        }
        _ => blktrace::import(&inputs, found.left_out, options, &mut folder)?,
    };
    manifest.host.clone_from(&options.host);
    manifest.labels.extend(options.labels.iter().cloned());
    uninterrupted(|| folder.commit(&manifest)).with_context(cannot_write)
}
