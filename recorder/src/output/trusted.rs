//! Opens folders without following a symbolic link that someone else made. Root writes these
//! files, often under /tmp, where anyone could have planted a link to /etc.

use std::ffi::OsStr;
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use nix::fcntl::{AT_FDCWD, OFlag, openat, readlinkat};
use nix::sys::stat::{FileStat, Mode, fstat};
use nix::unistd::{Uid, geteuid};

use super::owner::Owner;

/// The kernel's own limit.
const MAX_LINKS: u32 = 40;

/// The users whose links and folders are trusted: root, this process's user, and the recording's
/// owner.
#[derive(Clone, Copy)]
pub struct Trust(pub Option<Owner>);

impl Trust {
    pub fn covers(self, file: &FileStat) -> bool {
        let uid = Uid::from(file.st_uid);
        uid.is_root() || uid == geteuid() || self.0.is_some_and(|owner| owner.uid == uid)
    }

    /// Resolves `path` to an `O_PATH` descriptor, following only trusted users' links.
    pub fn locate(self, from: Option<&OwnedFd>, path: &Path) -> Result<OwnedFd> {
        let start = openat(
            from.map_or(AT_FDCWD, AsFd::as_fd),
            if path.is_absolute() { "/" } else { "." },
            OFlag::O_PATH | OFlag::O_CLOEXEC,
            Mode::empty(),
        )?;
        self.walk(start, path, &mut 0)
    }

    fn walk(self, start: OwnedFd, path: &Path, links: &mut u32) -> Result<OwnedFd> {
        path.iter().try_fold(start, |folder, name| self.step(folder, name, links))
    }

    fn step(self, folder: OwnedFd, name: &OsStr, links: &mut u32) -> Result<OwnedFd> {
        let flags = OFlag::O_PATH | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC;
        let next = openat(&folder, name, flags, Mode::empty());
        let next =
            next.map_err(std::io::Error::from).with_context(|| format!("cannot open {name:?}"))?;
        let stat = fstat(&next)?;
        if stat.st_mode & libc::S_IFMT != libc::S_IFLNK {
            return Ok(next);
        }
        ensure!(
            self.covers(&stat),
            "{name:?} is a symbolic link that another user made: choose another path"
        );
        *links += 1;
        ensure!(*links <= MAX_LINKS, "{name:?} leads through too many symbolic links");
        self.walk(folder, Path::new(&readlinkat(&next, "")?), links)
    }
}

/// Opens a folder for reading, unless `name` is a symbolic link.
pub fn open_folder(within: impl AsFd, name: impl AsRef<OsStr>) -> std::io::Result<OwnedFd> {
    let flags = OFlag::O_RDONLY | OFlag::O_DIRECTORY | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC;
    Ok(openat(within, name.as_ref(), flags, Mode::empty())?)
}
