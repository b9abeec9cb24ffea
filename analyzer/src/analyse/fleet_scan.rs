//! The selected block rows of every recording, for a view that groups them together.

use std::collections::BTreeSet;
use std::slice;

use anyhow::Result;
use iotape_format::MissingField;
use iotape_format::tables::BLOCK;

use super::grouping::{Group, Grouping, Measure};
use super::scope::LayerFilter;
use super::{Key, Label, caveats, key};
use crate::load::{BlockScan, Filters, Fleet, Name, Observed, Part, Tape, filter_or_all};

pub struct FleetScan<'a> {
    pub fleet: Fleet<'a>,
    /// One for each recording, so that every filter is read in that recording's terms.
    pub scans: Vec<BlockScan<'a>>,
    pub by: Vec<Key>,
}

impl<'a> FleetScan<'a> {
    pub fn new(
        fleet: Fleet<'a>,
        filters: &Filters,
        by: &[Key],
        notes: &mut Vec<String>,
    ) -> Result<Self> {
        let scans = scans(fleet, filters, notes)?;
        let needs_host = fleet.is_several() && by.iter().any(|key| key.is_local());
        let host = (needs_host && !by.contains(&Key::Host)).then_some(Key::Host);
        Ok(Self { fleet, scans, by: key::distinct(&[host.as_slice(), by].concat()) })
    }

    /// One grouping for each recording, since each has its own stack of disks.
    pub fn groupings<M: Measure>(
        &self,
        also_by: Option<Key>,
        part: M,
        notes: &mut Vec<String>,
    ) -> Result<Vec<Grouping<M>>> {
        let grouping = |scan: &BlockScan| {
            let mut own = Vec::new();
            let scope = LayerFilter::choose(scan, &self.by, &mut own)?;
            notes.extend(self.fleet.about(scan.tape, own));
            let keys = self.by.iter().copied().chain(also_by).collect();
            Ok(Grouping { keys, parts: vec![part], scope })
        };
        self.scans.iter().map(grouping).collect()
    }

    /// Notes on the groups, including why a recording adds no row.
    pub fn caveats(&self, groups: &[Group]) -> Result<Vec<String>> {
        let mut notes = Vec::new();
        for (number, scan) in self.scans.iter().enumerate() {
            let own = groups.iter().find(|group| group.shares.iter().any(|it| it.tape == number));
            let own = caveats::of_groups(scan, &self.by, own.map_or(&[], slice::from_ref))?;
            notes.extend(self.fleet.about(scan.tape, own));
        }
        let mixed = groups.iter().filter(|group| self.mixes_volumes(group));
        let mixed = BTreeSet::from_iter(
            mixed.map(|group| self.label(group)).map(|it| (it.host(), it.disk())),
        );
        notes.extend(mixed.into_iter().filter_map(|(host, disk)| {
            let (host, disk) = (host?, disk?);
            Some(format!(
                "{disk} on {host} is not the same volume in every recording, so its rows mix them."
            ))
        }));
        Ok(notes)
    }

    /// One part for all recordings, so that no distribution mixes two parts.
    pub fn fullest_part(&self) -> Part {
        let has_only_device = |tape: &Tape| tape.fullest_part() == Part::Device;
        if self.fleet.tapes.iter().all(has_only_device) { Part::Device } else { Part::Total }
    }

    /// The recordings that have rows in a group: at least one.
    pub fn tapes_of(&self, group: &Group) -> impl Iterator<Item = &'a Tape> {
        group.shares.iter().map(|share| &self.fleet.tapes[share.tape])
    }

    pub fn label(&self, group: &Group) -> Label {
        let label = Label::new(&self.fleet.tapes[group.shares[0].tape], &self.by, &group.values);
        Label { alias: label.alias.filter(|_| !self.mixes_volumes(group)), ..label }
    }

    /// Whether the group's disk has different aliases: after a reboot, dm-0 may be another volume.
    fn mixes_volumes(&self, group: &Group) -> bool {
        let aliases =
            self.tapes_of(group).map(|tape| Label::new(tape, &self.by, &group.values).alias);
        BTreeSet::from_iter(aliases).len() > 1
    }

    /// For how long a host's recordings watched any of `devices`; with none, any that the filters allow.
    pub fn covered_ns(&self, host: Name, devices: &[Name]) -> Option<u64> {
        let own = Vec::from_iter(self.scans.iter().filter(|one| one.tape.host() == host));
        let watched = |one: &&BlockScan| match devices {
            [] => one.watched_any(),
            _ => devices.iter().any(|device| one.tape.watched(*device)),
        };
        let (mut dated, mut undated_ns) = (Vec::new(), 0u64);
        for BlockScan { tape, filter, .. } in filter_or_all(&own, watched) {
            let covered = tape.covered(BLOCK.name, &filter.window)?;
            // Recordings of different disks may have run at once, but only a wall clock can tell.
            match tape.lacks(MissingField::WallClock) {
                true => undated_ns = undated_ns.saturating_add(covered.ns()),
                false => dated.push(covered),
            }
        }
        Some(Observed::any(dated.into_iter()).ns().saturating_add(undated_ns))
    }

    /// `value`, or `None` if any of the group's recordings lacks the field that it comes from.
    pub fn observed<T>(&self, group: &Group, lack: MissingField, value: T) -> Option<T> {
        self.tapes_of(group).try_fold(value, |value, tape| tape.observed(lack, value))
    }
}

/// A scan of each recording. Fails if taking them together would count a request twice.
pub fn scans<'a>(
    fleet: Fleet<'a>,
    filters: &Filters,
    notes: &mut Vec<String>,
) -> Result<Vec<BlockScan<'a>>> {
    fleet.require_no_overlap()?;
    let scans = fleet.each(|tape| BlockScan::new(tape, filters))?;
    notes.extend(scans.iter().flat_map(|one| fleet.about(one.tape, one.notes.clone())));
    Ok(scans)
}
