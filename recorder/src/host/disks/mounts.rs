//! Where filesystems are mounted, and on what.

use std::fs;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use procfs::process::{MountInfo, MountInfos};

use super::sysfs::{self, Device};
use crate::host::proc::parsed;

pub struct Mounts(Vec<MountInfo>);

impl Mounts {
    pub fn read() -> Self {
        let mut mounts =
            parsed::<MountInfos>("/proc/self/mountinfo").map(|all| all.0).unwrap_or_default();
        for mount in &mut mounts {
            mount.mount_point = unescape(&mount.mount_point.to_string_lossy()).into();
            mount.root = unescape(&mount.root);
        }
        Self(mounts)
    }

    pub fn all(&self) -> &[MountInfo] {
        &self.0
    }

    /// The mount that `path`, which has no links in it, lies on.
    pub fn holding(&self, path: &Path) -> Option<&MountInfo> {
        // Of two mounts on the same mount point this takes the later, which hides the earlier.
        self.0
            .iter()
            .filter(|mount| path.starts_with(&mount.mount_point))
            .max_by_key(|mount| mount.mount_point.as_os_str().len())
    }

    /// The full path, through a mount, of `path`, which is relative to the root of the filesystem
    /// on `device`.
    pub fn reach(&self, device: &str, path: &str) -> Option<PathBuf> {
        let on_device = self.0.iter().filter(|mount| mount.majmin == device);
        let ways = on_device
            .filter_map(|mount| Some((mount, Path::new(path).strip_prefix(&mount.root).ok()?)));
        ways.min_by_key(|(mount, _)| mount.root.len())
            .map(|(mount, rest)| mount.mount_point.join(rest))
    }

    /// The folder of a cgroup in the chosen hierarchy, from that folder's own path or from one as
    /// /proc/PID/cgroup shows it.
    pub fn cgroup_folder(
        &self,
        path: &str,
        is_hierarchy: impl Fn(&MountInfo) -> bool,
    ) -> Option<PathBuf> {
        let as_given = Path::new(path).canonicalize().ok();
        let as_given = as_given.filter(|path| self.holding(path).is_some_and(&is_hierarchy));
        let roots = self.0.iter().filter(|mount| is_hierarchy(mount));
        let under_roots = roots.map(|mount| mount.mount_point.join(path.trim_start_matches('/')));
        as_given.into_iter().chain(under_roots).find(|folder| folder.is_dir())
    }

    /// The device with this `major:minor`, or the one that holds the filesystem with it.
    pub fn device_behind(&self, number: &str) -> Option<Device> {
        let mount = || self.0.iter().find(|mount| mount.majmin == number);
        Device::with_number(number).or_else(|| source_device(mount()?))
    }

    /// The disks of the filesystem that holds `path`.
    pub fn disks_holding(&self, path: &Path) -> Vec<String> {
        let Ok(path) = path.canonicalize() else { return Vec::new() };
        if let Some(device) = fs::metadata(&path).ok().and_then(|file| Device::numbered(file.dev()))
        {
            return vec![device.disk];
        }
        let Some(device) = self.holding(&path).and_then(source_device) else { return Vec::new() };
        let members = sysfs::btrfs_members(device.partition.as_ref().unwrap_or(&device.disk));
        members
            .iter()
            .filter_map(|name| Some(Device::named(name)?.disk))
            .chain([device.disk])
            .collect()
    }
}

/// btrfs makes up its device numbers, but its mount names one of its devices.
fn source_device(mount: &MountInfo) -> Option<Device> {
    let source =
        fs::metadata(mount.mount_source.as_ref().filter(|it| it.starts_with("/dev/"))?).ok()?;
    source.file_type().is_block_device().then(|| Device::numbered(source.rdev()))?
}

/// The kernel writes these four characters in octal.
fn unescape(path: &str) -> String {
    path.replace(r"\040", " ").replace(r"\011", "\t").replace(r"\012", "\n").replace(r"\134", r"\")
}
