//! The mounted cgroup hierarchies, and which of their files are read.

use std::path::{Path, PathBuf};

use procfs::process::{MountInfo, MountInfos};

use super::parse::{self, Parser};
use crate::host::proc::parsed;

pub struct CgroupFile {
    /// The v1 controller that has this file, or [`UNIFIED`].
    controller: &'static str,
    pub name: &'static str,
    pub parse: Parser,
    pub is_limit: bool,
}

/// /proc/PID/cgroup lists no controller for cgroup v2.
pub const UNIFIED: &str = "";

const fn usage(controller: &'static str, name: &'static str, parse: Parser) -> CgroupFile {
    CgroupFile { controller, name, parse, is_limit: false }
}

const fn limit(controller: &'static str, name: &'static str, parse: Parser) -> CgroupFile {
    CgroupFile { controller, name, parse, is_limit: true }
}

const FILES: &[CgroupFile] = &[
    limit(UNIFIED, "cpu.max", parse::cpu_max),
    limit(UNIFIED, "memory.max", parse::limit),
    limit(UNIFIED, "memory.high", parse::limit),
    limit(UNIFIED, "io.max", parse::keyed_by_device),
    usage(UNIFIED, "cpu.stat", parse::pairs),
    usage(UNIFIED, "memory.current", parse::single),
    usage(UNIFIED, "memory.events", parse::pairs),
    usage(UNIFIED, "io.stat", parse::keyed_by_device),
    usage(UNIFIED, "io.pressure", parse::pressure),
    limit("cpu", "cpu.cfs_quota_us", parse::limit),
    usage("cpu", "cpu.cfs_period_us", parse::single),
    usage("cpu", "cpu.stat", parse::pairs),
    usage("cpuacct", "cpuacct.usage", parse::single),
    limit("memory", "memory.limit_in_bytes", parse::limit),
    usage("memory", "memory.usage_in_bytes", parse::single),
    usage("memory", "memory.failcnt", parse::single),
    limit("blkio", "blkio.throttle.read_bps_device", parse::limit_by_device),
    limit("blkio", "blkio.throttle.write_bps_device", parse::limit_by_device),
    limit("blkio", "blkio.throttle.read_iops_device", parse::limit_by_device),
    limit("blkio", "blkio.throttle.write_iops_device", parse::limit_by_device),
    usage("blkio", "blkio.throttle.io_service_bytes", parse::kinds_by_device),
    usage("blkio", "blkio.throttle.io_serviced", parse::kinds_by_device),
];

pub struct Hierarchy {
    controllers: Vec<&'static str>,
    mount_point: PathBuf,
    /// The cgroup that is mounted at `mount_point`.
    top: PathBuf,
}

impl Hierarchy {
    /// If a hierarchy is mounted several times, this takes the mount that is nearest its root.
    pub fn all(root: &Path) -> Vec<Self> {
        let mounts = parsed::<MountInfos>(root.join("proc/self/mountinfo"));
        let mounts = mounts.map(|mounts| mounts.0).unwrap_or_default();
        let mut all =
            Vec::from_iter(mounts.iter().filter_map(|mount| Self::from_mount(mount, root)));
        all.sort_by_key(|one| (one.controllers.clone(), one.top.as_os_str().len()));
        all.dedup_by(|a, b| a.controllers == b.controllers);
        all
    }

    fn from_mount(mount: &MountInfo, root: &Path) -> Option<Self> {
        let is_here = |controller: &&str| match *controller {
            UNIFIED => mount.fs_type == "cgroup2",
            _ => mount.fs_type == "cgroup" && mount.super_options.contains_key(*controller),
        };
        let mut controllers = Vec::from_iter(FILES.iter().map(|it| it.controller).filter(is_here));
        controllers.dedup();
        let mount_point = root.join(mount.mount_point.strip_prefix("/").ok()?);
        let top = mount.root.clone().into();
        (!controllers.is_empty()).then_some(Self { controllers, mount_point, top })
    }

    pub fn has(&self, controller: &str) -> bool {
        self.controllers.contains(&controller)
    }

    pub fn files(&self) -> impl Iterator<Item = &'static CgroupFile> {
        FILES.iter().filter(|file| self.has(file.controller))
    }

    /// `None` for a cgroup outside what is mounted, whose path may begin with `/..`.
    pub fn folder(&self, cgroup: &str) -> Option<PathBuf> {
        let below = Path::new(cgroup).strip_prefix(&self.top).ok()?;
        (!below.starts_with("..")).then(|| self.mount_point.join(below))
    }

    /// The cgroup at `path`, which is relative to the hierarchy's root or else to the mount point.
    pub fn find(&self, path: &str) -> Option<String> {
        let mounted = self.mount_point.join(path.trim_start_matches('/'));
        self.cgroup_at(&self.folder(path).into_iter().chain([mounted]).find(|it| it.is_dir())?)
    }

    pub fn cgroup_at(&self, folder: &Path) -> Option<String> {
        let below = folder.strip_prefix(&self.mount_point).ok()?;
        Some(self.top.iter().chain(below).collect::<PathBuf>().to_string_lossy().into())
    }
}
