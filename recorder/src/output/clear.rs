//! Deletes a recording from its folder.

use std::os::fd::OwnedFd;

use anyhow::Result;
use iotape_format::replace::{Contents, check_folder};
use nix::unistd::{UnlinkatFlags, unlinkat};

use super::trusted::open_folder;
use crate::host::proc::path_of;

pub fn clear_existing_recording(folder: &OwnedFd, force: bool) -> Result<()> {
    delete(folder, check_folder(&path_of(folder), force)?)
}

/// Leaves the strangers, and the folders that hold them. It deletes through descriptors, so that a
/// symbolic link swapped in for a table's folder is not followed.
pub fn delete(folder: &OwnedFd, Contents { files, tables, strangers }: Contents) -> Result<()> {
    for (name, segments) in tables {
        let table = open_folder(folder, &name)?;
        for segment in segments {
            unlinkat(&table, segment.as_os_str(), UnlinkatFlags::NoRemoveDir)?;
        }
        if !strangers.iter().any(|stranger| stranger.starts_with(&name)) {
            unlinkat(folder, name.as_os_str(), UnlinkatFlags::RemoveDir)?;
        }
    }
    // The manifest goes last, so that a folder that is left half emptied is still a recording.
    for file in files {
        unlinkat(folder, file.as_os_str(), UnlinkatFlags::NoRemoveDir)?;
    }
    Ok(())
}
