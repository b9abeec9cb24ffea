//! Reads a disk's description from sysfs. Disks come and go, so whatever cannot be read is simply
//! absent.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use iotape_format::manifest::{Disk, Partition};

const DISKS: &str = "/sys/block";
const DISKS_AND_PARTITIONS: &str = "/sys/class/block";

/// The settings that shape latency.
const QUEUE_SETTINGS: [&str; 14] = [
    "scheduler",
    "nr_requests",
    "max_sectors_kb",
    "read_ahead_kb",
    "nomerges",
    "rotational",
    "write_cache",
    "fua",
    "wbt_lat_usec",
    "rq_affinity",
    "io_poll",
    "iostats",
    "logical_block_size",
    "physical_block_size",
];

/// A whole disk, or one partition of it.
pub struct Device {
    pub disk: String,
    pub partition: Option<String>,
}

impl Device {
    pub fn named(name: &str) -> Option<Self> {
        Self::at(&Path::new(DISKS_AND_PARTITIONS).join(name))
    }

    pub fn numbered(device: u64) -> Option<Self> {
        Self::with_number(&format!("{}:{}", libc::major(device), libc::minor(device)))
    }

    /// `number` is `major:minor`.
    pub fn with_number(number: &str) -> Option<Self> {
        Self::at(&Path::new("/sys/dev/block").join(number))
    }

    fn at(link: &Path) -> Option<Self> {
        let folder = link.canonicalize().ok().filter(|folder| folder.join("stat").exists())?;
        let name_of = |folder: &Path| Some(folder.file_name()?.to_str()?.to_owned());
        if folder.join("partition").exists() {
            return Some(Self { disk: name_of(folder.parent()?)?, partition: name_of(&folder) });
        }
        Some(Self { disk: namespace_of(&name_of(&folder)?), partition: None })
    }
}

/// Every whole disk. NVMe paths are part of their namespace.
pub fn names() -> Vec<String> {
    list(Path::new(DISKS)).into_iter().filter(|name| namespace_of(name) == *name).collect()
}

pub fn describe(name: &str) -> Disk {
    let folder = folder_of(name);
    let first_of = |files: &[&str]| files.iter().find_map(|file| read(&folder.join(file)));
    let paths = paths_of(name);
    // A namespace's requests queue on its paths.
    let queue = paths.first().map_or(folder.clone(), |path| folder_of(path)).join("queue");
    let setting = |key: &str| Some((key.to_owned(), chosen_word(&read(&queue.join(key))?)));
    Disk {
        name: name.into(),
        alias: alias(name),
        device: first_of(&["dev"]),
        bytes: bytes(name),
        model: first_of(&["device/model"]),
        firmware: first_of(&["device/firmware_rev", "device/rev"]),
        bio_based: folder.exists() && !folder.join("mq").exists() && !name.starts_with("nvme"),
        beneath: beneath(name),
        partitions: partitions(name),
        queue: QUEUE_SETTINGS.into_iter().filter_map(setting).collect(),
        paths,
        ..Disk::default()
    }
}

pub fn alias(name: &str) -> Option<String> {
    read(&folder_of(name).join("dm/name"))
}

pub fn bytes(name: &str) -> Option<u64> {
    number(&folder_of(name).join("size")).map(|sectors| sectors * 512)
}

/// The inode number of the disk's sysfs folder, which differs between two disks that have had the
/// same name.
pub fn incarnation(name: &str) -> Option<u64> {
    Some(fs::metadata(folder_of(name)).ok()?.ino())
}

pub fn beneath(name: &str) -> Vec<String> {
    let lower = list(&folder_of(name).join("slaves"));
    let mut disks: Vec<_> =
        lower.iter().filter_map(|name| Some(Device::named(name)?.disk)).collect();
    disks.dedup();
    disks
}

pub fn partitions(name: &str) -> Vec<Partition> {
    let folder = folder_of(name);
    let describe = |name: String| {
        let start_sector = number(&folder.join(&name).join("start"))?;
        Some(Partition { sectors: number(&folder.join(&name).join("size"))?, name, start_sector })
    };
    list(&folder).into_iter().filter(|entry| entry.starts_with(name)).filter_map(describe).collect()
}

/// The devices of the btrfs filesystem that `member` is one of.
pub fn btrfs_members(member: &str) -> Vec<String> {
    let filesystems = Path::new("/sys/fs/btrfs");
    let mut members =
        list(filesystems).into_iter().map(|id| list(&filesystems.join(id).join("devices")));
    members.find(|members| members.iter().any(|name| name == member)).unwrap_or_default()
}

fn paths_of(name: &str) -> Vec<String> {
    let disks = if name.starts_with("nvme") { list(Path::new(DISKS)) } else { Vec::new() };
    disks.into_iter().filter(|path| path != name && namespace_of(path) == name).collect()
}

/// nvme0n2 for its hidden path nvme0c1n2. Any other name stays as it is.
fn namespace_of(name: &str) -> String {
    let parts = name.strip_prefix("nvme").and_then(|rest| rest.split_once('c'));
    match parts.and_then(|(subsystem, rest)| Some((subsystem, rest.split_once('n')?.1))) {
        Some((subsystem, namespace)) => format!("nvme{subsystem}n{namespace}"),
        None => name.into(),
    }
}

/// `mq-deadline` from `none [mq-deadline] kyber`.
fn chosen_word(setting: &str) -> String {
    setting.split(['[', ']']).nth(1).unwrap_or(setting).into()
}

fn folder_of(name: &str) -> PathBuf {
    Path::new(DISKS).join(name)
}

fn list(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut names: Vec<_> =
        entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.sort();
    names
}

fn read(file: &Path) -> Option<String> {
    let text = String::from_utf8_lossy(&fs::read(file).ok()?).trim().to_owned();
    (!text.is_empty()).then_some(text)
}

fn number(file: &Path) -> Option<u64> {
    read(file)?.parse().ok()
}
