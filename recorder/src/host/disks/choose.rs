//! Turns what the user gave to --disk into the disks to record.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::Path;

use anyhow::{Result, bail};

use super::Mounts;
use super::sysfs::{self, Device};
use crate::host::proc::path_of;

/// The chosen disks, each with the partitions to keep of it. No partitions means all of the disk,
/// and no disks means every disk.
#[derive(Default)]
pub struct Choice(BTreeMap<String, BTreeSet<String>>);

impl Choice {
    pub fn parse(words: &[String]) -> Result<Self> {
        let mut devices = Vec::new();
        for word in words {
            devices.extend(resolve(word)?);
        }
        Ok(Self::from_devices(devices))
    }

    fn from_devices(mut devices: Vec<Device>) -> Self {
        let mut chosen = BTreeMap::<_, BTreeSet<_>>::new();
        let mut whole = BTreeSet::new();
        while let Some(Device { disk, partition }) = devices.pop() {
            if !chosen.contains_key(&disk) {
                devices.extend(sysfs::beneath(&disk).into_iter().map(whole_disk));
            }
            if partition.is_none() {
                whole.insert(disk.clone());
            }
            chosen.entry(disk).or_default().extend(partition);
        }
        chosen.extend(whole.into_iter().map(|disk| (disk, BTreeSet::new())));
        Self(chosen)
    }

    pub fn is_every_disk(&self) -> bool {
        self.0.is_empty()
    }

    pub fn has_disk(&self, name: &str) -> bool {
        self.is_every_disk() || self.0.contains_key(name)
    }

    /// Whether I/O on this part of a chosen disk is kept.
    pub fn has_partition(&self, disk: &str, partition: Option<&str>) -> bool {
        let kept = self.0.get(disk).filter(|kept| !kept.is_empty());
        kept.is_none_or(|kept| partition.is_some_and(|name| kept.contains(name)))
    }

    /// Whether I/O to `device` is kept, there or on a disk beneath it.
    pub fn covers(&self, Device { disk, partition }: &Device) -> bool {
        (self.has_disk(disk) && self.has_partition(disk, partition.as_deref()))
            || sysfs::beneath(disk).into_iter().any(|lower| self.covers(&whole_disk(lower)))
    }

    pub fn disks(&self) -> impl ExactSizeIterator<Item = (&String, &BTreeSet<String>)> {
        self.0.iter()
    }

    pub fn partitions(&self) -> Vec<String> {
        self.0.values().flatten().cloned().collect()
    }
}

/// The disks that an open file lies on, with those beneath them.
pub fn holding(file: &impl AsRawFd) -> Vec<String> {
    let disks = Mounts::read().disks_holding(&path_of(file));
    Choice::from_devices(disks.into_iter().map(whole_disk).collect()).0.into_keys().collect()
}

fn whole_disk(disk: String) -> Device {
    Device { disk, partition: None }
}

fn resolve(word: &str) -> Result<Vec<Device>> {
    if let Some(device) = by_device_file(word).or_else(|| by_name(word)) {
        return Ok(vec![device]);
    }
    // A bare word is never taken for a folder: a mistyped disk could happen to name one.
    let is_path = word.contains('/') || word == ".";
    let Some(path) = Path::new(word).canonicalize().ok().filter(|_| is_path) else {
        let has_room = |name: &String| sysfs::bytes(name).is_some_and(|bytes| bytes > 0);
        let known: Vec<_> = sysfs::names().into_iter().filter(has_room).take(20).collect();
        bail!(
            "there is no disk {word:?}: give --disk a mount point or one of {}",
            known.join(", ")
        );
    };
    let mounts = Mounts::read();
    let disks = mounts.disks_holding(&path);
    if disks.is_empty() {
        let kind = mounts.holding(&path).map_or("a filesystem", |mount| &mount.fs_type);
        bail!(
            "{word:?} is on {kind}, which has no disk of its own: give --disk a disk's name, as `lsblk` lists them"
        );
    }
    Ok(disks.into_iter().map(whole_disk).collect())
}

fn by_device_file(word: &str) -> Option<Device> {
    let file = fs::metadata(Path::new("/dev").join(word))
        .ok()
        .filter(|file| file.file_type().is_block_device())?;
    Device::numbered(file.rdev())
}

/// A container often has sysfs but no device files.
fn by_name(word: &str) -> Option<Device> {
    let name = ["/dev/mapper/", "/dev/"]
        .iter()
        .find_map(|folder| word.strip_prefix(folder))
        .unwrap_or(word);
    if name.contains('/') {
        return None;
    }
    let by_alias =
        || sysfs::names().into_iter().find(|disk| sysfs::alias(disk).as_deref() == Some(name));
    Device::named(name).or_else(|| by_alias().map(whole_disk))
}
