//! Makes the cgroup of --own-cgroup, and afterwards leaves the hierarchy as it was.
//!
//! A cgroup with processes in it cannot pass controllers on, so the new one cannot go beneath the
//! recorder's. It goes under the nearest ancestor that passes on both `io` and `memory`, or else
//! under the root.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::{io, process};

use anyhow::{Context, Result, bail, ensure};

use crate::cleanup::Cleanup;
use crate::host::cgroups::{children, processes_in};
use crate::host::disks::Mounts;

/// Writeback is charged to a cgroup only if it has both controllers.
const CONTROLLERS: [&str; 2] = ["io", "memory"];
const PASSED_ON: &str = "cgroup.subtree_control";
const PREFIX: &str = "iotape-";

/// These limits cannot be copied to the new cgroup: the command and the rest of its job could then
/// each use the full amount.
const SHARED_LIMITS: [&str; 7] = [
    "memory.max",
    "memory.high",
    "memory.swap.max",
    "cpu.max",
    "io.max",
    "cpuset.cpus",
    "cpuset.mems",
];
/// systemd gives every unit this limit, so it is copied to the new cgroup rather than refused.
const TASK_LIMIT: &str = "pids.max";

pub struct OwnCgroup {
    /// The path from the root of the cgroup hierarchy.
    pub path: PathBuf,
    pub folder: PathBuf,
    _cleanup: Cleanup,
    _claim: File,
}

impl OwnCgroup {
    /// `current` is the recorder's cgroup.
    pub fn create(current: &Path) -> Result<Self> {
        let root = root_folder()?;
        let home = root.join(current.strip_prefix("/")?);
        // Recorders that run at once take turns to look at the hierarchy and change it.
        let turn = lock(&root)?;
        let parent = home.ancestors().find(|folder| {
            *folder == root || missing_controllers(&folder.join(PASSED_ON)).is_empty()
        });
        let parent = parent.unwrap_or(&root);
        let left_behind = Vec::from_iter(home.ancestors().take_while(|folder| *folder != parent));
        if let Some(limit) = left_behind.iter().find_map(|folder| limits(folder).next()) {
            bail!("it would escape the limit in {}", limit.display());
        }

        let borrowed = if parent == root { borrowed_controllers(&root) } else { Vec::new() };
        remove_stale(parent);
        let suffix = String::from_iter(borrowed.iter().flat_map(|name| ["-", name]));
        let folder = parent.join(format!("{PREFIX}{}{suffix}", process::id()));
        let undo =
            Undo { root: root.clone(), home: home.clone(), folder: folder.clone(), borrowed };
        undo.switch_borrowed('+').context("cannot enable the controllers")?;
        let made = fs::create_dir(&folder).map_err(Into::into).and_then(|()| lock(&folder));
        let max_tasks = left_behind
            .iter()
            .filter_map(|it| read(&it.join(TASK_LIMIT)).parse::<u64>().ok())
            .min();
        drop(turn);

        let cleanup = Cleanup::new(None, move || undo.run())?;
        let claim = made.with_context(|| format!("cannot create {}", folder.display()))?;
        if let Some(max_tasks) = max_tasks {
            fs::write(folder.join(TASK_LIMIT), max_tasks.to_string())
                .context("cannot copy pids.max")?;
        }
        Ok(Self {
            path: Path::new("/").join(folder.strip_prefix(&root)?),
            folder,
            _cleanup: cleanup,
            _claim: claim,
        })
    }
}

struct Undo {
    root: PathBuf,
    /// The cgroup that the command would have run in.
    home: PathBuf,
    folder: PathBuf,
    borrowed: Vec<&'static str>,
}

