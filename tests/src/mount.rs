//! Fresh filesystems on lab disks.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use nix::mount::{MntFlags, MsFlags, mount, umount2};

use crate::wait::clean_up_without_hanging;
use crate::{Child, namespace, run};

/// A new filesystem, seen only by the calling thread and by the threads and processes that it
/// goes on to spawn. Dropping it unmounts it, which writes out what is dirty.
pub struct Mount {
    folder: PathBuf,
}

impl Mount {
    pub const KINDS: [&str; 3] = ["ext4", "xfs", "btrfs"];

    /// Formats `device`, a path such as `disk.path()`, and mounts it.
    #[track_caller]
    pub fn ext4(device: &str) -> Self {
        // Lazy initialisation would write in the background, in the middle of a test.
        let eager = "lazy_itable_init=0,lazy_journal_init=0";
        run(Command::new("mkfs.ext4").args(["-q", "-F", "-b", "4096", "-E", eager, device]));
        Self::new(device, "ext4", "")
    }

    /// Formats `device`, which must hold at least 300 MiB, and mounts it.
    #[track_caller]
    pub fn xfs(device: &str) -> Self {
        // Recent defaults include features that the oldest guest cannot mount. Older versions need
        // no such care, and either lack this file or cannot parse it.
        let for_oldest_guest = "options=/usr/share/xfsprogs/mkfs/lts_5.10.conf";
        let mkfs = |options: &[&str]| {
            Child::spawn(Command::new("mkfs.xfs").args(options).args(["-q", "-f", device])).wait()
        };
        if !mkfs(&["-c", for_oldest_guest]).status.success() {
            mkfs(&[]).success();
        }
        Self::new(device, "xfs", "")
    }

    #[track_caller]
    pub fn btrfs(device: &str) -> Self {
        run(Command::new("mkfs.btrfs").args(["-q", "-f", "-K", device]));
        Self::new(device, "btrfs", "")
    }

    /// `kind` is one of [`Self::KINDS`].
    #[track_caller]
    pub fn of_kind(kind: &str, device: &str) -> Self {
        match kind {
            "ext4" => Self::ext4(device),
            "xfs" => Self::xfs(device),
            _ => Self::btrfs(device),
        }
    }

    /// A filesystem in memory that holds only this much.
    #[track_caller]
    pub fn tmpfs(bytes: u64) -> Self {
        Self::new("none", "tmpfs", &format!("size={bytes}"))
    }

    pub fn path(&self) -> &Path {
        &self.folder
    }

    /// Holds up every writer until the result is dropped.
    #[track_caller]
    pub fn freeze(&self) -> Frozen<'_> {
        run(Command::new("fsfreeze").arg("--freeze").arg(self.path()));
        Frozen(self)
    }

    #[track_caller]
    fn new(device: &str, kind: &str, options: &str) -> Self {
        namespace::enter_private();
        let folder = tempfile::tempdir().expect("create a mount point");
        if let Err(error) =
            mount(Some(device), folder.path(), Some(kind), MsFlags::empty(), Some(options))
        {
            panic!("cannot mount {device} as {kind}: {error}");
        }
        Self { folder: folder.keep() }
    }
}

impl Drop for Mount {
    fn drop(&mut self) {
        let folder = self.folder.clone();
        let unmount = move || {
            // Detaching succeeds even while a file is open.
            let _ = umount2(&folder, MntFlags::MNT_DETACH);
            let _ = fs::remove_dir(&folder);
        };
        // A passing test relies on the writes being over; a failing one may have left the disk held.
        if std::thread::panicking() {
            clean_up_without_hanging(unmount);
        } else {
            unmount();
        }
    }
}

#[must_use = "the filesystem thaws when this is dropped"]
pub struct Frozen<'a>(&'a Mount);

impl Drop for Frozen<'_> {
    fn drop(&mut self) {
        run(Command::new("fsfreeze").arg("--unfreeze").arg(self.0.path()));
    }
}
