//! Decodes one segment of `system` or `processes` into readings.

use std::collections::BTreeMap;

use anyhow::Result;
use iotape_format::read::Segment;

use super::reading::{CounterKey, Lane, Object, PROCESS, ProcessId, Reading, Task};
use crate::tape::{Batch, Damaged, Field, Name, Rows, row};

pub(super) type Decoded = BTreeMap<(i64, Lane), Reading>;

row! {
    struct CounterRow {
        time_ns: Option<i64>,
        file: Name,
        cgroup: Option<Name>,
        device: Option<Name>,
        counter: Name,
        value: Option<i64>,
    }
}

impl CounterRow {
    /// /proc/stat has this count under the name of a CPU's state, so a sum would take it for time.
    fn counts_softirqs(&self) -> bool {
        self.device.is_none() && (self.file.as_str(), self.counter.as_str()) == ("stat", "softirq")
    }
}

row! {
    struct ProcessRow {
        time_ns: Option<i64>,
        pid: Option<u64>,
        started_ns: Option<i64>,
        task: Task,
    }
}

const FIGURES: [&str; 6] =
    ["user_ns", "system_ns", "major_faults", "threads", "resident_bytes", "descriptors"];

fn each_batch(
    segment: &Segment,
    columns: &[&'static str],
    mut each: impl FnMut(Rows),
) -> Result<()> {
    let read = |group| Batch::read(&group, columns, |batch| each(batch.rows()));
    Ok(segment.row_groups().try_for_each(read).map_err(|damage| Damaged(vec![damage]))?)
}

pub(super) fn counters(segment: &Segment, wants: impl Fn(&str, &str) -> bool) -> Result<Decoded> {
    let mut readings = Decoded::new();
    each_batch(segment, &CounterRow::columns(), |rows| {
        let rows = rows.map(|row: &CounterRow| *row);
        let series = rows.chunk_by(|a, b| (a.file, a.counter) == (b.file, b.counter));
        let wanted = series.filter(|it| wants(it[0].file.as_str(), it[0].counter.as_str()));
        for row in wanted.flatten().filter(|row| !row.counts_softirqs()) {
            // None of the counters that are shown can be negative.
            let Some(time_ns) = row.time_ns.filter(|_| row.value.is_none_or(|it| it >= 0)) else {
                continue;
            };
            let object = Object { cgroup: row.cgroup, device: row.device, process: None };
            let lane = row.cgroup.map_or(Lane::Host, |_| Lane::Cgroups);
            let reading = readings.entry((time_ns, lane)).or_default();
            reading
                .values
                .entry(CounterKey { file: row.file, object })
                .or_default()
                .push((row.counter, row.value));
        }
    })?;
    Ok(readings)
}

pub(super) fn processes(segment: &Segment) -> Result<Decoded> {
    let mut readings = Decoded::new();
    let ([file, blocked], names) = ([PROCESS, "blocked"].map(Name::new), FIGURES.map(Name::new));
    each_batch(segment, &[&ProcessRow::columns()[..], &FIGURES].concat(), |rows| {
        let (read, figures) =
            (rows.reader::<ProcessRow>(), FIGURES.map(|it| Option::<i64>::reader(rows, it)));
        for &number in rows.selected {
            let row = read(number);
            let (Some(time_ns), Some(pid), Some(started_ns)) =
                (row.time_ns, row.pid, row.started_ns)
            else {
                continue;
            };
            let id = ProcessId { pid, started_ns };
            let known =
                names.into_iter().zip(&figures).map(|(name, figure)| (name, figure(number)));
            let known = known.filter(|(_, value)| *value >= Some(0));
            let is_blocked = (blocked, Some((row.task.state.as_str() == "D").into()));
            let object = Object { process: Some(id), ..Object::default() };
            let reading = readings.entry((time_ns, Lane::Processes)).or_default();
            reading.values.insert(CounterKey { file, object }, known.chain([is_blocked]).collect());
            reading.tasks.insert(id, row.task);
        }
    })?;
    Ok(readings)
}