impl Undo {
    fn run(&self) -> Result<()> {
        let _turn = lock(&self.root)?;
        for pid in processes_in(&self.folder) {
            // The process may have ended. If it could not be moved, removing the cgroup reports the
            // error.
            let _ = fs::write(self.home.join("cgroup.procs"), pid.to_string());
        }
        if self.folder.exists() {
            remove_tree(&self.folder)
                .with_context(|| format!("cannot remove {}", self.folder.display()))?;
        }
        // Leave the controllers on if another cgroup now relies on them. A later recorder turns
        // them off.
        let needs_them = |folder: PathBuf| {
            let is_limited =
                |controller| limits(&folder).any(|it| name_of(&it).starts_with(controller));
            let passed_on = read(&folder.join(PASSED_ON));
            !borrowed_by(&folder).is_empty()
                || self.borrowed.iter().any(|it| is_limited(it) || passed_on.contains(it))
        };
        if children(&self.root).any(needs_them) {
            return Ok(());
        }
        self.switch_borrowed('-').context("cannot disable the root cgroup's controllers")
    }

    fn switch_borrowed(&self, sign: char) -> Result<()> {
        let changes = Vec::from_iter(self.borrowed.iter().map(|name| format!("{sign}{name}")));
        if !changes.is_empty() {
            fs::write(self.root.join(PASSED_ON), changes.join(" "))?;
        }
        Ok(())
    }
}

fn root_folder() -> Result<PathBuf> {
    let mounts = Mounts::read();
    let mount = mounts.all().iter().find(|it| it.root == "/" && it.fs_type == "cgroup2");
    let root = mount.context("cgroup v2 is not mounted")?.mount_point.clone();
    ensure!(
        missing_controllers(&root.join("cgroup.controllers")).is_empty(),
        "cgroup v2 lacks the io or the memory controller"
    );
    Ok(root)
}

fn lock(cgroup: &Path) -> Result<File> {
    let folder = File::open(cgroup)?;
    folder.lock()?;
    Ok(folder)
}

/// The controllers that are on at the root only for the sake of recorders, this one included.
fn borrowed_controllers(root: &Path) -> Vec<&'static str> {
    let mut borrowed = missing_controllers(&root.join(PASSED_ON));
    borrowed.extend(children(root).flat_map(|folder| borrowed_by(&folder)));
    borrowed.sort_unstable();
    borrowed.dedup();
    borrowed
}

/// A recorder's cgroup lists the borrowed controllers in its name, as in `iotape-42-io-memory`, so
/// that the last recorder can turn them off.
fn borrowed_by(folder: &Path) -> Vec<&'static str> {
    let name = name_of(folder);
    let words = name.strip_prefix(PREFIX).unwrap_or_default().split('-');
    CONTROLLERS.into_iter().filter(|wanted| words.clone().any(|word| word == *wanted)).collect()
}

fn missing_controllers(list: &Path) -> Vec<&'static str> {
    let listed = read(list);
    let is_missing = |wanted: &&str| !listed.split_whitespace().any(|name| name == *wanted);
    CONTROLLERS.into_iter().filter(is_missing).collect()
}

/// Recursive, since the command may have made cgroups of its own.
fn remove_tree(folder: &Path) -> io::Result<()> {
    children(folder).try_for_each(|child| remove_tree(&child))?;
    fs::remove_dir(folder)
}

/// Removes the empty cgroups of recorders that were killed together with their janitors. A live
/// recorder holds a lock on its cgroup.
fn remove_stale(parent: &Path) {
    for folder in children(parent).filter(|folder| is_a_recorders(folder)) {
        if processes_in(&folder).is_empty()
            && File::open(&folder).is_ok_and(|it| it.try_lock().is_ok())
        {
            let _ = remove_tree(&folder);
        }
    }
}

fn is_a_recorders(folder: &Path) -> bool {
    let name = name_of(folder);
    let mut words = name.strip_prefix(PREFIX).unwrap_or_default().split('-');
    words.next().is_some_and(|pid| pid.parse::<u32>().is_ok())
        && words.all(|word| CONTROLLERS.contains(&word))
}

/// The files of the limits that are set. The others are absent, are empty, or begin with `max`.
fn limits(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let is_set =
        |file: &PathBuf| read(file).split_whitespace().next().is_some_and(|it| it != "max");
    SHARED_LIMITS.iter().map(|name| folder.join(name)).filter(is_set)
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}

fn read(file: &Path) -> String {
    fs::read_to_string(file).unwrap_or_default().trim().into()
}
