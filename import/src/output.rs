//! Writes the recording's folder, which appears whole or not at all.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use iotape_format::replace::{Refusal, check_folder};
use iotape_format::{Entry, Manifest};

use crate::files::{folder_of, short_name};

pub struct Output {
    path: PathBuf,
    force: bool,
    /// Every entry so far, in a file with no name, so that even a kill leaves nothing behind.
    held: File,
    entries: Vec<(String, u64)>,
}

impl Output {
    pub fn prepare(path: &Path, force: bool) -> Result<Self> {
        let name = short_name(path);
        ensure!(
            name != "-" && !name.ends_with(".tar") && !name.ends_with(".tar.zst"),
            "an import is a folder: give a path such as db1.tape, and pack it afterwards"
        );
        let path = path.canonicalize().unwrap_or_else(|_| path.into());
        check_replaceable(&path, force)?;
        fs::create_dir_all(folder_of(&path))?;
        let held = tempfile::tempfile_in(folder_of(&path))?;
        Ok(Self { path, force, held, entries: Vec::new() })
    }

    /// The folder for temporary files. The system's own folder is often small, or in memory.
    pub fn scratch(&self) -> &Path {
        folder_of(&self.path)
    }

    pub fn add(&mut self, entry: Entry) -> Result<()> {
        let written = self.held.write_all(&entry.bytes);
        written.with_context(|| format!("cannot write {}", self.path.display()))?;
        self.entries.push((entry.path, entry.bytes.len() as u64));
        Ok(())
    }

    pub fn clear(&mut self) -> Result<()> {
        self.entries.clear();
        Ok(self.held.rewind()?)
    }

    pub fn commit(mut self, manifest: &Manifest) -> Result<()> {
        self.add(Entry::manifest(manifest))?;
        let staging = tempfile::tempdir_in(self.scratch())?;
        let [new, old] = ["new", "old"].map(|name| staging.path().join(name));
        self.held.rewind()?;
        for (name, length) in &self.entries {
            let path = new.join(name);
            fs::create_dir_all(folder_of(&path))?;
            io::copy(&mut (&self.held).take(*length), &mut File::create(path)?)?;
        }
        check_replaceable(&self.path, self.force)?;
        if self.path.exists() {
            fs::rename(&self.path, &old)?;
        }
        Ok(fs::rename(&new, &self.path).inspect_err(|_| drop(fs::rename(&old, &self.path)))?)
    }
}

fn check_replaceable(path: &Path, force: bool) -> Result<()> {
    if !path.try_exists()? {
        return Ok(());
    }
    ensure!(path.is_dir(), Refusal::NotARecording);
    // The recorder holds this lock while it writes.
    let lock = File::open(path).map(|folder| folder.try_lock());
    ensure!(
        !matches!(lock, Ok(Err(TryLockError::WouldBlock))),
        "a recorder is writing there: choose another path"
    );
    Ok(check_folder(path, force).map(drop)?)
}
