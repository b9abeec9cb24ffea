//! Finds the recordings that a path stands for: those within a folder, or one on standard input.

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Context, Result, ensure};
use iotape_format::MANIFEST_FILE;
use iotape_format::read::{Intervals, Packing, Recording};
use walkdir::{DirEntry, WalkDir};

pub const STANDARD_INPUT: &str = "-";

const ARCHIVES: [&str; 7] = [".tar", ".tar.gz", ".tgz", ".tar.xz", ".txz", ".tar.zst", ".zip"];

/// Enough for an unpacked archive with a folder for each host, without searching a whole disk.
const MAX_DEPTH: usize = 3;

/// The paths, with each folder of recordings replaced by those.
pub fn recordings(paths: &[PathBuf]) -> Vec<PathBuf> {
    paths.iter().flat_map(|path| within(path)).collect()
}

/// Opens the one recording that a path stands for, and returns its own path too.
pub fn open(path: &Path, intervals: Intervals) -> Result<(PathBuf, Recording)> {
    if path == STANDARD_INPUT {
        let name = Path::new("standard input");
        return Ok((path.into(), Recording::open_archive(standard_input()?, name, intervals)?));
    }
    let mut found = within(path);
    ensure!(found.len() == 1, "{} holds {} recordings: give one", path.display(), found.len());
    let path = found.remove(0);
    let recording = Recording::open_part(&path, intervals)?;
    Ok((path, recording))
}

/// The path itself, unless it is a folder with recordings in it.
fn within(path: &Path) -> Vec<PathBuf> {
    // macOS adds a `._` twin to each file that it copies, and a folder of them to a zip.
    let is_visible = |it: &DirEntry| {
        let name = it.file_name().to_string_lossy();
        it.depth() == 0 || !name.starts_with('.') && name != "__MACOSX"
    };
    let walk = WalkDir::new(path).max_depth(MAX_DEPTH).follow_links(true).sort_by_file_name();
    let (mut entries, mut found) = (walk.into_iter().filter_entry(is_visible), Vec::new());
    while let Some(entry) = entries.next() {
        // What cannot be read may be a recording, and opening it says why not.
        let Ok(entry) = entry.map_err(|error| found.extend(error.path().map(PathBuf::from))) else {
            continue;
        };
        let name = entry.file_name().to_string_lossy();
        if !entry.file_type().is_dir() {
            let is_archive = ARCHIVES.iter().any(|ending| name.ends_with(ending));
            found.extend(is_archive.then(|| entry.path().into()));
        } else if entry.path().join(MANIFEST_FILE).exists()
            || entry.depth() > 0 && name.ends_with(".tape")
        {
            // A recording that has lost its manifest must not drop out of a fleet in silence.
            found.push(entry.into_path());
            entries.skip_current_dir();
        }
    }
    if found.is_empty() { vec![path.into()] } else { found }
}

/// A copy of standard input, which is kept since some views open a recording twice.
fn standard_input() -> Result<File> {
    static COPY: OnceLock<File> = OnceLock::new();
    if let Some(copy) = COPY.get() {
        return Ok(copy.try_clone()?);
    }
    ensure!(!io::stdin().is_terminal(), "standard input is a terminal: pipe a recording into it");
    let mut head = Vec::new();
    io::stdin().take(Packing::HEAD_BYTES).read_to_end(&mut head)?;
    ensure!(!head.is_empty(), "standard input is empty");
    ensure!(
        Packing::of_head(&head).is_some(),
        "standard input is not an iotape recording: it is not a tar or zip archive"
    );
    let mut copy = tempfile::tempfile()?;
    io::copy(&mut head.chain(io::stdin()), &mut copy)
        .context("cannot copy standard input to a temporary file")?;
    Ok(COPY.get_or_init(|| copy).try_clone()?)
}
