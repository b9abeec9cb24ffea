//! `iotape redact`: its arguments, and the two files that it writes.

use std::fs;
use std::io::{self, BufWriter, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::Args;
use iotape_format::replace::check_archive;

use super::files::{self, FOR_ALL, FOR_OWNER, cannot_write, folder_of};
use crate::output::printable;
use crate::redact::{self, Names};
use crate::tape::Tape;
use crate::units::counted;

const ENDING: &str = ".tar.zst";

#[derive(Args)]
#[group(skip)]
pub struct Arguments {
    /// A recording: its folder, or a tar or zip of it
    tape: PathBuf,
    /// The copy to send, which is itself a recording
    #[arg(long, short, value_name = "FILE.tar.zst")]
    output: PathBuf,
    /// Where to keep what each replaced name was. One that exists is added to, so that copies made
    /// with it can be compared [default: FILE.map.json]
    ///
    /// The map is never inside the copy, and on Unix only you can read it. Make such copies one at
    /// a time. The stand-ins of two maps never match.
    #[arg(long, value_name = "MAP")]
    map: Option<PathBuf>,
    /// Replace a recording that is already at FILE.tar.zst
    #[arg(long)]
    force: bool,
}

pub fn run(Arguments { tape, output, map, force }: &Arguments) -> Result<ExitCode> {
    let stem = output.to_str().and_then(|path| path.strip_suffix(ENDING));
    let stem = stem.with_context(|| format!("the copy is an archive: end its name in {ENDING}"))?;
    let map = &map.clone().unwrap_or_else(|| format!("{stem}.map.json").into());
    let tape = Tape::open(tape, iotape_format::read::Intervals::All)?;
    files::check([output, map], [&tape.path])?;
    let recording = tape.folder().unwrap_or(&tape.path).canonicalize()?;
    for path in [output, map] {
        let (name, place) = (path.display(), files::place_of(path)?);
        ensure!(
            !place.starts_with(&recording),
            "{name} is inside the recording: write it elsewhere"
        );
        ensure!(
            place.is_file() || !place.exists(),
            "{name} is not a plain file: choose another name"
        );
    }
    if output.exists() {
        check_archive(output, *force).with_context(cannot_write(output))?;
    }
    let cannot_read = || format!("cannot read the map {}", map.display());
    let stored = read_if_there(map).with_context(cannot_read)?;
    let names = stored.as_deref().filter(|json| !json.is_empty()).map(Names::from_json);
    let mut names = names.transpose().with_context(cannot_read)?.unwrap_or_else(Names::new);
    let unknown_before = names.unknown_words();

    // The temporary file has no name, so however the copying ends, nothing is left behind.
    let mut archive =
        tempfile::tempfile_in(folder_of(output)).with_context(cannot_write(output))?;
    let dropped = redact::copy(&tape, &mut names, BufWriter::new(&archive))
        .with_context(cannot_write(output))?;
    archive.rewind()?;
    ensure!(
        read_if_there(map)? == stored,
        "{} changed meanwhile: make one copy at a time with it",
        map.display()
    );
    // The map is written first, so that no copy ever exists without its map.
    files::replace(map, names.to_json()?.as_bytes(), FOR_OWNER)?;
    files::replace(output, archive, FOR_ALL)?;

    let mut lines = Vec::from_iter(
        dropped
            .iter()
            .map(|what| format!("Dropped {what}, which is not on the list of what may stay.")),
    );
    if let unknown @ 1.. = names.unknown_words() - unknown_before {
        let values = counted(unknown as u64, "unknown value");
        lines.push(format!("Replaced {values} where fixed words belong: see word-… in the map."));
    }
    let replaced = counted(names.count() as u64, "name");
    lines.push(format!(
        "Send {}. Keep {}, which maps {replaced}.",
        output.display(),
        map.display()
    ));
    lines.iter().try_for_each(|line| writeln!(io::stderr(), "{}", printable(line)))?;
    Ok(ExitCode::SUCCESS)
}

fn read_if_there(path: &Path) -> io::Result<Option<Vec<u8>>> {
    path.try_exists()?.then(|| fs::read(path)).transpose()
}
