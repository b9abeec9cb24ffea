//! Makes an existing folder ready for a recording. It deletes a recording's own files, and never
//! anything else.

use std::ffi::{OsStr, OsString};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;

use anyhow::{Context, Result, ensure};
use iotape_format::MANIFEST_FILE;
use iotape_format::tables::LOSS;
use nix::dir::Dir;
use nix::unistd::{UnlinkatFlags, unlinkat};

use super::folder::UNFINISHED_SUFFIX;
use super::trusted::open_folder;

pub fn vacate(folder: &OwnedFd, force: bool) -> Result<()> {
    let names = list(folder)?;
    if names.is_empty() {
        return Ok(());
    }
    let is_recording = names.iter().any(|name| name == LOSS.name);
    ensure!(is_recording, "it exists, and is not a recording: choose another path");
    ensure!(
        force,
        "a recording is already there: choose another path, or add --force to replace it"
    );

    let (manifests, table_names): (Vec<_>, Vec<_>) =
        names.iter().partition(|name| finished_name(name) == MANIFEST_FILE);
    let foreign = |name: &OsStr| {
        format!("it holds {name:?}, which is no part of a recording: move that away first")
    };
    let mut tables = Vec::new();
    for name in table_names {
        let table = open_folder(folder, name).ok().with_context(|| foreign(name))?;
        let files = list(&table)?;
        for file in &files {
            ensure!(is_segment(file), foreign(file));
        }
        tables.push((name, table, files));
    }

    for manifest in manifests {
        unlinkat(folder, manifest.as_os_str(), UnlinkatFlags::NoRemoveDir)?;
    }
    for (name, table, files) in tables {
        files
            .iter()
            .try_for_each(|file| unlinkat(&table, file.as_os_str(), UnlinkatFlags::NoRemoveDir))?;
        unlinkat(folder, name.as_os_str(), UnlinkatFlags::RemoveDir)?;
    }
    Ok(())
}

fn list(folder: &OwnedFd) -> Result<Vec<OsString>> {
    let mut names = Vec::new();
    for entry in Dir::from_fd(open_folder(folder, ".")?)? {
        names.push(OsStr::from_bytes(entry?.file_name().to_bytes()).to_owned());
    }
    names.retain(|name| name != "." && name != "..");
    Ok(names)
}

fn finished_name(name: &OsStr) -> &str {
    let name = name.to_str().unwrap_or_default();
    name.strip_suffix(UNFINISHED_SUFFIX).unwrap_or(name)
}

fn is_segment(name: &OsStr) -> bool {
    finished_name(name).strip_suffix(".parquet").is_some_and(|number| number.parse::<u64>().is_ok())
}
