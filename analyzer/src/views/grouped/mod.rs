//! What every view of groups shares: `--by`, `--interval` and fleets, for any table.

mod columns;

use std::collections::BTreeSet;

use anyhow::Result;
pub use columns::{buckets_spanning, histogram};
use iotape_format::MissingField;

use crate::caveat::{Caveat, Caveats};
use crate::query::{
    Distribution, Filters, Group, GroupBy, Interval, Intervals, Key, KeyValue, Measure, Scan,
    Table, Tally,
};
use crate::tables::BLOCK;
use crate::tape::{Completeness, Fleet, Name, Tape, filter_or_all};

/// The rows of a fleet's table that pass the filters, and how they are grouped.
pub struct Grouping<'a> {
    pub fleet: Fleet<'a>,
    /// One for each recording, so that every filter is read in that recording's terms.
    pub scans: Vec<Scan<'a>>,
    pub keys: Vec<Key>,
    pub intervals: Option<Intervals>,
}

/// A group, or a row that only marks a gap. That has no recordings, and no values but a host.
#[derive(Default)]
pub struct Row<T> {
    pub group: Group<T>,
    pub interval: Option<Interval>,
}

impl<T> Row<T> {
    /// Of the first measure.
    pub fn distribution(&self) -> &Distribution {
        static EMPTY: std::sync::LazyLock<Distribution> =
            std::sync::LazyLock::new(Distribution::default);
        self.group.distributions.first().unwrap_or(&EMPTY)
    }

    pub fn is_gap(&self) -> bool {
        self.interval.is_some_and(|interval| interval.gap)
    }
}

/// A scan of each recording. Fails if taking them together would count a request twice.
pub fn scans<'a>(
    table: &'static Table,
    fleet: Fleet<'a>,
    filters: &Filters,
    notes: &mut Caveats,
) -> Result<Vec<Scan<'a>>> {
    if table.name == BLOCK.name {
        fleet.require_no_overlap()?;
    } else {
        notes.extend(
            fleet.overlap().map(|overlap| format!("{overlap}, so rows may be there twice.")),
        );
    }
    let scans = fleet.each(|tape| Scan::new(table, tape, filters))?;
    notes.extend(scans.iter().flat_map(|scan| fleet.about(scan.tape, scan.notes.clone())));
    Ok(scans)
}

impl<'a> Grouping<'a> {
    pub fn new(
        table: &'static Table,
        fleet: Fleet<'a>,
        filters: &Filters,
        mut keys: Vec<Key>,
        notes: &mut Caveats,
    ) -> Result<Self> {
        if fleet.is_several() && keys.iter().any(|key| key.is_local) && !keys.contains(&Key::HOST) {
            keys.insert(0, Key::HOST);
        }
        Ok(Self { fleet, scans: scans(table, fleet, filters, notes)?, keys, intervals: None })
    }

    /// Splits the groups by time too, if a width is given or `always`.
    pub fn over_time(mut self, width_ns: Option<u64>, always: bool) -> Result<Self> {
        if width_ns.is_some() || always {
            self.fleet.require_one_clock()?;
            let watching = filter_or_all(&self.scans, Scan::watched_any).into_iter();
            let coverages = watching.map(|scan| Ok((scan.tape.host(), scan.coverage()?)));
            self.intervals = Some(Intervals::new(coverages.collect::<Result<_>>()?, width_ns)?);
        }
        Ok(self)
    }

