//! Writes a recording as a folder. Everything goes through descriptors, so that nothing can be
//! swapped for a link while the recorder runs.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail, ensure};
use iotape_format::read::Recording;
use iotape_format::replace::{Contents, check_folder};
use iotape_format::{EndCause, Entry, MANIFEST_FILE, Manifest, UNFINISHED_SUFFIX, segment_name};
use nix::fcntl::{AtFlags, OFlag, openat, renameat};
use nix::sys::stat::{Mode, fstat, mkdirat};
use nix::unistd::{UnlinkatFlags, fchown, linkat, unlinkat};

use super::clear::clear_existing_recording;
use super::free_space::{FreeSpace, MinFreeSpace, is_full};
use super::owner::Owner;
use super::saves::{Saves, Series};
use super::trusted::{Trust, open_folder};
use super::{Interval, Save, Sink};
use crate::config::Config;
use crate::host::disks;
use crate::host::proc::path_of;
use crate::terminal;

/// The recording, and the saves beside it.
pub struct FolderSink {
    recording: Folder,
    floor: MinFreeSpace,
    saves: Saves,
    /// The recording that was there, if it was kept.
    pub predecessor: Option<Save>,
}

struct Folder {
    path: PathBuf,
    /// Locked, so that a second recorder's --force cannot take it.
    root: File,
    tables: HashMap<String, OwnedFd>,
    owner: Option<Owner>,
}

impl FolderSink {
    pub fn create(path: &Path, force: bool, config: &Config, owner: Option<Owner>) -> Result<Self> {
        Self::prepare(path, force, config, owner)
            .with_context(|| format!("cannot record to {}", path.display()))
    }

    fn prepare(path: &Path, force: bool, config: &Config, owner: Option<Owner>) -> Result<Self> {
        let name = path.file_name().context("name the folder to create, such as db1.tape")?;
        let is_archive =
            [".tar", ".tar.zst"].iter().any(|suffix| name.to_string_lossy().ends_with(suffix));
        ensure!(!is_archive, "a recording is a folder; for a tar, use `-o - > NAME.tar`");
        let trust = Trust(owner);
        let parent = trust.locate(None, path.parent().unwrap_or(path))?;
        // A folder that exists may be a filesystem of its own.
        let existing = trust.locate(Some(&parent), Path::new(name)).ok();
        let place = existing.as_ref().unwrap_or(&parent);
        let floor = MinFreeSpace::under(place, config.min_free)?;
        if !config.goes_on() {
            floor.check(place)?;
        }
        let series =
            |series| Saves::beside(parent.try_clone()?, name, series, &config.saves, trust);
        let (mut recording, mut predecessor) = (Folder::open(&parent, path, owner)?, None);
        if config.goes_on() {
            ensure!(
                fstat(&recording.root)?.st_dev == fstat(&parent)?.st_dev,
                "saves lie beside it and share its files, so name a folder within that filesystem"
            );
            // Whatever ended the last recording, such as a crash of the host, has its lead-up here.
            if let Some((time, why)) = recording.broken_off(force) {
                let restarts = series(Series::Restarts)?;
                let kept = path.with_file_name(restarts.adopt(name, time)?);
                predecessor = Some(Save { path: kept, why, told_ns: 0 });
                restarts.prune(floor.is_reached(&parent))?;
                recording = Folder::open(&parent, path, owner)?;
            }
        }
        clear_existing_recording(&recording.root.try_clone()?.into(), force)?;
        Ok(Self { recording, floor, saves: series(Series::Incidents)?, predecessor })
    }
}

impl Folder {
    /// Makes the folder if it is not there. `parent` is that of `path`.
    fn open(parent: &OwnedFd, path: &Path, owner: Option<Owner>) -> Result<Self> {
        let (trust, name) = (Trust(owner), path.file_name().unwrap_or_default());
        let is_new = match mkdirat(parent, name, Mode::S_IRWXU) {
            Ok(()) => true,
            Err(nix::Error::EEXIST) => false,
            Err(error) => return Err(io::Error::from(error).into()),
        };
        let root = open_folder(trust.locate(Some(parent), Path::new(name))?, ".");
        let root = File::from(root.context("it exists, and is not a recording")?);
        ensure!(
            trust.covers(&fstat(&root)?),
            "it exists, and belongs to another user: choose another path"
        );
        // Some network filesystems have no locks, which is no reason to refuse them.
        if matches!(root.try_lock(), Err(fs::TryLockError::WouldBlock)) {
            bail!("another recorder is writing there: choose another path");
        }
        let folder = Self { path: path.into(), root, tables: HashMap::new(), owner };
        if is_new {
            folder.hand_over(&folder.root);
        }
        Ok(folder)
    }

