//! Cgroups of a test's own.

use std::fs;
use std::process::{self, Command};

use crate::run;

/// They are removed when this is dropped.
pub struct CgroupTree {
    /// Where the hierarchy is mounted.
    pub root: String,
    pub path: String,
}

impl CgroupTree {
    pub fn new(root: &str) -> Self {
        Self { root: root.into(), path: format!("/iotape-test-{}", process::id()) }
    }

    pub fn in_v2() -> Self {
        let mounts = sh("findmnt -n -t cgroup2 -o TARGET");
        Self::new(mounts.lines().next().expect("cgroup v2 is mounted"))
    }

    /// Makes a cgroup, and returns its path within the hierarchy.
    pub fn make(&self, child: &str) -> String {
        fs::create_dir_all(format!("{}{}/{child}", self.root, self.path)).expect("make a cgroup");
        format!("{}/{child}", self.path)
    }

    /// Returns the script's output.
    pub fn run_in(&self, cgroup: &str, script: &str) -> String {
        sh(&format!("echo $$ > {}{cgroup}/cgroup.procs; {script}", self.root))
    }
}

impl Drop for CgroupTree {
    fn drop(&mut self) {
        sh(&format!("find {}{} -depth -type d -delete || true", self.root, self.path));
    }
}

fn sh(script: &str) -> String {
    run(Command::new("bash").args(["-euc", script]))
}
