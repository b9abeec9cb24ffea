//! Safely opens paths that other users control. Merely opening a device or a pipe has side effects.

use std::fs::{File, Metadata};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use crate::host::proc::path_of;

/// Returns an `O_PATH` descriptor, which refers to the file without opening it.
pub fn open_handle(path: &Path, flags: i32) -> Option<File> {
    File::options().read(true).custom_flags(libc::O_PATH | flags).open(path).ok()
}

pub fn open_regular(path: &Path, flags: i32) -> Option<File> {
    open_regular_if(path, flags, |_| true)
}

/// The file is checked before it is opened, and cannot be swapped in between.
pub fn open_regular_if(
    path: &Path,
    flags: i32,
    is_wanted: impl FnOnce(&Metadata) -> bool,
) -> Option<File> {
    let handle = open_handle(path, flags)?;
    let found = handle.metadata().ok()?;
    (found.is_file() && is_wanted(&found)).then(|| File::open(path_of(&handle)).ok())?
}
