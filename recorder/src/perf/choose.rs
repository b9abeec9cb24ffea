//! Chooses the targets of perf events from the recorder's options.

use std::fs::File;

use anyhow::{Result, bail};
use perf_event_open_sys::bindings::{PERF_COUNT_SW_DUMMY, PERF_TYPE_SOFTWARE};
use procfs::process::MountInfo;

use super::{Event, OpenError, Targets, attributes};
use crate::config::{Config, Target};
use crate::host::cgroups::ChosenCgroup;
use crate::host::disks::Mounts;
use crate::host::proc::tree;

impl Targets {
    pub fn from_config(config: &Config) -> Result<Self> {
        match &config.target {
            Some(Target::Process(pid)) => return Ok(Self::Service(tree(*pid))),
            Some(Target::Cgroup(path)) => {
                // Beside cgroup v1, perf events seldom see the cgroups of units.
                let members = || Ok(Self::Service(ChosenCgroup::find(path)?.processes()));
                return Self::cgroup(path).or_else(|_| members());
            }
            None => {}
        }
        Ok(match (&config.cgroup, config.pids.is_empty()) {
            (Some(_), false) => bail!("perf events follow --pid or --cgroup: give only one"),
            (Some(path), true) => Self::cgroup(path)?,
            (None, false) => Self::Pids(config.pids.clone()),
            (None, true) if config.follows_command() => Self::Command,
            (None, true) => Self::Host,
        })
    }

    /// Tries a dummy event first, since a cgroup without the perf_event controller gives the same
    /// error as an event that the machine lacks.
    fn cgroup(path: &str) -> Result<Self> {
        let targets = Self::Cgroup(open_cgroup(path)?);
        let dummy = attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY.into());
        if let Err(OpenError::Unsupported(_)) = Event::counting(dummy, &targets) {
            bail!(
                "perf events cannot follow the cgroup {path:?}: enable any controller in the root's \
                 cgroup.subtree_control, or use --pid"
            );
        }
        Ok(targets)
    }
}

/// The perf_event controller belongs to cgroup v2 unless a v1 hierarchy has it.
fn open_cgroup(path: &str) -> Result<File> {
    let mounts = Mounts::read();
    let is_v1 = |mount: &MountInfo| {
        mount.fs_type == "cgroup" && mount.super_options.contains_key("perf_event")
    };
    let has_v1 = mounts.all().iter().any(is_v1);
    let has_controller =
        |mount: &MountInfo| if has_v1 { is_v1(mount) } else { mount.fs_type == "cgroup2" };
    let hierarchy = if has_v1 { "v1's perf_event" } else { "cgroup v2" };
    let Some(folder) = mounts.cgroup_folder(path, has_controller) else {
        bail!("there is no cgroup {path:?} in {hierarchy}, which perf events follow: use --pid");
    };
    Ok(File::open(folder)?)
}
