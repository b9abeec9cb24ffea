//! Finds the cgroup that --cgroup names, and what is in a cgroup.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::host::disks::Mounts;

/// A cgroup's folder in each hierarchy that I/O can be traced to.
pub struct ChosenCgroup {
    v1: Option<PathBuf>,
    v2: Option<PathBuf>,
}

impl ChosenCgroup {
    /// Takes a path under /sys/fs/cgroup, or one as /proc/PID/cgroup shows it.
    pub fn find(path: &str) -> Result<Self> {
        let mounts = Mounts::read();
        let v1 = mounts.cgroup_folder(path, |mount| {
            mount.fs_type == "cgroup" && mount.super_options.contains_key("blkio")
        });
        let v2 = mounts.cgroup_folder(path, |mount| mount.fs_type == "cgroup2");
        ensure!(
            v1.is_some() || v2.is_some(),
            "there is no cgroup {path:?} in cgroup v2 or in v1's blkio: /proc/PID/cgroup shows a process's"
        );
        Ok(Self { v1, v2 })
    }

    /// The cgroup's inode numbers in v1 and v2, by which the BPF programs know it, or 0.
    pub fn ids(&self) -> [u64; 2] {
        let id = |folder: &PathBuf| Some(fs::metadata(folder).ok()?.ino());
        [&self.v1, &self.v2].map(|folder| folder.as_ref().and_then(id).unwrap_or(0))
    }

    pub fn processes(&self) -> Vec<u32> {
        self.v1.iter().chain(&self.v2).flat_map(|folder| processes_in(folder)).collect()
    }
}

/// The processes in a cgroup and the cgroups beneath it, except those outside the recorder's PID
/// namespace.
pub fn processes_in(cgroup: &Path) -> Vec<u32> {
    let own = fs::read_to_string(cgroup.join("cgroup.procs")).unwrap_or_default();
    let own = own.lines().filter_map(|line| line.parse().ok()).filter(|pid| *pid != 0);
    own.chain(children(cgroup).flat_map(|child| processes_in(&child))).collect()
}

pub fn children(cgroup: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(cgroup).into_iter().flatten().flatten();
    entries.map(|entry| entry.path()).filter(|path| path.is_dir())
}
