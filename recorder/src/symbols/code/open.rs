//! Opens the exact file that a process mapped, even if its path has since been deleted or replaced.

use std::fs::File;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::debug;
use super::elf::{Layout, hexadecimal};
use crate::host::proc::living_thread;
use crate::host::untrusted::open_regular;

/// How the kernel identified the mapped file.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Identity {
    BuildId(String),
    Inode { device: u64, number: u64 },
}

impl Identity {
    pub fn build_id(bytes: &[u8]) -> Self {
        Self::BuildId(hexadecimal(bytes))
    }
}

/// Where and when the file was seen mapped.
pub struct Place {
    pub pid: u32,
    /// The parent, which may outlive the process and so still lead into the same container.
    pub parent: Option<u32>,
    pub addresses: Range<u64>,
    pub time_ns: i64,
}

pub struct Opened {
    pub file: File,
    pub layout: Layout,
    /// The file's path, and the folders beneath which that may lie.
    home: (PathBuf, Vec<PathBuf>),
    /// Opened at once, since a container's files cannot be reached after it has ended.
    packaged_debug_file: Option<File>,
    stamp: Option<Stamp>,
}

/// The size, and the seconds and nanoseconds of the last write.
type Stamp = (u64, i64, u32);

impl Opened {
    pub fn find(path: &Path, identity: &Identity, place: &Place) -> Option<Self> {
        let Place { pid, parent, addresses: Range { start, end }, time_ns } = *place;
        let pid = living_thread(pid);
        let roots =
            [Some(pid), parent].into_iter().flatten().map(|pid| format!("/proc/{pid}/root"));
        let roots = Vec::from_iter(roots.chain(["/".into()]).map(PathBuf::from));
        let relative = path.strip_prefix("/").ok()?;
        let ways = [PathBuf::from(format!("/proc/{pid}/map_files/{start:x}-{end:x}"))].into_iter();
        let ways = ways.chain(roots.iter().map(|root| root.join(relative)));
        let mut files =
            ways.chain([format!("/proc/{pid}/exe").into()]).filter_map(|way| open_regular(&way, 0));
        let opened =
            files.find_map(|file| Self::from_file(file).filter(|it| it.is(identity, time_ns)))?;
        let packaged_debug_file =
            opened.layout.build_id.as_ref().and_then(|id| debug::by_build_id(id, &roots));
        Some(Self { home: (path.into(), roots), packaged_debug_file, ..opened })
    }

    pub fn from_file(file: File) -> Option<Self> {
        let stamp = stamp(&file);
        Some(Self {
            layout: Layout::read(&file)?,
            file,
            home: Default::default(),
            packaged_debug_file: None,
            stamp,
        })
    }

    pub fn debug_file(&self) -> Option<File> {
        match &self.packaged_debug_file {
            Some(file) => file.try_clone().ok(),
            None => debug::debug_file(&self.file, &self.home.0, &self.home.1),
        }
    }

    /// Uses only cached attributes, so it never waits for a disk or a file server.
    pub fn is_unchanged(&self) -> bool {
        stamp(&self.file) == self.stamp
    }

    fn is(&self, identity: &Identity, mapped_ns: i64) -> bool {
        match identity {
            Identity::BuildId(id) => self.layout.build_id.as_ref() == Some(id),
            Identity::Inode { device, number } => self.file.metadata().is_ok_and(|file| {
                let since = UNIX_EPOCH + Duration::from_nanos(mapped_ns as u64)..SystemTime::now();
                // On btrfs and overlayfs, stat reports an anonymous device number.
                let is_on_device = file.dev() == *device || libc::major(file.dev()) == 0;
                is_on_device
                    && file.ino() == *number
                    && !file.modified().is_ok_and(|at| since.contains(&at))
            }),
        }
    }
}

fn stamp(file: &File) -> Option<Stamp> {
    let (flags, wanted) =
        (libc::AT_EMPTY_PATH | libc::AT_STATX_DONT_SYNC, libc::STATX_SIZE | libc::STATX_MTIME);
    let mut status = MaybeUninit::<libc::statx>::zeroed();
    // SAFETY: the call writes only `status`, for which any bytes are valid.
    let (result, status) = unsafe {
        (
            libc::statx(file.as_raw_fd(), c"".as_ptr(), flags, wanted, status.as_mut_ptr()),
            status.assume_init(),
        )
    };
    (result == 0).then_some((status.stx_size, status.stx_mtime.tv_sec, status.stx_mtime.tv_nsec))
}
