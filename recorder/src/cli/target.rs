//! Finds the service that --target names.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use crate::config::Target;
use crate::host::cgroups::{ChosenCgroup, children};
use crate::host::disks::Mounts;
use crate::host::proc::process_of;

const MAX_SUGGESTIONS: usize = 5;

/// A number is a process, a path is a cgroup, and any other word is a systemd unit.
pub fn parse(text: &str) -> Result<Target> {
    if let Ok(pid) = text.parse() {
        let pid = process_of(pid)
            .context("there is no such process: give a number that `ps` shows here")?;
        return Ok(Target::Process(pid));
    }
    if text.contains('/') {
        return ChosenCgroup::find(text).map(|_| Target::Cgroup(text.into()));
    }
    let root = Mounts::read().cgroup_folder("/", |mount| mount.fs_type == "cgroup2");
    unit(
        text,
        &root.context("units are found through cgroup v2, which is not mounted: give a PID")?,
    )
}

/// systemd names each running unit's cgroup after it.
fn unit(name: &str, root: &Path) -> Result<Target> {
    let mut all = Vec::new();
    list(root, &mut all);
    let stem = name.trim_end_matches(".service");
    let paths = |is_wanted: &dyn Fn(&str) -> bool| {
        let wanted = all
            .iter()
            .filter(|it| it.file_name().and_then(|it| it.to_str()).is_some_and(is_wanted));
        let inner = wanted.filter_map(|folder| folder.strip_prefix(root).ok());
        Vec::from_iter(inner.map(|path| format!("/{}", path.display())).take(MAX_SUGGESTIONS))
    };
    let mut found = paths(&|it| it == name || it.strip_suffix(".service") == Some(name));
    // A template's only instance, such as postgresql@15-main.service.
    if found.is_empty() {
        found = paths(&|it| it.strip_prefix(stem).is_some_and(|rest| rest.starts_with('@')));
    }
    found.sort();
    match &found[..] {
        [path] => Ok(Target::Cgroup(path.clone())),
        [] => bail!("no such unit is running: give a PID, or a cgroup's path"),
        _ => bail!("several cgroups have that name, so give one of {}", found.join(", ")),
    }
}

fn list(cgroup: &Path, all: &mut Vec<PathBuf>) {
    for child in children(cgroup) {
        list(&child, all);
        all.push(child);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_unit_is_found_by_its_name_or_its_templates_unless_that_is_ambiguous() {
        let root = tempfile::tempdir().unwrap();
        let (redis, postgres) =
            ("/system.slice/redis.service", "/system.slice/pg.slice/postgresql@15-main.service");
        for path in [redis, postgres, "/a/getty@1.service", "/a/getty@2.service"] {
            std::fs::create_dir_all(root.path().join(&path[1..])).unwrap();
        }
        let find = |name| unit(name, root.path()).map_err(|error| error.to_string());
        for (name, path) in
            [("redis", redis), ("redis.service", redis), ("postgresql.service", postgres)]
        {
            assert_eq!(find(name), Ok(Target::Cgroup(path.into())));
        }
        assert!(find("getty").unwrap_err().ends_with("/a/getty@1.service, /a/getty@2.service"));
        assert!(find("red").unwrap_err().starts_with("no such unit"));
    }
}
