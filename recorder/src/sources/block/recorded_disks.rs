//! The recorded disks: each one's description, and its counts of recorded, lost and filtered
//! events, which are checked against diskstats.

use std::collections::HashMap;
use std::ops::AddAssign;

use anyhow::Result;
use iotape_format::Op;
use iotape_format::manifest::{Disk, Reconciliation};

use crate::host::disks::{Choice, Snapshot, sysfs};

/// A count of events in the two units that can be checked against diskstats.
#[derive(Clone, Copy, Default)]
pub struct Count {
    requests: u64,
    sectors: u64,
    /// Counted apart from `requests`, since only some kernels and settings count passthrough
    /// commands in diskstats.
    passthrough: u64,
}

impl Count {
    #[inline]
    pub fn add(&mut self, op: Op, events: u64, sectors: u64) {
        *if op == Op::Passthrough { &mut self.passthrough } else { &mut self.requests } += events;
        self.sectors += if matches!(op, Op::Read | Op::Write | Op::Zeroes) { sectors } else { 0 };
    }
}

impl AddAssign for Count {
    fn add_assign(&mut self, other: Self) {
        self.requests += other.requests;
        self.sectors += other.sectors;
        self.passthrough += other.passthrough;
    }
}

pub struct DiskState {
    pub disk: Disk,
    incarnation: Option<u64>,
    pub recorded: Count,
    pub lost: Count,
    pub filtered: Count,
    /// I/O that diskstats may or may not have counted: I/O in flight at the stop, and REQ_NOWAIT
    /// bios that a bio-based device refused.
    pub uncertain: Count,
}

/// /proc/diskstats just before and just after a moment.
#[derive(Default)]
pub struct DiskstatsPair {
    before: Snapshot,
    after: Snapshot,
}

impl DiskstatsPair {
    pub fn around<T>(moment: impl FnOnce() -> Result<T>) -> Result<(Self, T)> {
        let before = Snapshot::take()?;
        let result = moment()?;
        Ok((Self { before, after: Snapshot::take()? }, result))
    }
}

pub struct RecordedDisks {
    pub choice: Choice,
    pub members: Vec<DiskState>,
    index: HashMap<String, usize>,
    /// The `sysfs::incarnation` of every disk that existed at the start, with or without a medium.
    first_incarnations: HashMap<String, Option<u64>>,
    start: DiskstatsPair,
}

impl RecordedDisks {
    pub fn new(choice: Choice) -> Self {
        let names: Vec<_> =
            sysfs::names().into_iter().filter(|name| choice.has_disk(name)).collect();
        let first_incarnations =
            names.iter().map(|name| (name.clone(), sysfs::incarnation(name))).collect();
        let mut recorded_disks = Self {
            choice,
            members: Vec::new(),
            index: HashMap::new(),
            first_incarnations,
            start: DiskstatsPair::default(),
        };
        for name in names {
            // Idle loop devices and empty card readers are added only if they ever have I/O.
            if !recorded_disks.choice.is_every_disk() || sysfs::bytes(&name) != Some(0) {
                recorded_disks.join(&name);
            }
        }
        recorded_disks
    }

    /// The index of the member with this name, which is added if it is new.
    pub fn join(&mut self, name: &str) -> usize {
        if let Some(&index) = self.index.get(name) {
            return index;
        }
        self.index.insert(name.into(), self.members.len());
        self.members.push(DiskState {
            disk: sysfs::describe(name),
            incarnation: self
                .first_incarnations
                .get(name)
                .copied()
                .unwrap_or_else(|| sysfs::incarnation(name)),
            recorded: Count::default(),
            lost: Count::default(),
            filtered: Count::default(),
            uncertain: Count::default(),
        });
        self.members.len() - 1
    }