    /// When and why it broke off, if it holds a recording that may be replaced and that nobody stopped.
    fn broken_off(&self, force: bool) -> Option<(SystemTime, String)> {
        let top = path_of(&self.root);
        check_folder(&top, force).ok().filter(Contents::has_segments)?;
        let why = match Recording::open(&top).ok().and_then(|it| it.manifest().ended.clone()) {
            Some(ending) if ending.cause == EndCause::ClockStep.as_str() => ending.detail,
            Some(ending) if ending.clean => return None,
            _ => "the last recorder did not end cleanly".into(),
        };
        let written = fs::metadata(top.join(MANIFEST_FILE)).or_else(|_| self.root.metadata());
        Some((written.ok()?.modified().ok()?, why))
    }

    /// Gives `copy` the segments that `manifest` lists, as hard links, which cost no I/O of their size.
    fn link_into(&mut self, copy: &mut Self, manifest: &Manifest) -> io::Result<()> {
        for table in &manifest.tables {
            let (from, to) = (self.table(table)?, copy.table(table)?);
            for name in (manifest.first_segment..manifest.next_segment).map(segment_name) {
                match linkat(&from, name.as_str(), &to, name.as_str(), AtFlags::empty()) {
                    // The user may have moved the segment away.
                    Ok(()) | Err(nix::Error::ENOENT) => {}
                    Err(error) => return Err(error.into()),
                }
            }
        }
        copy.try_store(&Entry::manifest(manifest))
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
        match path.split_once('/') {
            Some((table, name)) => Ok((self.table(table)?, name)),
            None => Ok((self.root.try_clone()?.into(), path)),
        }
    }

    fn table(&mut self, table: &str) -> io::Result<OwnedFd> {
        if !self.tables.contains_key(table) {
            mkdirat(&self.root, table, Mode::S_IRWXU)?;
            let folder = open_folder(&self.root, table)?;
            self.hand_over(&folder);
            self.tables.insert(table.into(), folder);
        }
        self.tables[table].try_clone()
    }

    fn delete(&mut self, path: &str) -> Result<()> {
        let (folder, name) = self.place(path)?;
        match unlinkat(folder, name, UnlinkatFlags::NoRemoveDir) {
            // The user may have moved the segment away.
            Ok(()) | Err(nix::Error::ENOENT) => Ok(()),
            Err(error) => {
                bail!("cannot delete {}: {}", self.path.join(path).display(), error.desc())
            }
        }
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

impl Sink for FolderSink {
    fn write(&mut self, interval: &Interval) -> Result<()> {
        let recording = &mut self.recording;
        let stored = interval.segments.iter().try_for_each(|segment| recording.store(segment));
        let stored = stored.and_then(|()| recording.store(&Entry::manifest(&interval.manifest)));
        // On a full disk, the expired segments may be just the room that the next try needs.
        if stored.as_ref().err().is_none_or(is_full) {
            interval.expired.iter().try_for_each(|path| recording.delete(path))?;
        }
        stored
    }

    fn save(&mut self, manifest: &Manifest) -> Result<PathBuf> {
        let end = SystemTime::UNIX_EPOCH + Duration::from_nanos(manifest.end_ns as u64);
        let name = self.saves.next_name(end)?;
        let path = self.recording.path.with_file_name(&name);
        let mut save = Folder::open(self.saves.parent(), &path, self.recording.owner)?;
        if let Err(error) = self.recording.link_into(&mut save, manifest) {
            let _ = self.saves.delete(&save.root.into(), &name);
            return Err(error).with_context(|| format!("cannot write {}", path.display()));
        }
        drop(save);
        if let Err(error) = self.saves.prune(self.floor.is_reached(&self.recording.root)) {
            terminal::say(&format!("warning: cannot delete old saves: {error:#}"));
        }
        Ok(path)
    }

    fn amend(&mut self, manifest: &Manifest) {
        // If this write fails, the manifest says that the recorder never ended, which is warning
        // enough.
        let _ = self.recording.store(&Entry::manifest(manifest));
    }

    fn free_space(&self) -> Option<FreeSpace> {
        self.floor.free_space(&self.recording.root)
    }

    fn disks(&self) -> Vec<String> {
        disks::holding(&self.recording.root)
    }
}
