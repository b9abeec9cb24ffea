//! The `tasks` and `cgroups` tables, which describe what an interval's rows name.

use std::collections::BTreeSet;

use anyhow::Result;
use iotape_format::tables::{CGROUPS, Cgroup, TASKS, Task};
use iotape_format::{Entry, SegmentWriter, Span};

use super::context::Context;
use crate::bpf::text_of;
use crate::cgroups::Workload;

#[derive(Default)]
pub struct Named {
    pub pids: BTreeSet<u32>,
    pub cgroups: BTreeSet<String>,
}

impl Named {
    pub fn tasks(&self, number: u64, span: Span, context: &Context) -> Result<Entry> {
        let mut segment = SegmentWriter::new(&TASKS)?;
        for &pid in &self.pids {
            let Some(note) = context.notes.task(pid)? else { continue };
            let row = Task {
                time_ns: context.clock.epoch_time(note.started),
                pid: pid.into(),
                ppid: note.ppid.into(),
                ns_pid: note.ns_pid.into(),
                pid_ns: note.pid_ns.into(),
                comm: segment.text(&text_of(&note.comm)),
                in_command: note.in_command != 0,
                kernel: note.kernel != 0,
            };
            segment.push(&row)?;
        }
        Ok(segment.finish(number, span)?)
    }

    pub fn cgroups(&self, number: u64, span: Span) -> Result<Entry> {
        let mut segment = SegmentWriter::new(&CGROUPS)?;
        for path in &self.cgroups {
            let Workload { container, pod, unit } = Workload::of(path);
            let [container, pod, unit] =
                [container, pod, unit].map(|name| name.map(|name| segment.text(&name)));
            let row = Cgroup { cgroup: segment.text(path), container, pod, unit };
            segment.push(&row)?;
        }
        Ok(segment.finish(number, span)?)
    }
}
