//! Decodes one segment of `system` or `processes` into readings.

use std::collections::BTreeMap;

use anyhow::Result;
use iotape_format::read::{Batch, Segment};
use iotape_format::tables::{PROCESSES, SYSTEM};

use super::{CounterKey, Lane, Object, PROCESS, ProcessId, Reading, Task};
use crate::load::{Damaged, Name, unsigned};

pub(super) type Decoded = BTreeMap<(i64, Lane), Reading>;

const FIGURES: [&str; 6] =
    ["user_ns", "system_ns", "major_faults", "threads", "resident_bytes", "descriptors"];

#[derive(Clone, Default)]
struct CounterRow {
    time_ns: Option<i64>,
    subject: CounterKey,
    counter: Name,
    value: Option<i64>,
}

#[derive(Clone, Default)]
struct ProcessRow {
    time_ns: Option<i64>,
    pid: Option<u64>,
    started_ns: Option<i64>,
    task: Task,
    figures: [Option<i64>; FIGURES.len()],
}

fn each_batch(segment: &Segment, table: &str, mut each: impl FnMut(&Batch)) -> Result<()> {
    let columns =
        Vec::from_iter(iotape_format::read::declared_columns(table).iter().map(|it| it.name));
    let read = segment.row_groups().try_for_each(|group| group.read(&columns, &mut each));
    Ok(read.map_err(|damage| Damaged(vec![damage]))?)
}

pub(super) fn counters(segment: &Segment, wants: impl Fn(&str, &str) -> bool) -> Result<Decoded> {
    let mut readings = Decoded::new();
    each_batch(segment, SYSTEM.name, |batch| {
        let rows = &mut vec![CounterRow::default(); batch.rows()];
        batch.integers("time_ns", rows, |row, ns| row.time_ns = ns);
        batch.integers("value", rows, |row, value| row.value = value);
        batch.texts("file", rows, Name::new, |row, it| row.subject.file = it.unwrap_or_default());
        batch.texts("cgroup", rows, Name::new, |row, it| row.subject.object.cgroup = it);
        batch.texts("device", rows, Name::new, |row, it| row.subject.object.device = it);
        batch.texts("counter", rows, Name::new, |row, it| row.counter = it.unwrap_or_default());
        let series =
            rows.chunk_by(|a, b| (a.subject.file, a.counter) == (b.subject.file, b.counter));
        let wanted = series.filter(|it| wants(it[0].subject.file.as_str(), it[0].counter.as_str()));
        for row in wanted.flatten() {
            // None of the counters that are shown can be negative.
            let Some(time_ns) = row.time_ns.filter(|_| row.value.is_none_or(|it| it >= 0)) else {
                continue;
            };
            let lane = row.subject.object.cgroup.map_or(Lane::Host, |_| Lane::Cgroups);
            let reading = readings.entry((time_ns, lane)).or_default();
            reading.values.entry(row.subject).or_default().push((row.counter, row.value));
        }
    })?;
    Ok(readings)
}

pub(super) fn processes(segment: &Segment) -> Result<Decoded> {
    let mut readings = Decoded::new();
    let ([file, blocked], names) = ([PROCESS, "blocked"].map(Name::new), FIGURES.map(Name::new));
    each_batch(segment, PROCESSES.name, |batch| {
        let rows = &mut vec![ProcessRow::default(); batch.rows()];
        batch.integers("time_ns", rows, |row, ns| row.time_ns = ns);
        batch.integers("pid", rows, |row, pid| row.pid = unsigned(pid));
        batch.integers("started_ns", rows, |row, ns| row.started_ns = ns);
        batch.booleans("in_command", rows, |row, it| row.task.in_command = it == Some(true));
        batch.texts("comm", rows, Name::new, |row, it| row.task.comm = it.unwrap_or_default());
        batch.texts("cgroup", rows, Name::new, |row, it| row.task.cgroup = it);
        batch.texts("state", rows, Name::new, |row, it| row.task.state = it.unwrap_or_default());
        for (place, column) in FIGURES.into_iter().enumerate() {
            batch.integers(column, rows, |row, it| row.figures[place] = it.filter(|it| *it >= 0));
        }
        for row in rows {
            let (Some(time_ns), Some(pid), Some(started_ns)) =
                (row.time_ns, row.pid, row.started_ns)
            else {
                continue;
            };
            let id = ProcessId { pid, started_ns };
            let known = names.into_iter().zip(row.figures).filter(|(_, value)| value.is_some());
            let is_blocked = (blocked, Some((row.task.state.as_str() == "D").into()));
            let object = Object { process: Some(id), ..Object::default() };
            let reading = readings.entry((time_ns, Lane::Processes)).or_default();
            reading.values.insert(CounterKey { file, object }, known.chain([is_blocked]).collect());
            reading.tasks.insert(id, row.task);
        }
    })?;
    Ok(readings)
}
