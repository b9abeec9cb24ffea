//! Writes a recording as a folder. Everything goes through descriptors, so that nothing can be
//! swapped for a link while the recorder runs.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use iotape_format::{Entry, Manifest, UNFINISHED_SUFFIX};
use nix::fcntl::{OFlag, openat, renameat};
use nix::sys::stat::{Mode, fstat, mkdirat};
use nix::unistd::{UnlinkatFlags, fchown, unlinkat};

use super::clear::clear_existing_recording;
use super::free_space::MinFreeSpace;
use super::owner::Owner;
use super::trusted::{Trust, open_folder};
use super::{Interval, Sink};
use crate::host::disks;

pub struct Folder {
    path: PathBuf,
    /// Locked, so that a second recorder's --force cannot take it.
    root: File,
    tables: HashMap<String, OwnedFd>,
    owner: Option<Owner>,
    floor: MinFreeSpace,
}

impl Folder {
    pub fn create(
        path: &Path,
        force: bool,
        min_free: Option<u64>,
        owner: Option<Owner>,
    ) -> Result<Self> {
        Self::prepare(path, force, min_free, owner)
            .with_context(|| format!("cannot record to {}", path.display()))
    }

    fn prepare(
        path: &Path,
        force: bool,
        min_free: Option<u64>,
        owner: Option<Owner>,
    ) -> Result<Self> {
        let name = path.file_name().context("name the folder to create, such as db1.tape")?;
        let is_archive =
            [".tar", ".tar.zst"].iter().any(|suffix| name.to_string_lossy().ends_with(suffix));
        ensure!(!is_archive, "a recording is a folder; for a tar, use `-o - > NAME.tar`");
        let trust = Trust(owner);
        let parent = trust.locate(None, path.parent().unwrap_or(path))?;
        // A folder that exists may be a filesystem of its own.
        let existing = trust.locate(Some(&parent), Path::new(name)).ok();
        let floor = MinFreeSpace::under(existing.as_ref().unwrap_or(&parent), min_free)?;
        let is_new = match mkdirat(&parent, name, Mode::S_IRWXU) {
            Ok(()) => true,
            Err(nix::Error::EEXIST) => false,
            Err(error) => bail!(io::Error::from(error)),
        };
        let root = open_folder(trust.locate(Some(&parent), Path::new(name))?, ".");
        let root = root.context("it exists, and is not a recording")?;
        ensure!(
            trust.covers(&fstat(&root)?),
            "it exists, and belongs to another user: choose another path"
        );
        let locked = File::from(root.try_clone()?);
        // Some network filesystems have no locks, which is no reason to refuse them.
        if matches!(locked.try_lock(), Err(std::fs::TryLockError::WouldBlock)) {
            bail!("another recorder is writing there: choose another path");
        }
        clear_existing_recording(&root, force)?;
        let folder = Self { path: path.into(), root: locked, tables: HashMap::new(), owner, floor };
        if is_new {
            folder.hand_over(&root);
        }
        Ok(folder)
    }

    /// Gives the file to the recording's owner. A filesystem without owners, such as FAT, refuses.
    /// The file is then private to root.
    fn hand_over(&self, file: impl AsFd) {
        if let Some(owner) = self.owner {
            let _ = fchown(file, Some(owner.uid), Some(owner.gid));
        }
    }

    /// The folder that holds `path`, made if need be, and the file's name in it.
    fn place<'a>(&mut self, path: &'a str) -> io::Result<(OwnedFd, &'a str)> {
        let Some((table, name)) = path.split_once('/') else {
            return Ok((self.root.try_clone()?.into(), path));
        };
        if !self.tables.contains_key(table) {
            mkdirat(&self.root, table, Mode::S_IRWXU)?;
            let folder = open_folder(&self.root, table)?;
            self.hand_over(&folder);
            self.tables.insert(table.into(), folder);
        }
        Ok((self.tables[table].try_clone()?, name))
    }

    fn store(&mut self, entry: &Entry) -> Result<()> {
        self.try_store(entry)
            .with_context(|| format!("cannot write {}", self.path.join(&entry.path).display()))
    }

    fn try_store(&mut self, entry: &Entry) -> io::Result<()> {
        let (folder, name) = self.place(&entry.path)?;
        let unfinished = format!("{name}{UNFINISHED_SUFFIX}");
        let flags = OFlag::O_WRONLY | OFlag::O_CREAT | OFlag::O_EXCL | OFlag::O_CLOEXEC;
        let mut file =
            File::from(openat(&folder, unfinished.as_str(), flags, Mode::S_IRUSR | Mode::S_IWUSR)?);
        self.hand_over(&file);
        if let Err(error) = file.write_all(&entry.bytes).and_then(|()| write_back(&file)) {
            let _ = unlinkat(&folder, unfinished.as_str(), UnlinkatFlags::NoRemoveDir);
            return Err(error);
        }
        Ok(renameat(&folder, unfinished.as_str(), &folder, name)?)
    }
}

/// Sends the file to the disk as this process's own I/O, which reports can then mark, and learns of
/// errors. fsync would also force a journal commit and a cache flush on a disk under study.
fn write_back(file: &File) -> io::Result<()> {
    let flags = libc::SYNC_FILE_RANGE_WRITE | libc::SYNC_FILE_RANGE_WAIT_AFTER;
    // SAFETY: the descriptor is open, and the call touches no memory of ours.
    nix::Error::result(unsafe { libc::sync_file_range(file.as_raw_fd(), 0, 0, flags) })?;
    Ok(())
}

impl Sink for Folder {
    fn write(&mut self, interval: &Interval) -> Result<()> {
        interval.segments.iter().try_for_each(|segment| self.store(segment))?;
        self.store(&Entry::manifest(&interval.manifest))?;
        for path in &interval.expired {
            let (folder, name) = self.place(path)?;
            match unlinkat(folder, name, UnlinkatFlags::NoRemoveDir) {
                // The user may have moved the segment away.
                Ok(()) | Err(nix::Error::ENOENT) => {}
                Err(error) => {
                    bail!("cannot delete {}: {}", self.path.join(path).display(), error.desc())
                }
            }
        }
        Ok(())
    }

    fn amend(&mut self, manifest: &Manifest) {
        // If this write fails, the manifest says that the recorder never ended, which is warning
        // enough.
        let _ = self.store(&Entry::manifest(manifest));
    }

    fn spare_bytes(&self) -> Option<u64> {
        self.floor.spare_bytes(&self.root)
    }

    fn disks(&self) -> Vec<String> {
        disks::holding(&self.root)
    }
}
