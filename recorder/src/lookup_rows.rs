//! Builds the `tasks` and `cgroups` tables, which describe what an interval's rows refer to.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use iotape_format::tables::{CGROUPS, Cgroup, TASKS, Task};
use iotape_format::{Entry, IntervalMeta, SegmentWriter};
use rustc_hash::FxHashSet;

use crate::bpf::{NameMaps, text_of};
use crate::clock::Clock;
use crate::host::titles::title_of;
use crate::host::workload::Workload;

/// The processes, cgroups and stacks that one source's open segments refer to.
#[derive(Default)]
pub struct ReferencedIds {
    pub pids: BTreeSet<u32>,
    pub cgroups: BTreeSet<String>,
    pub stacks: FxHashSet<i64>,
}

impl ReferencedIds {
    /// Records a stack id from a BPF program, and returns its cell. The id 0 means no stack.
    #[inline]
    pub fn stack(&mut self, id: u64) -> Option<i64> {
        let id = (id != 0).then_some(id as i64)?;
        self.stacks.insert(id);
        Some(id)
    }
}

#[derive(Default)]
pub struct LookupRows {
    /// By PID, with the name that belongs in the row.
    pub tasks: BTreeMap<i64, (Task, String)>,
    titles: BTreeMap<i64, String>,
    pub cgroups: BTreeSet<String>,
    pub stacks: FxHashSet<i64>,
}

impl LookupRows {
    pub fn add(&mut self, referenced: ReferencedIds, notes: &NameMaps, clock: Clock) -> Result<()> {
        for pid in referenced.pids {
            let Some(note) = notes.task(pid)? else { continue };
            let task = Task {
                time_ns: clock.epoch_time(note.started),
                pid: pid.into(),
                ppid: note.ppid.into(),
                ns_pid: note.ns_pid.into(),
                pid_ns: note.pid_ns.into(),
                in_command: note.in_command != 0,
                kernel: note.kernel != 0,
                ..Task::default()
            };
            self.titles.extend(title_of(&note.title).map(|title| (task.pid, title)));
            self.tasks.entry(task.pid).or_insert((task, text_of(&note.comm).into_owned()));
        }
        self.cgroups.extend(referenced.cgroups);
        self.stacks.extend(referenced.stacks);
        Ok(())
    }

    /// Where both describe a task, `self` wins.
    pub fn merge(&mut self, mut other: Self) {
        other.tasks.append(&mut self.tasks);
        self.tasks = other.tasks;
        self.cgroups.append(&mut other.cgroups);
    }

    pub fn segments(&self, interval: IntervalMeta) -> Result<[Entry; 2]> {
        let mut tasks = SegmentWriter::new(&TASKS)?;
        for (task, comm) in self.tasks.values() {
            let comm = tasks.text(comm);
            let title = self.titles.get(&task.pid).map(|title| tasks.text(title));
            tasks.push(&Task { comm, title, ..*task })?;
        }
        let mut cgroups = SegmentWriter::new(&CGROUPS)?;
        for path in &self.cgroups {
            let Workload { container, pod, unit } = Workload::from_path(path);
            let [container, pod, unit] =
                [container, pod, unit].map(|name| name.map(|name| cgroups.text(&name)));
            let row = Cgroup { cgroup: cgroups.text(path), container, pod, unit };
            cgroups.push(&row)?;
        }
        Ok([tasks.finish(interval)?, cgroups.finish(interval)?])
    }
}
