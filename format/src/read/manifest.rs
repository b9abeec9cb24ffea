//! Reads and checks `manifest.json`.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use serde::Deserialize;

use super::OpenError;
use crate::layout::is_table_name;
use crate::manifest::program_name;
use crate::{FORMAT_VERSION, MANIFEST_FILE, Manifest};

/// Enough for a host with tens of thousands of disks.
pub const MAX_BYTES: u64 = 64 << 20;

/// Returns the manifest, and the JSON that it was parsed from.
pub fn load(folder: &Path) -> Result<(Manifest, Vec<u8>), OpenError> {
    let path = folder.join(MANIFEST_FILE);
    let metadata = match fs::metadata(&path) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => return Err(absent_from(folder)),
        other => other.map_err(|cause| OpenError::from_io(&path, cause))?,
    };
    if !metadata.is_file() || metadata.len() > MAX_BYTES {
        return Err(oversized(&path));
    }
    let json = fs::read(&path).map_err(|cause| OpenError::from_io(&path, cause))?;
    Ok((parse(&json, &path)?, json))
}

pub fn oversized(path: &Path) -> OpenError {
    OpenError::damaged(path, "it is not a file of a manifest's size")
}

fn absent_from(folder: &Path) -> OpenError {
    match fs::read_dir(folder).map(|mut entries| entries.next()) {
        Ok(None) => OpenError::Empty { path: folder.into() },
        Ok(Some(_)) => OpenError::not_a_recording(folder, "it has no manifest.json"),
        Err(cause) => OpenError::from_io(folder, cause),
    }
}

pub fn parse(bytes: &[u8], path: &Path) -> Result<Manifest, OpenError> {
    #[derive(Deserialize)]
    struct Versioned {
        #[serde(default)]
        format_version: u64,
    }

    if bytes.is_empty() {
        return Err(OpenError::Empty { path: path.into() });
    }
    let damaged = |cause| OpenError::damaged(path, cause);
    // The version is read alone first, since a newer format may give other keys other types.
    let version = serde_json::from_slice::<Versioned>(bytes).map_err(damaged)?.format_version;
    if version == 0 {
        return Err(OpenError::not_a_recording(path, "it has no format_version"));
    }
    if version > FORMAT_VERSION.into() {
        return Err(OpenError::NewerFormat { path: path.into(), version });
    }
    let mut manifest: Manifest = serde_json::from_slice(bytes).map_err(damaged)?;
    // The earliest recordings hold the command's arguments, which no output may repeat.
    let command = &mut manifest.options.command;
    if manifest.id.is_none() || command.len() > 1 {
        *command = Vec::from_iter(command.first().map(|word| program_name(word).to_owned()));
    }
    if let Some(name) = manifest.tables.iter().find(|name| !is_table_name(name)) {
        return Err(OpenError::damaged(path, format!("{name:?} cannot be a table's name")));
    }
    if manifest.first_segment > manifest.next_segment {
        return Err(OpenError::damaged(path, "first_segment is beyond next_segment"));
    }
    Ok(manifest)
}
