//! Lets many archives be open while only a few are unpacked. The others are unpacked again, to the
//! same place, when one of their segments is read.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io;
use std::path::{MAIN_SEPARATOR, Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use super::{OpenError, archive};
use crate::temporary::{TempDir, uninterrupted};

/// A scan reads one recording after another, so its threads are seldom in more than two.
const MAX_UNPACKED: usize = 2;

#[derive(Clone, Debug, Default)]
pub struct Rotation(Arc<Mutex<Unpacked>>);

#[derive(Debug, Default)]
struct Unpacked {
    /// The one that was read longest ago comes first.
    members: VecDeque<Weak<Member>>,
}

/// One archive of a rotation.
#[derive(Debug)]
pub(super) struct Member {
    rotation: Rotation,
    archive: PathBuf,
    /// The manifest, which shows whether the archive is still the same one.
    json: Vec<u8>,
    temp: TempDir,
}

impl Rotation {
    /// Call this before opening an archive that will join.
    pub fn make_room(&self) {
        self.lock().make_room();
    }

    /// Adds an archive that is unpacked in `temp`.
    pub(super) fn join(&self, archive: &Path, json: Vec<u8>, temp: TempDir) -> Arc<Member> {
        let member =
            Arc::new(Member { rotation: self.clone(), archive: archive.into(), json, temp });
        self.lock().members.push_back(Arc::downgrade(&member));
        member
    }

    fn lock(&self) -> MutexGuard<'_, Unpacked> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Unpacked {
    fn make_room(&mut self) {
        if self.members.len() >= MAX_UNPACKED
            && let Some(oldest) = self.members.pop_front().and_then(|oldest| oldest.upgrade())
        {
            let folders = fs::read_dir(oldest.temp.path()).into_iter().flatten().flatten();
            folders.for_each(|folder| drop(fs::remove_dir_all(folder.path())));
        }
    }

    fn include(&mut self, member: &Arc<Member>) -> Result<(), OpenError> {
        match self.members.iter().position(|it| it.as_ptr() == Arc::as_ptr(member)) {
            Some(place) => drop(self.members.remove(place)),
            None => {
                self.make_room();
                member.unpack()?;
            }
        }
        self.members.push_back(Arc::downgrade(member));
        Ok(())
    }
}

impl Member {
    /// Opens one of the archive's files, which can still be read once it has been deleted.
    pub fn open(self: &Arc<Self>, file: &Path) -> io::Result<File> {
        let mut unpacked = self.rotation.lock();
        File::open(self.kept(file)).or_else(|_| {
            unpacked.include(self).map_err(io::Error::other)?;
            File::open(file)
        })
    }

    /// Moves one of the archive's files out of the rotation, and returns its new path.
    pub fn keep(self: &Arc<Self>, file: &Path) -> io::Result<PathBuf> {
        let (mut unpacked, kept) = (self.rotation.lock(), self.kept(file));
        if !kept.exists() {
            unpacked.include(self).map_err(io::Error::other)?;
            uninterrupted(|| fs::rename(file, &kept))?;
        }
        Ok(kept)
    }

    /// It lies beside the archive's folders, since making room deletes only those.
    fn kept(&self, file: &Path) -> PathBuf {
        let inside = file.strip_prefix(self.temp.path()).unwrap_or(file);
        self.temp.path().join(inside.to_string_lossy().replace(MAIN_SEPARATOR, "+"))
    }

    fn unpack(&self) -> Result<(), OpenError> {
        let path = &self.archive;
        let file = File::open(path).map_err(|cause| OpenError::from_io(path, cause))?;
        match archive::unpack(file, path, self.temp.path())?.json == self.json {
            true => Ok(()),
            false => Err(OpenError::damaged(path, "it changed while it was being read")),
        }
    }
}