    /// Reads again what can change while a disk is in use. A disk that has gone keeps its last
    /// values.
    pub fn refresh(&mut self, index: usize) {
        let disk = &mut self.members[index].disk;
        if let Some(bytes) = sysfs::bytes(&disk.name).filter(|&bytes| bytes > 0) {
            disk.bytes = Some(bytes);
            disk.alias = sysfs::alias(&disk.name);
            disk.beneath = sysfs::beneath(&disk.name);
            disk.partitions = sysfs::partitions(&disk.name);
        }
    }

    pub fn is_leaf(&self, index: usize) -> bool {
        let disk = &self.members[index].disk;
        let is_stacked_by_name = ["dm-", "md"].iter().any(|prefix| disk.name.starts_with(prefix));
        // A volume that went away before sysfs could be read still had disks beneath it.
        let vanished_volume = disk.bytes.is_none_or(|bytes| bytes == 0) && is_stacked_by_name;
        !vanished_volume && !disk.beneath.iter().any(|name| self.choice.has_disk(name))
    }

    /// Whether --disk keeps this sector of a member.
    pub fn keeps_sector(&self, index: usize, sector: u64) -> bool {
        let disk = &self.members[index].disk;
        let holder = disk
            .partitions
            .iter()
            .find(|held| (held.start_sector..held.start_sector + held.sectors).contains(&sector));
        self.choice.has_partition(&disk.name, holder.map(|holder| holder.name.as_str()))
    }

    pub fn start(&mut self, start: DiskstatsPair) {
        for member in &mut self.members {
            member.disk.in_flight_at_start = start.after.of(&counted_as(&member.disk)).in_flight;
        }
        self.start = start;
    }

    pub fn reconcile(&mut self, stop: &DiskstatsPair) {
        for member in &mut self.members {
            member.disk.reconciliation = reconcile(member, &self.start, stop);
        }
    }
}

/// The names under which diskstats counts a disk. A multipath namespace's requests are counted on
/// its paths.
pub fn counted_as(disk: &Disk) -> Vec<String> {
    if disk.paths.is_empty() { vec![disk.name.clone()] } else { disk.paths.clone() }
}

/// Checks a disk's counts against diskstats. `None` if the kernel kept no count, or its count did
/// not last the whole run.
fn reconcile(
    member: &DiskState,
    start: &DiskstatsPair,
    stop: &DiskstatsPair,
) -> Option<Reconciliation> {
    let disk = &member.disk;
    if sysfs::incarnation(&disk.name)? != member.incarnation? {
        return None;
    }
    let names = counted_as(disk);
    let snapshots = [&start.before, &start.after, &stop.before, &stop.after]
        .map(|snapshot| snapshot.of(&names));
    let in_flight = snapshots[1].in_flight + snapshots[3].in_flight;
    let either = |requests: u64, sectors: u64| if disk.bio_based { sectors } else { requests };
    let in_unit = |count: Count| either(count.requests, count.sectors);
    let [before_start, after_start, before_stop, after_stop] =
        snapshots.map(|stats| either(stats.requests, stats.sectors));

    let diskstats = before_stop.checked_sub(after_start)?;
    let keeps_count = if disk.bio_based {
        after_stop > 0
    } else {
        disk.queue.get("iostats").is_none_or(|on| on != "0")
    };
    let largest_sectors =
        disk.queue.get("max_sectors_kb").and_then(|kb| kb.parse::<u64>().ok()).unwrap_or(0) * 2;
    let in_flight = either(in_flight, in_flight * largest_sectors);
    let passthrough: u64 =
        [member.recorded, member.lost, member.filtered].iter().map(|count| count.passthrough).sum();
    let while_reading =
        after_start.checked_sub(before_start)? + after_stop.checked_sub(before_stop)?;
    keeps_count.then(|| Reconciliation {
        unit: if disk.bio_based { "sectors" } else { "requests" }.into(),
        diskstats,
        recorded: in_unit(member.recorded),
        lost: in_unit(member.lost),
        filtered: in_unit(member.filtered),
        tolerance: while_reading + in_flight + in_unit(member.uncertain) + passthrough,
    })
}
