//! Temporary files that have names, and so would outlive a program that a signal ends.
//!
//! Where no name is needed, `tempfile::tempfile` is simpler: the system itself deletes such a file.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{fs, io};

/// The folders that exist now. [`clean_up`] cannot begin while this is locked.
static FOLDERS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// A private folder in the system's temporary one. It is deleted when dropped, or by [`clean_up`].
#[derive(Debug)]
pub struct TempDir(PathBuf);

impl TempDir {
    pub fn new() -> io::Result<Self> {
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let mut folders = lock();
        let path = builder.prefix("iotape-").tempdir()?.keep();
        folders.push(path.clone());
        Ok(Self(path))
    }

    /// Create files in this folder only within [`uninterrupted`].
    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for TempDir {
    fn drop(&mut self) {
        let mut folders = lock();
        folders.retain(|path| *path != self.0);
        let _ = fs::remove_dir_all(&self.0);
    }
}

/// Makes [`clean_up`] wait for `work`, which must not open or close an archive.
pub fn uninterrupted<T>(work: impl FnOnce() -> T) -> T {
    let _folders = lock();
    work()
}

/// Deletes the folders of all open archives, for a program that is about to be ended. From then on,
/// a thread that would make or delete a temporary file waits for ever.
pub fn clean_up() {
    let folders = lock();
    folders.iter().for_each(|path| drop(fs::remove_dir_all(path)));
    std::mem::forget(folders);
}

fn lock() -> MutexGuard<'static, Vec<PathBuf>> {
    FOLDERS.lock().unwrap_or_else(PoisonError::into_inner)
}
