//! Chooses which cgroups to follow, and reads their limits and usage.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use rustc_hash::FxHashMap;

use super::hierarchy::{CgroupFile, Hierarchy, UNIFIED};
use super::parse::Parsed;
use super::reading::{Group, Reading, Subject};
use crate::host::proc::text_of;

/// For how many readings a cgroup is still followed after its last followed process, so that its
/// final counts are seen.
const LINGER: u32 = 10;
/// How many readings pass between checks of whether an ancestor has gained a limit.
const RECHECK: u64 = 5;
/// How many folders of --cgroup's subtree are searched for processes.
const MAX_FOLDERS: usize = 64;

/// A path, and the index of its hierarchy.
type Cgroup = (String, usize);

pub struct Cgroups {
    root: PathBuf,
    hierarchies: Vec<Hierarchy>,
    most: usize,
    /// The cgroup that --cgroup names, in each hierarchy that has it.
    chosen: Vec<Cgroup>,
    /// The followed cgroups, each with the number of readings that it has left.
    followed: BTreeMap<Cgroup, u32>,
    /// Whether each ancestor has a limit.
    limiting: BTreeMap<Cgroup, bool>,
    readings: u64,
    is_full: bool,
}

impl Cgroups {
    pub fn new(root: &Path, typed: Option<&str>, most: usize) -> Result<Self> {
        let hierarchies = Hierarchy::all(root);
        let chosen = typed.map(|typed| find(typed, &hierarchies)).transpose()?.unwrap_or_default();
        let (followed, limiting, readings, is_full) = Default::default();
        let root = root.into();
        let mut cgroups =
            Self { root, hierarchies, most, chosen, followed, limiting, readings, is_full };
        cgroups.chosen.clone().into_iter().for_each(|cgroup| cgroups.follow(cgroup, u32::MAX));
        Ok(cgroups)
    }

    pub fn follow_unified(&mut self, path: &str) {
        if let Some(index) = self.hierarchies.iter().position(|one| one.has(UNIFIED)) {
            self.follow((path.into(), index), u32::MAX);
        }
    }

    /// Follows the cgroups of the process with this /proc folder, and returns the one that its I/O
    /// is charged to.
    pub fn follow_those_of(&mut self, process: &Path) -> Option<String> {
        let (mut unified, mut blkio) = (None, None);
        for line in text_of(&process.join("cgroup")).ok()?.lines() {
            let [_, controllers, path] = line.splitn(3, ':').collect::<Vec<_>>()[..] else {
                continue;
            };
            let is_it = |one: &Hierarchy| controllers.split(',').any(|name| one.has(name));
            if let Some(index) = self.hierarchies.iter().position(is_it) {
                self.follow((path.into(), index), LINGER);
            }
            match controllers {
                UNIFIED => unified = Some(path.to_owned()),
                _ if controllers.split(',').any(|name| name == "blkio") => {
                    blkio = Some(path.to_owned())
                }
                _ => {}
            }
        }
        blkio.take_if(|path| path != "/").or(unified).or(blkio)
    }

    /// The processes in --cgroup's subtree.
    pub fn members(&mut self) -> BTreeSet<u32> {
        let mut pids = BTreeSet::new();
        for (path, index) in &self.chosen {
            let mut folders = Vec::from_iter(self.hierarchies[*index].folder(path));
            for _ in 0..MAX_FOLDERS {
                let Some(folder) = folders.pop() else { break };
                let listed = text_of(&folder.join("cgroup.procs")).unwrap_or_default();
                pids.extend(listed.lines().filter_map(|pid| pid.parse::<u32>().ok()));
                let entries = folder.read_dir().into_iter().flatten().map_while(Result::ok);
                let below = entries.filter(|entry| entry.file_type().is_ok_and(|it| it.is_dir()));
                folders.extend(below.map(|entry| entry.path()));
            }
            self.is_full |= !folders.is_empty();
        }
        pids
    }

