//! Turns steps into one section's rows, holding the sums of only one interval.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;

use super::row::Row;
use crate::tables::system::devices::STATS;
use crate::tables::system::{DISK, Each, Object, Scale, Section, Step, Sums, Task};

pub struct Gatherer {
    pub section: &'static Section,
    scale: Scale,
    number: u64,
    open: BTreeMap<Object, (Sums, Option<Task>)>,
    pub rows: Vec<Row>,
    /// The objects with a counter that was reset.
    pub reset: BTreeSet<Object>,
    /// Partitions count only when disks are named, since their disks count the same I/O.
    names_disks: bool,
}

impl Gatherer {
    pub fn new(section: &'static Section, scale: Scale, names_disks: bool) -> Self {
        let (number, open, rows, reset) = Default::default();
        Self { section, scale, number, open, rows, reset, names_disks }
    }

    /// `number` is the number of the step's interval.
    pub fn add(&mut self, step: &Step, number: u64, admits: impl Fn(Object, Option<Task>) -> bool) {
        for (subject, values) in &step.after.values {
            let Some(owner) = self.section.each.owner(subject.object) else { continue };
            let task = owner.process.and_then(|id| step.after.tasks.get(&id).copied());
            let file = subject.file.as_str();
            let is_partition =
                file == STATS && values.iter().any(|it| it.0.as_str() == "partition");
            // A device that has just appeared has no rates yet, so its row must not span this step.
            let is_new =
                subject.object.device.is_some() && !step.before.values.contains_key(subject);
            if !self.section.files.contains(&file)
                || is_new
                || (is_partition && !self.names_disks)
                || !admits(owner, task)
            {
                continue;
            }
            if number != self.number {
                self.close_interval();
                self.number = number;
            }
            let open =
                self.open.entry(owner).or_insert_with(|| (Sums::new(step, self.scale), task));
            open.0.add(step, subject, values);
            open.1 = task;
        }
    }

    pub fn finish(&mut self) {
        self.close_interval();
        let each = self.section.each;
        let hides_idle = match each {
            DISK | Each::CgroupDisk => !self.names_disks,
            _ => each == Each::Device("interface"),
        };
        if hides_idle {
            let busy = self.rows.iter().filter(|row| !row.is_idle()).map(|row| row.object);
            let busy = BTreeSet::from_iter(busy);
            self.rows.retain(|row| busy.contains(&row.object));
        }
        // A process's first figure is its CPU time. Among devices, cpu10 follows cpu9.
        let cpu = |row: &Row| row.values[0].filter(|_| each == Each::Process).unwrap_or(0.0);
        let place = |row: &Row| {
            let name = row.object.device.map_or("", |name| name.as_str());
            (row.object.cgroup, name.trim_end_matches(|it: char| it.is_ascii_digit()), name.len())
        };
        self.rows.sort_by(|a, b| {
            a.number.cmp(&b.number).then(cpu(b).total_cmp(&cpu(a))).then(place(a).cmp(&place(b)))
        });
    }

    fn close_interval(&mut self) {
        for (object, (sums, task)) in mem::take(&mut self.open) {
            let values = self.section.metrics.iter().map(|metric| (metric.of)(&sums)).collect();
            self.reset.extend(sums.met_reset.get().then_some(object));
            self.rows.push(Row {
                section: self.section,
                number: self.number,
                span: sums.span,
                object,
                task,
                values,
            });
        }
    }
}
