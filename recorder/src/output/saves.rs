//! The saves that lie beside a recording: their names, and which of them are deleted.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::fd::OwnedFd;
use std::path::Path;
use std::time::SystemTime;

use anyhow::Result;
use bytesize::ByteSize;
use iotape_format::replace::list_recording;
use nix::fcntl::renameat;
use nix::sys::stat::fstat;
use nix::sys::statvfs::fstatvfs;
use nix::unistd::{UnlinkatFlags, unlinkat};

use super::clear;
use super::free_space::RESERVE_BYTES;
use super::trusted::{Trust, open_folder};
use crate::config::SavesConfig;
use crate::host::proc::path_of;
use crate::terminal::say;

const SUFFIX: &str = ".tape";
const DEFAULT_SHARE: u64 = 10;
const MAX_DEFAULT: ByteSize = ByteSize::gib(4);
const MAX_RESTARTS: u32 = 5;

/// Each has its own names and limits, so that a crash loop pushes out no incident.
pub enum Series {
    Incidents,
    Restarts,
}

pub struct Saves {
    parent: OwnedFd,
    /// What the names of this recording's saves begin with.
    prefix: String,
    trust: Trust,
    max_count: usize,
    max_bytes: u64,
}

impl Saves {
    pub fn beside(
        parent: OwnedFd,
        name: &OsStr,
        series: Series,
        config: &SavesConfig,
        trust: Trust,
    ) -> Result<Self> {
        let (name, space) = (name.to_string_lossy(), fstatvfs(&parent)?);
        let share = space.blocks() * space.fragment_size() / DEFAULT_SHARE;
        let (word, max_count) = match series {
            Series::Incidents => ("save", config.max_count),
            Series::Restarts => ("restart", config.max_count.min(MAX_RESTARTS)),
        };
        Ok(Self {
            parent,
            prefix: format!("{}.{word}-", name.strip_suffix(SUFFIX).unwrap_or(&name)),
            trust,
            max_count: max_count as usize,
            max_bytes: config.max_bytes.unwrap_or(share.min(MAX_DEFAULT.as_u64())),
        })
    }

    /// Such as `flight.save-0007-20270102T093417Z.tape`. The number gives the order, since the clock
    /// may have been set back.
    pub fn next_name(&self, time: SystemTime) -> Result<String> {
        let number = self.list()?.last().map_or(1, |(number, _)| number.saturating_add(1));
        let time = humantime::format_rfc3339_seconds(time).to_string().replace(['-', ':'], "");
        Ok(format!("{}{number:04}-{time}{SUFFIX}", self.prefix))
    }

    /// Makes a save of the folder `name`, and returns its new name.
    pub fn adopt(&self, name: &OsStr, time: SystemTime) -> Result<String> {
        let new = self.next_name(time)?;
        renameat(&self.parent, name, &self.parent, new.as_str())?;
        Ok(new)
    }

    /// Deletes the oldest saves beyond the limits, but never the newest. If space `is_short`, the newest
    /// must not add to their size.
    pub fn prune(&self, is_short: bool) -> Result<()> {
        let names = self.list()?.into_iter().rev().map(|(_, name)| name);
        let saves = Vec::from_iter(names.filter_map(|name| Some((self.open(&name)?.1, name))));
        let before: u64 = saves.iter().skip(1).map(|(bytes, _)| bytes).sum();
        let max_bytes =
            self.max_bytes.min(if is_short { before.max(RESERVE_BYTES) } else { u64::MAX });
        let mut bytes = 0;
        for (index, (its_bytes, name)) in saves.into_iter().enumerate() {
            bytes += its_bytes;
            if index > 0
                && (index >= self.max_count || bytes > max_bytes)
                && let Some((folder, _)) = self.open(&name)
            {
                self.delete(&folder, &name)?;
                say(&format!("deleted {name}, to stay within the limits on saves"));
            }
        }
        Ok(())
    }

    /// Files that a hook or a user put there stay, in a folder that is no longer named as a recording.
    pub fn delete(&self, folder: &OwnedFd, name: &str) -> Result<()> {
        let contents = list_recording(&path_of(folder))?;
        let has_strangers = !contents.strangers.is_empty();
        clear::delete(folder, contents)?;
        Ok(match has_strangers {
            true => renameat(&self.parent, name, &self.parent, name.trim_end_matches(SUFFIX)),
            false => unlinkat(&self.parent, name, UnlinkatFlags::RemoveDir),
        }?)
    }

    pub fn parent(&self) -> &OwnedFd {
        &self.parent
    }

    /// Their numbers and names, oldest first.
    fn list(&self) -> Result<Vec<(u64, String)>> {
        let numbered = |name: String| {
            let (number, time) =
                name.strip_prefix(&self.prefix)?.strip_suffix(SUFFIX)?.split_once('-')?;
            let is_time = time.len() == "20270102T093417Z".len() && time.ends_with('Z');
            Some((number.parse().ok().filter(|_| is_time)?, name))
        };
        let names = fs::read_dir(path_of(&self.parent))?.flatten().map(|entry| entry.file_name());
        let mut saves = Vec::from_iter(names.filter_map(|name| numbered(name.into_string().ok()?)));
        saves.sort_unstable();
        Ok(saves)
    }

    /// A save's folder and size, if it may be deleted.
    fn open(&self, name: &str) -> Option<(OwnedFd, u64)> {
        let folder = File::from(open_folder(&self.parent, name).ok()?);
        let is_in_use = matches!(folder.try_lock(), Err(fs::TryLockError::WouldBlock));
        let is_ours = self.trust.covers(&fstat(&folder).ok()?) && !is_in_use;
        let top = path_of(&folder);
        let tables = list_recording(&top).ok().filter(|_| is_ours)?.tables;
        let files = tables
            .iter()
            .flat_map(|(table, files)| files.iter().map(move |it| Path::new(table).join(it)));
        let bytes = files
            .filter_map(|file| fs::symlink_metadata(top.join(file)).ok())
            .map(|it| it.len())
            .sum();
        Some((folder.into(), bytes))
    }
}