    pub fn read(&mut self, reading: &mut Reading) {
        let mut disks = FxHashMap::default();
        for cgroup in self.wanted() {
            for file in self.hierarchies[cgroup.1].files() {
                for (device, values) in self.parse(&cgroup, file) {
                    let name = |number: String| {
                        disks.entry(number).or_insert_with_key(|it| self.disk_name(it)).clone()
                    };
                    let (cgroup, device) = (Some(cgroup.0.clone()), device.map(name));
                    let subject = Subject { file: file.name, cgroup, device };
                    reading.groups.push(Group { subject, values });
                }
            }
        }
        self.followed.retain(|_, left| {
            *left -= 1;
            *left > 0
        });
        if self.is_full {
            reading.warnings.insert(format!(
                "Some cgroups were left out: at most {} are followed, and {MAX_FOLDERS} searched for \
                 processes. Choose with --pid or --cgroup, or raise --max-cgroups.",
                self.most
            ));
        }
    }

    fn follow(&mut self, cgroup: Cgroup, readings: u32) {
        let in_hierarchy = self.followed.keys().filter(|other| other.1 == cgroup.1).count();
        if in_hierarchy < self.most || self.followed.contains_key(&cgroup) {
            let left = self.followed.entry(cgroup).or_default();
            *left = readings.max(*left);
        } else {
            self.is_full = true;
        }
    }

    /// The followed cgroups, and their ancestors that have a limit. The root too is read only if it
    /// has a limit, since it is the whole host unless it is a container's.
    fn wanted(&mut self) -> BTreeSet<Cgroup> {
        if self.readings.is_multiple_of(RECHECK) {
            self.limiting.clear();
        }
        self.readings += 1;
        let mut wanted = BTreeSet::new();
        for (path, index) in self.followed.keys() {
            for (height, above) in Path::new(path).ancestors().enumerate() {
                let cgroup = (above.to_string_lossy().into_owned(), *index);
                let is_own = height == 0 && path != "/";
                if !is_own && !self.limiting.contains_key(&cgroup) {
                    self.limiting.insert(cgroup.clone(), self.has_limit(&cgroup));
                }
                if is_own || self.limiting[&cgroup] {
                    wanted.insert(cgroup);
                }
            }
        }
        wanted
    }

    fn has_limit(&self, cgroup: &Cgroup) -> bool {
        let files = self.hierarchies[cgroup.1].files().filter(|file| file.is_limit);
        let mut values = files.flat_map(|file| self.parse(cgroup, file)).flat_map(|(_, it)| it);
        values.any(|(name, value)| name != "period" && value.is_some())
    }

    fn parse(&self, (path, index): &Cgroup, file: &CgroupFile) -> Parsed {
        let folder = self.hierarchies[*index].folder(path);
        let text = folder.and_then(|folder| text_of(&folder.join(file.name)).ok());
        text.map(|text| (file.parse)(&text)).unwrap_or_default()
    }

    fn disk_name(&self, number: &str) -> String {
        let link = self.root.join("sys/dev/block").join(number).read_link().unwrap_or_default();
        link.file_name().map_or(number.into(), |name| name.to_string_lossy().into())
    }
}

/// Takes a path under /sys/fs/cgroup, or one as /proc/PID/cgroup shows it.
fn find(typed: &str, hierarchies: &[Hierarchy]) -> Result<Vec<Cgroup>> {
    let folder = Path::new(typed).canonicalize().unwrap_or_default();
    let path = hierarchies.iter().find_map(|one| one.cgroup_at(&folder));
    let path = path.unwrap_or_else(|| format!("/{}", typed.trim_matches('/')));
    let found = hierarchies.iter().zip(0..).filter_map(|(one, at)| Some((one.find(&path)?, at)));
    let found = Vec::from_iter(found);
    ensure!(!found.is_empty(), "there is no cgroup {typed:?}: /proc/PID/cgroup shows a process's");
    Ok(found)
}
