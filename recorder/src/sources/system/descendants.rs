//! Finds the descendants of a target in /proc, or COMMAND and its descendants. The recorder adopts
//! COMMAND's orphans, so they stay beneath it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;

use super::process;
use super::reading::names_in;

pub struct Descendants {
    proc: PathBuf,
    ancestor: u32,
    /// The PIDs in /proc at the last listing. Only a PID that is new since then is examined.
    listed: FxHashSet<u32>,
    found: BTreeSet<u32>,
}

impl Descendants {
    /// Must be called before COMMAND starts.
    pub fn new(proc: &Path, ancestor: u32) -> Self {
        Self { proc: proc.into(), ancestor, listed: list(proc), found: BTreeSet::new() }
    }

    pub fn of_target(proc: &Path, ancestor: u32) -> Self {
        Self { proc: proc.into(), ancestor, listed: FxHashSet::default(), found: [ancestor].into() }
    }

    pub fn find(&mut self) -> BTreeSet<u32> {
        let listed = list(&self.proc);
        self.found.retain(|pid| listed.contains(pid));
        let parent = |pid: u32| Some(process::stat(&self.proc.join(pid.to_string()))?.ppid as u32);
        let new = listed.difference(&self.listed);
        let mut parents = BTreeMap::from_iter(new.filter_map(|&pid| Some((pid, parent(pid)?))));
        self.listed = listed;
        // PIDs wrap around, so a child may come before its parent.
        loop {
            let before = parents.len();
            parents.retain(|pid, parent| {
                let is_ours = *parent == self.ancestor || self.found.contains(parent);
                self.found.extend(is_ours.then_some(*pid));
                !is_ours
            });
            if parents.len() == before {
                return self.found.clone();
            }
        }
    }
}

fn list(proc: &Path) -> FxHashSet<u32> {
    names_in(proc).filter_map(|name| name.parse().ok()).collect()
}