    pub fn table(&self) -> &'static Table {
        self.scans[0].table
    }

    /// The keys, and then the interval's if there are intervals.
    pub fn all_keys(&self) -> Vec<Key> {
        let interval = self.intervals.as_ref().map(|intervals| Key::time(intervals.grid));
        self.keys.iter().copied().chain(interval).collect()
    }

    /// Of each scan, the rows that count once each in these groups.
    pub fn countable(&self, notes: &mut Caveats) -> Result<Vec<Scan<'a>>> {
        let countable = |scan: &Scan<'a>| {
            let mut own = Caveats::default();
            let countable = scan.countable(&self.keys, &mut own)?;
            notes.extend(self.fleet.about(scan.tape, own));
            Ok(countable)
        };
        self.scans.iter().map(countable).collect()
    }

    pub fn group_by<T: Tally>(
        &self,
        measures: &[Measure],
        notes: &mut Caveats,
    ) -> Result<GroupBy<'a, T>> {
        Ok(GroupBy::new(self.countable(notes)?, &self.all_keys(), measures))
    }

    /// The rows in order of interval and then of their values, with caveats on them.
    pub fn rows<T: Tally>(&self, groups: GroupBy<T>, notes: &mut Caveats) -> Result<Vec<Row<T>>> {
        let groups = groups.finish()?;
        self.add_caveats(&groups, notes)?;
        let mut rows = Vec::from_iter(groups.into_iter().map(|group| {
            let interval = self.intervals.as_ref().and_then(|all| {
                let [host, disk] = [Key::HOST, Key::DISK].map(|key| self.name(&group, key));
                Some(all.nth(group.values[self.keys.len()].number()? as usize, host, disk))
            });
            Row { group, interval }
        }));
        if let Some(intervals) = &self.intervals {
            rows.extend(self.rows_for_gaps(intervals, &rows));
            rows.sort_by_cached_key(|row| row.interval.map(|interval| interval.number));
            notes.push_if(rows.iter().any(Row::is_gap), Caveat::GapIntervals);
            let is_filtered =
                self.table().name == BLOCK.name && self.fleet.tapes.iter().any(Tape::was_filtered);
            notes.push_if(
                is_filtered,
                Caveat::Filtered("an empty interval need not have been idle"),
            );
        }
        Ok(rows)
    }

    /// `also` are the other sources that the view reads.
    pub fn completeness(&self, also: &[&str]) -> Result<Completeness> {
        self.fleet.completeness(|source| source == self.table().source() || also.contains(&source))
    }

    /// The group's value of `key`, which is null if it is not grouped by that.
    pub fn value<T>(&self, group: &Group<T>, key: Key) -> KeyValue {
        self.keys.iter().position(|own| *own == key).map_or(KeyValue::Null, |at| group.values[at])
    }

    pub fn name<T>(&self, group: &Group<T>, key: Key) -> Option<Name> {
        self.value(group, key).name()
    }

    /// The recordings that have rows in a group.
    pub fn tapes_of<T>(&self, group: &Group<T>) -> impl Iterator<Item = &'a Tape> {
        self.fleet.tapes.iter().filter(|tape| group.tapes.binary_search(&tape.origin.tape).is_ok())
    }

    /// `value`, unless the group has no rows, or any of its recordings lacks the field it comes from.
    pub fn observed<T, V>(&self, group: &Group<T>, lack: MissingField, value: V) -> Option<V> {
        (!group.tapes.is_empty() && !self.tapes_of(group).any(|tape| tape.lacks(lack)))
            .then_some(value)
    }

    /// The other names of the group's disk. After a reboot, dm-0 may be another volume.
    fn aliases<T>(&self, group: &Group<T>) -> BTreeSet<Option<&'a str>> {
        let Some(disk) = self.name(group, Key::DISK) else { return BTreeSet::new() };
        self.tapes_of(group).map(|tape| tape.alias(disk)).collect()
    }

    fn add_caveats<T>(&self, groups: &[Group<T>], notes: &mut Caveats) -> Result<()> {
        for scan @ Scan { tape, .. } in &self.scans {
            if !groups.iter().any(|group| group.tapes.contains(&tape.origin.tape)) {
                notes.extend(self.fleet.about(tape, [scan.explain_emptiness()?]));
            }
            if self.keys.contains(&Key::FILE) && !tape.manifest().options.files {
                notes.extend(
                    self.fleet
                        .about(tape, ["This recording was made without the files behind I/O."]),
                );
            }
        }
        let mixed =
            groups.iter().filter(|group| group.tapes.len() > 1 && self.aliases(group).len() > 1);
        notes.extend(mixed.filter_map(|group| {
            let (host, disk) = (self.name(group, Key::HOST)?, self.name(group, Key::DISK)?);
            Some(format!(
                "{disk} on {host} is not the same volume in every recording, so its rows mix them."
            ))
        }));
        Ok(())
    }

    /// An interval with no row reads as idle, so an interval in a gap gets an empty row.
    fn rows_for_gaps<T: Default>(&self, intervals: &Intervals, rows: &[Row<T>]) -> Vec<Row<T>> {
        let place =
            |row: &Row<T>| (self.name(&row.group, Key::HOST), row.interval.map(|it| it.number));
        let marked = BTreeSet::from_iter(rows.iter().filter(|row| row.is_gap()).map(place));
        let hosts = match self.keys.contains(&Key::HOST) {
            true => intervals.hosts().map(Some).collect(),
            false => vec![None],
        };
        let empty = hosts.into_iter().flat_map(|host| {
            intervals.all(host, None).map(move |interval| {
                let values = self.keys.iter().map(|key| host.filter(|_| *key == Key::HOST).into());
                Row {
                    group: Group { values: values.collect(), ..Group::default() },
                    interval: Some(interval),
                }
            })
        });
        empty.filter(|row| row.is_gap() && !marked.contains(&place(row))).collect()
    }
}
