//! The open segments of `system` and `processes`.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;

use anyhow::Result;
use iotape_format::SegmentWriter;
use iotape_format::tables::{PROCESSES, Process, SYSTEM, SystemCounter};

use super::reading::{Reading, Subject, Values};
use crate::interval::PendingInterval;

/// Up to this many readings are buffered and then written one counter at a time, since most
/// counters hardly change.
const MAX_HELD: usize = 16;
/// Size estimates: the most that a buffered counter is likely to add, and the same for the names
/// and footers.
const BYTES_EACH: u64 = 3;
const BYTES_BESIDES: u64 = 6 * 1024;

pub struct Segments {
    counters: SegmentWriter<SystemCounter>,
    processes: SegmentWriter<Process>,
    held: BTreeMap<Subject, Vec<(i64, Values)>>,
    held_readings: usize,
    held_bytes: u64,
    cgroups: BTreeSet<String>,
}

impl Segments {
    pub fn new() -> Result<Self> {
        let (counters, processes) = (SegmentWriter::new(&SYSTEM)?, SegmentWriter::new(&PROCESSES)?);
        let (held, held_readings, held_bytes, cgroups) = Default::default();
        Ok(Self { counters, processes, held, held_readings, held_bytes, cgroups })
    }

    pub fn bytes(&self) -> u64 {
        BYTES_BESIDES + self.counters.bytes() + self.processes.bytes() + self.held_bytes
    }

    pub fn bytes_with(&self, reading: &Reading) -> u64 {
        self.bytes() + reading.counters() as u64 * BYTES_EACH
    }

    pub fn add(&mut self, reading: Reading) -> Result<()> {
        let time_ns = reading.time_ns;
        self.held_bytes += reading.counters() as u64 * BYTES_EACH;
        for group in reading.groups {
            self.held.entry(group.subject).or_default().push((time_ns, group.values));
        }
        for process in reading.processes {
            let [comm, state] = [process.comm, process.state].map(|it| self.processes.text(&it));
            let cgroup = process.cgroup.as_ref().map(|path| self.processes.text(path));
            self.processes.push(&Process { time_ns, comm, state, cgroup, ..process.row })?;
            self.cgroups.extend(process.cgroup);
        }
        self.held_readings += 1;
        if self.held_readings == MAX_HELD { self.write_held() } else { Ok(()) }
    }

    pub fn finish(mut self, closing: &mut PendingInterval) -> Result<()> {
        self.write_held()?;
        closing.segments.push(self.counters.finish(closing.interval)?);
        closing.segments.push(self.processes.finish(closing.interval)?);
        closing.named.cgroups.extend(self.cgroups);
        Ok(())
    }

    fn write_held(&mut self) -> Result<()> {
        (self.held_readings, self.held_bytes) = (0, 0);
        let writer = &mut self.counters;
        for (subject, readings) in mem::take(&mut self.held) {
            let [cgroup, device] =
                [&subject.cgroup, &subject.device].map(|name| Some(writer.text(name.as_ref()?)));
            let file = writer.text(subject.file);
            let mut row = SystemCounter { file, cgroup, device, ..SystemCounter::default() };
            let mut named = "";
            for place in 0..readings.iter().map(|(_, values)| values.len()).max().unwrap_or(0) {
                for (time_ns, values) in &readings {
                    let Some(&(name, value)) = values.get(place) else { continue };
                    if mem::replace(&mut named, name) != name {
                        row.counter = writer.text(name);
                    }
                    writer.push(&SystemCounter { time_ns: *time_ns, value, ..row })?;
                }
            }
            self.cgroups.extend(subject.cgroup);
        }
        Ok(())
    }
}
