//! The cgroup that COMMAND runs in, which is all that ties writeback to it.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process;

use anyhow::{Context, Result, ensure};
use procfs::process::Process;

use super::own_cgroup::OwnCgroup;
use crate::config::Config;
use crate::terminal;

/// The kernel's PROC_CGROUP_INIT_INO. In any other cgroup namespace, paths differ from those in
/// rows.
const HOST_NAMESPACE: u64 = 0xEFFF_FFFB;

pub enum CommandCgroup {
    Unknown,
    /// The recorder's own cgroup.
    Inherited(PathBuf),
    Own(OwnCgroup),
}

impl CommandCgroup {
    /// If the host cannot give the command its own cgroup, this prints a note and carries on, so
    /// that one script works on every CI runner.
    pub fn prepare(config: &Config) -> Self {
        if config.own_cgroup {
            match current().and_then(|current| OwnCgroup::create(&current)) {
                Ok(own) => return Self::Own(own),
                Err(error) => terminal::say(&format!(
                    "note: the command has no cgroup of its own, so its writeback cannot be told \
                     from that of other jobs: {error:#}"
                )),
            }
        }
        current().ok().filter(|_| !config.command.is_empty()).map_or(Self::Unknown, Self::Inherited)
    }

    /// The cgroup's path, as it appears in rows.
    pub fn path(&self) -> Option<String> {
        match self {
            Self::Unknown => None,
            Self::Inherited(path) | Self::Own(OwnCgroup { path, .. }) => {
                Some(path.to_string_lossy().into())
            }
        }
    }

    pub fn is_own(&self) -> bool {
        matches!(self, Self::Own(_))
    }

    /// Makes the command's process join the new cgroup, if there is one, before it execs.
    pub fn admit(&self, command: &mut process::Command) -> Result<()> {
        if let Self::Own(own) = self {
            let mut members = File::options().write(true).open(own.folder.join("cgroup.procs"))?;
            // SAFETY: the closure makes one system call and allocates nothing.
            unsafe { command.pre_exec(move || members.write_all(b"0")) };
        }
        Ok(())
    }
}

fn current() -> Result<PathBuf> {
    let namespace = fs::metadata("/proc/self/ns/cgroup")?.ino();
    ensure!(namespace == HOST_NAMESPACE, "this is a container with its own cgroup namespace");
    let unified = Process::myself()?.cgroups()?.into_iter().find(|cgroup| cgroup.hierarchy == 0);
    Ok(unified.context("cgroup v2 is not in use")?.pathname.into())
}
