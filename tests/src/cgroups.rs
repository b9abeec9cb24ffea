//! Cgroups of a test's own.

use std::fs;
use std::path::Path;
use std::process::{self, Command};

use crate::{Disk, run};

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

#[derive(Clone, Copy)]
pub enum Limit {
    /// Reads a second, and as many writes.
    Iops(u64),
    Memory(u64),
    /// Percent of one CPU.
    Cpu(u64),
}

/// A cgroup that can take one kind of limit, in whichever hierarchy has its controller.
pub struct Confinement {
    tree: CgroupTree,
    pub path: String,
    limit: Limit,
    is_v1: bool,
}

impl Confinement {
    /// The limit is not yet in force.
    pub fn new(name: &str, limit: Limit) -> Self {
        let (v1, v2) = match limit {
            Limit::Iops(_) => ("/sys/fs/cgroup/blkio", "+io"),
            Limit::Memory(_) => ("/sys/fs/cgroup/memory", "+memory"),
            Limit::Cpu(_) => ("/sys/fs/cgroup/cpu", "+cpu"),
        };
        let is_v1 = Path::new(v1).join("tasks").exists();
        let tree = if is_v1 { CgroupTree::new(v1) } else { CgroupTree::in_v2() };
        let path = tree.make(name);
        if !is_v1 {
            // An init system has done this for the root already, but a guest has none.
            for parent in ["", &tree.path].into_iter().skip(usize::from(!crate::in_guest())) {
                let file = format!("{}{parent}/cgroup.subtree_control", tree.root);
                fs::write(file, v2).expect("enable a controller");
            }
        }
        Self { tree, path, limit, is_v1 }
    }

    pub fn folder(&self) -> String {
        format!("{}{}", self.tree.root, self.path)
    }

    /// A command that runs `program` in the cgroup.
    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new("sh");
        command.args(["-c", r#"echo $$ > "$0/cgroup.procs" && exec "$@""#, &self.folder()]);
        command.arg(program);
        command
    }

    /// Puts the limit in force, or lifts it.
    pub fn enforce(&self, disk: &Disk, is_on: bool) {
        let device = fs::read_to_string(format!("/sys/block/{}/dev", disk.name())).expect("a disk");
        let device = device.trim();
        let or = |value: u64, none: &str| if is_on { value.to_string() } else { none.into() };
        let settings = match (self.limit, self.is_v1) {
            (Limit::Iops(iops), true) => vec![
                ("blkio.throttle.read_iops_device", format!("{device} {}", or(iops, "0"))),
                ("blkio.throttle.write_iops_device", format!("{device} {}", or(iops, "0"))),
            ],
            (Limit::Iops(iops), false) => {
                vec![("io.max", format!("{device} riops={0} wiops={0}", or(iops, "max")))]
            }
            // Like memory.high, this makes a task wait, and kills none.
            (Limit::Memory(bytes), true) => {
                vec![("memory.oom_control", "1".into()), ("memory.limit_in_bytes", or(bytes, "-1"))]
            }
            (Limit::Memory(bytes), false) => vec![("memory.high", or(bytes, "max"))],
            (Limit::Cpu(percent), true) => vec![("cpu.cfs_quota_us", or(percent * 1000, "-1"))],
            (Limit::Cpu(percent), false) => vec![("cpu.max", or(percent * 1000, "max"))],
        };
        for (file, value) in settings {
            let written = fs::write(format!("{}/{file}", self.folder()), &value);
            written.unwrap_or_else(|error| panic!("cannot set {file} to {value}: {error}"));
        }
    }
}

fn sh(script: &str) -> String {
    run(Command::new("bash").args(["-euc", script]))
}
