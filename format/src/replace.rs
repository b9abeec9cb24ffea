//! The one rule for what is a recording, and so for what `--force` may delete.
//!
//! Names prove nothing, since anyone may have a `block/000001.parquet`. A file is a recording's only
//! if iotape's manifest lists it, or its own metadata says that iotape wrote it.

use std::ffi::OsString;
use std::fs::{self, DirEntry, File};
use std::io;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::layout::{UNFINISHED_SUFFIX, is_table_name, segment_number};
use crate::read::{MAX_MANIFEST_BYTES, Recording, Segment, archive_members};
use crate::{MANIFEST_FILE, tables};

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("it exists, and is not a recording: choose another path")]
    NotARecording,
    #[error("a recording is already there: choose another path, or add --force to replace it")]
    NeedsForce,
    #[error("it holds {0:?}, which is no part of a recording: move that away first")]
    Holds(PathBuf),
    #[error(transparent)]
    Unreadable(#[from] io::Error),
}

/// What a recording's folder holds.
#[derive(Debug, Default)]
pub struct Contents {
    /// The manifest, and an unfinished copy of it.
    pub files: Vec<OsString>,
    /// Each table's folder, with its files.
    pub tables: Vec<(OsString, Vec<OsString>)>,
    /// Whatever else is there, which is in neither of those lists.
    pub strangers: Vec<PathBuf>,
}

impl Contents {
    pub fn has_segments(&self) -> bool {
        self.tables.iter().any(|(_, files)| !files.is_empty())
    }

    /// Whether it has only empty folders of tables, as a start on a full disk leaves.
    fn is_blank(&self) -> bool {
        let is_declared = |name: &OsString| tables::declared().any(|(table, _)| name == table);
        let has_files = self.has_segments() || !self.files.is_empty() || !self.strangers.is_empty();
        !has_files && self.tables.iter().all(|(name, _)| is_declared(name))
    }
}

/// What must be deleted before a new recording can take this folder.
pub fn check_folder(folder: &Path, force: bool) -> Result<Contents, Refusal> {
    let contents = list_recording(folder)?;
    match contents.strangers.iter().min() {
        _ if contents.is_blank() => Ok(contents),
        _ if !force => Err(Refusal::NeedsForce),
        Some(stranger) => Err(Refusal::Holds(stranger.clone())),
        None => Ok(contents),
    }
}

/// Fails unless the folder holds a recording, or no file at all.
pub fn list_recording(folder: &Path) -> Result<Contents, Refusal> {
    let manifest = StoredManifest::read(&folder.join(MANIFEST_FILE));
    let mut contents = Contents::default();
    let mut is_recording = matches!(manifest, StoredManifest::Ours(_));
    for entry in list(folder)? {
        let name = entry.file_name();
        let text = name.to_str().unwrap_or_default();
        if entry.file_type()?.is_dir() && is_table_name(text) {
            let mut files = Vec::new();
            for file in list(&entry.path())? {
                match judge_segment(&file, text, &manifest)? {
                    Owner::Iotape => is_recording = true,
                    Owner::Unknown => {}
                    Owner::Other => {
                        contents.strangers.push(Path::new(&name).join(file.file_name()));
                        continue;
                    }
                }
                files.push(file.file_name());
            }
            contents.tables.push((name, files));
        } else if entry.file_type()?.is_file()
            && text.strip_suffix(UNFINISHED_SUFFIX).unwrap_or(text) == MANIFEST_FILE
            && !matches!(manifest, StoredManifest::Other)
        {
            contents.files.push(name);
        } else {
            contents.strangers.push(name.into());
        }
    }
    if is_recording || contents.is_blank() { Ok(contents) } else { Err(Refusal::NotARecording) }
}

/// Whether a new archive may take the place of this file. An empty file holds nothing to lose.
pub fn check_archive(file: &Path, force: bool) -> Result<(), Refusal> {
    let is_empty = fs::metadata(file)?.len() == 0;
    if !is_empty && !is_archive_of_recording(file) {
        return Err(Refusal::NotARecording);
    } else if !force {
        return Err(Refusal::NeedsForce);
    }
    let members = archive_members(file)?;
    let top = members.iter().find(|path| path.ends_with(MANIFEST_FILE)).and_then(|it| it.parent());
    let is_part = |path: &&PathBuf| {
        let within = top.and_then(|top| path.strip_prefix(top).ok()?.to_str()).unwrap_or_default();
        let is_segment = |(table, name)| is_table_name(table) && segment_number(name).is_some();
        within == MANIFEST_FILE || within.split_once(['/', '\\']).is_some_and(is_segment)
    };
    members.iter().find(|path| !is_part(path)).map_or(Ok(()), |it| Err(Refusal::Holds(it.clone())))
}

pub fn is_archive_of_recording(file: &Path) -> bool {
    Recording::open(file).is_ok_and(|recording| is_iotape(&recording.manifest().writer))
}

fn is_iotape(writer: &str) -> bool {
    writer.starts_with("iotape")
}

/// The keys that every format version has.
#[derive(Deserialize)]
struct Listing {
    writer: String,
    tables: Vec<String>,
    next_segment: u64,
}

enum StoredManifest {
    Ours(Listing),
    /// The manifest is absent or truncated, as after a power cut. The segments then decide whether
    /// the folder is a recording.
    Lost,
    Other,
}

impl StoredManifest {
    fn read(path: &Path) -> Self {
        let json = match fs::symlink_metadata(path) {
            Ok(file) if file.is_file() && file.len() <= MAX_MANIFEST_BYTES => fs::read(path),
            Ok(_) => return Self::Other,
            Err(error) => Err(error),
        };
        match json.map(|json| serde_json::from_slice::<Listing>(&json)) {
            Ok(Ok(listing)) if is_iotape(&listing.writer) => Self::Ours(listing),
            Ok(Err(error)) if error.is_eof() => Self::Lost,
            Err(error) if error.kind() == io::ErrorKind::NotFound => Self::Lost,
            _ => Self::Other,
        }
    }

    fn lists(&self, table: &str, number: u64) -> bool {
        matches!(self, Self::Ours(listing)
            if listing.tables.iter().any(|name| name == table) && number < listing.next_segment)
    }
}

enum Owner {
    Iotape,
    /// An empty or unfinished segment, as a kill or a power cut leaves. It is deleted with a
    /// recording, but does not prove that the folder is one.
    Unknown,
    Other,
}

fn judge_segment(file: &DirEntry, table: &str, manifest: &StoredManifest) -> io::Result<Owner> {
    let name = file.file_name();
    let name = name.to_str().unwrap_or_default();
    let unfinished = name.strip_suffix(UNFINISHED_SUFFIX);
    let metadata = file.metadata()?;
    let Some(number) = segment_number(unfinished.unwrap_or(name)).filter(|_| metadata.is_file())
    else {
        return Ok(Owner::Other);
    };
    let has_our_metadata = || -> io::Result<bool> {
        let segment = Segment::open(&File::open(file.path())?, file.path(), table, number);
        Ok(segment.is_ok_and(|segment| segment.interval.is_some()))
    };
    let is_declared = tables::declared().any(|(name, _)| name == table);
    Ok(if manifest.lists(table, number) || (is_declared && has_our_metadata()?) {
        Owner::Iotape
    } else if is_declared && (unfinished.is_some() || metadata.len() == 0) {
        Owner::Unknown
    } else {
        Owner::Other
    })
}

fn list(folder: &Path) -> io::Result<Vec<DirEntry>> {
    fs::read_dir(folder)?.collect()
}
