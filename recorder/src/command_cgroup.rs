//! The cgroup that COMMAND runs in, which is all that ties writeback to it.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process;

use anyhow::{Context, Result, ensure};
use procfs::process::Process;

use crate::cli::Args;
use crate::disks::Mounts;
use crate::terminal;

/// The kernel's PROC_CGROUP_INIT_INO. In any other namespace, paths differ from those in rows.
const HOST_NAMESPACE: u64 = 0xEFFF_FFFB;

/// Writeback is charged to a cgroup only if it has both.
const CONTROLLERS: [&str; 2] = ["io", "memory"];

pub enum CommandCgroup {
    Unknown,
    /// The recorder's.
    Inherited(PathBuf),
    /// Made for the command, and removed when this is dropped.
    Own {
        path: PathBuf,
        folder: PathBuf,
    },
}

impl CommandCgroup {
    /// A host that cannot give the command a cgroup gets a note, so one script serves every runner.
    pub fn prepare(args: &Args) -> Self {
        if args.own_cgroup {
            match Self::create() {
                Ok(own) => return own,
                Err(error) => terminal::say(&format!(
                    "note: the command has no cgroup of its own, so its writeback cannot be told \
                     from that of other jobs: {error:#}"
                )),
            }
        }
        current().ok().filter(|_| !args.command.is_empty()).map_or(Self::Unknown, Self::Inherited)
    }

    /// As rows name it.
    pub fn path(&self) -> Option<String> {
        match self {
            Self::Unknown => None,
            Self::Inherited(path) | Self::Own { path, .. } => Some(path.to_string_lossy().into()),
        }
    }

    pub fn is_own(&self) -> bool {
        matches!(self, Self::Own { .. })
    }

    /// Has the process join it before it runs anything.
    pub fn admit(&self, command: &mut process::Command) -> Result<()> {
        if let Self::Own { folder, .. } = self {
            let mut members = File::options().write(true).open(folder.join("cgroup.procs"))?;
            // SAFETY: the closure makes one system call and allocates nothing.
            unsafe { command.pre_exec(move || members.write_all(b"0")) };
        }
        Ok(())
    }

    /// A cgroup with processes in it cannot pass controllers on. So this goes under the nearest
    /// one above the recorder that does, which keeps the most limits in force.
    fn create() -> Result<Self> {
        let (current, mounts) = (current()?, Mounts::read());
        let mut whole = mounts.all().iter().filter(|mount| mount.root == "/");
        let mount = whole.find(|mount| mount.fs_type == "cgroup2");
        let top = &mount.context("cgroup v2 is not mounted")?.mount_point;
        ensure!(
            lists_controllers(&top.join("cgroup.controllers")),
            "cgroup v2 lacks the io or the memory controller"
        );
        let folder_of = |path: &Path| top.join(path.strip_prefix("/").unwrap_or(path));
        let passed_on = |path: &Path| folder_of(path).join("cgroup.subtree_control");
        let parent = current.ancestors().find(|path| lists_controllers(&passed_on(path)));
        let root = Path::new("/");
        if parent.is_none() {
            fs::write(passed_on(root), "+io +memory").context("cannot enable the controllers")?;
            terminal::say(
                "note: turned on the io and memory controllers in the root cgroup, for good",
            );
        }
        let path = parent.unwrap_or(root).join(format!("iotape-{}", process::id()));
        let folder = folder_of(&path);
        fs::create_dir(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
        Ok(Self::Own { path, folder })
    }
}

impl Drop for CommandCgroup {
    fn drop(&mut self) {
        if let Self::Own { folder, .. } = self
            && let Err(error) = fs::remove_dir(&folder)
        {
            terminal::say(&format!("note: cannot remove {}: {error}", folder.display()));
        }
    }
}

fn current() -> Result<PathBuf> {
    let namespace = fs::metadata("/proc/self/ns/cgroup")?.ino();
    ensure!(namespace == HOST_NAMESPACE, "this is a container with its own cgroup namespace");
    let unified = Process::myself()?.cgroups()?.into_iter().find(|cgroup| cgroup.hierarchy == 0);
    Ok(unified.context("cgroup v2 is not in use")?.pathname.into())
}

fn lists_controllers(file: &Path) -> bool {
    let listed = fs::read_to_string(file).unwrap_or_default();
    CONTROLLERS.iter().all(|wanted| listed.split_whitespace().any(|name| name == *wanted))
}
