//! The `tasks` table: the processes that rows name.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Result, ensure};
use iotape_format::tables::TASKS;
use rustc_hash::FxHashMap;

use crate::tape::{Name, Tape, collect, row};

/// Each PID's processes in order of start, since PIDs are reused.
pub struct Tasks(FxHashMap<Option<u64>, Vec<Task>>);

row! {
    #[derive(PartialEq, Eq, PartialOrd, Ord)]
    pub struct Task {
        started_ns: i64 = "time_ns",
        pid: Option<u64>,
        in_command: bool,
        kernel: bool,
        title: Option<Name>,
    }
}

impl Tasks {
    /// The table is read only once for each recording.
    pub fn read(tape: &Tape) -> Result<Arc<Self>> {
        tape.memo.get_or_find(|| {
            let add = |all: &mut BTreeSet<Task>, task: &Task| _ = all.insert(*task);
            let mut by_pid = FxHashMap::<_, Vec<_>>::default();
            for task in collect(tape.segments(TASKS.name), add)? {
                by_pid.entry(task.pid).or_default().push(task);
            }
            Ok(Self(by_pid))
        })
    }

    /// For `--in-command`.
    pub fn of_command(tape: &Tape) -> Result<Arc<Self>> {
        ensure!(
            tape.manifest().options.has_command_or_target(),
            "--in-command needs a recording made with `-- COMMAND` or --target, and {} has none",
            tape.path.display()
        );
        Self::read(tape)
    }

    /// The process that had `pid` at that time, or a blank one.
    pub fn at(&self, pid: Option<u64>, time_ns: i64) -> Task {
        let namesakes = pid.and(self.0.get(&pid)).map_or(&[][..], Vec::as_slice);
        let started = namesakes.partition_point(|task| task.started_ns <= time_ns);
        namesakes.get(started.saturating_sub(1)).copied().unwrap_or_default()
    }
}
