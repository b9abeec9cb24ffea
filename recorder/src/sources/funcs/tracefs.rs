//! Defines uprobe events in tracefs. A definition sets no breakpoint until a perf event opens it.
//!
//! The uprobe PMU and BPF's multi-uprobe links need no definitions, but a child process can inherit
//! neither, so they cannot confine probes to COMMAND or a cgroup without missing calls.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::path::Path;

use anyhow::{Context, Result};
use iotape_format::RecordingId;

use crate::cleanup::Cleanup;
use crate::host::proc::{path_of, text_of};
use crate::host::tracefs;

const GROUP_PREFIX: &str = "iotape_";
const DEFINITIONS: &str = "uprobe_events";

/// A group of events, which is removed when this is dropped. None of them may be open by then.
pub struct UprobeEvents {
    group: String,
    definitions: File,
    // Declared before `root`, since the cleanup needs `root` to be still open.
    _cleanup: Cleanup,
    root: File,
}

impl UprobeEvents {
    pub fn new() -> Result<Self> {
        let opened =
            tracefs::open().and_then(|root| Ok((open_definitions(&path_of(&root))?, root)));
        let (definitions, root) = opened.map_err(|error| {
            let remedy = match error.kind() {
                io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem => {
                    "uprobes need root, and in a container --privileged"
                }
                _ => "this kernel has no uprobes: it needs CONFIG_UPROBE_EVENTS",
            };
            anyhow::Error::new(error).context(remedy)
        })?;
        // Every live recorder holds this lock shared. If none does, any remaining events belong to
        // recorders that were killed together with their janitors.
        if definitions.try_lock().is_ok() {
            let _ = remove_events(&path_of(&root), GROUP_PREFIX);
        }
        definitions.lock_shared()?;
        // Recorders in different PID namespaces share one tracefs, so a PID would not do.
        let group = format!("{GROUP_PREFIX}{}", RecordingId::random());
        let (folder, name) = (path_of(&root), group.clone());
        let cleanup = Cleanup::new(Some(root.as_raw_fd()), move || {
            remove_events(&folder, &name)
                .with_context(|| format!("cannot remove the uprobe events {name}"))
        })?;
        Ok(Self { group, definitions, _cleanup: cleanup, root })
    }

    /// Adds one probe to an event, which may have many.
    pub fn define(
        &mut self,
        event: &str,
        file: &File,
        offset: u64,
        is_return: bool,
    ) -> io::Result<()> {
        let (kind, path) = (if is_return { 'r' } else { 'p' }, path_of(file));
        let line = format!("{kind}:{}/{event} {}:{offset:#x}\n", self.group, path.display());
        self.definitions.write_all(line.as_bytes())
    }

    /// The number by which perf_event_open knows an event.
    pub fn id(&self, event: &str) -> Result<u64> {
        let file = path_of(&self.root).join(format!("events/{}/{event}/id", self.group));
        Ok(fs::read_to_string(file)?.trim().parse()?)
    }
}

/// Opens for appending, since truncating this file would delete the events of every other tool.
fn open_definitions(root: &Path) -> io::Result<File> {
    File::options().append(true).open(root.join(DEFINITIONS))
}

fn remove_events(root: &Path, prefix: &str) -> io::Result<()> {
    let (all, mut definitions) = (text_of(&root.join(DEFINITIONS))?, open_definitions(root)?);
    // Each line begins as `p:GROUP/EVENT `.
    let names = all.lines().filter_map(|line| line.split([':', ' ']).nth(1));
    for name in BTreeSet::from_iter(names.filter(|name| name.starts_with(prefix))) {
        definitions.write_all(format!("-:{name}\n").as_bytes())?;
    }
    Ok(())
}
