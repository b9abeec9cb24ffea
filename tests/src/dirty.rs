//! A low limit on one filesystem's dirty pages, so that its writers are throttled soon.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use crate::{Disk, in_guest, run};

/// The earlier settings are put back when this is dropped.
pub struct DirtyLimit(Vec<(PathBuf, String)>);

impl DirtyLimit {
    /// `kind` is that of the filesystem on `disk`. Outside a guest this needs Linux 6.2.
    pub fn set(disk: &Disk, kind: &str, bytes: u64) -> Self {
        let mut folder = PathBuf::from(format!("/sys/block/{}/bdi", disk.name()));
        if kind == "btrfs" {
            // btrfs keeps a writeback device of its own.
            let id =
                run(Command::new("blkid").args(["-p", "-o", "value", "-s", "UUID", disk.path()]));
            folder = format!("/sys/fs/btrfs/{}/bdi", id.trim()).into();
        }
        // Each has the file to set, its value, and the file that undoes that.
        let settings = match in_guest() {
            true => vec![("/proc/sys/vm".into(), "dirty_bytes", bytes, "dirty_ratio")],
            false => vec![
                (folder.clone(), "max_bytes", bytes, "max_ratio"),
                (folder, "strict_limit", 1, "strict_limit"),
            ],
        };
        let set = |(folder, name, value, undoer): (PathBuf, &str, u64, &str)| {
            let before = fs::read_to_string(folder.join(undoer)).expect("read a dirty limit");
            fs::write(folder.join(name), value.to_string()).expect("set a dirty limit");
            (folder.join(undoer), before)
        };
        Self(settings.into_iter().map(set).collect())
    }
}

impl Drop for DirtyLimit {
    fn drop(&mut self) {
        for (file, before) in &self.0 {
            let _ = fs::write(file, before);
        }
    }
}
