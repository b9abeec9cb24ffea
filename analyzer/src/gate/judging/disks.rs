//! Matches disks across runs, in which their names may differ.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use iotape_format::manifest::Disk;

use crate::gate::model::{Match, Run, SeriesKey, bare};
use crate::gate::statistics::Sides;
use crate::tape::Name;
use crate::units;

/// Gives each disk one name in all runs: the new side's.
pub fn unify(runs: &mut Sides<Vec<Run>>, matches: &[Match]) -> Result<()> {
    let mut names = BTreeMap::new();
    for Match { from, to } in matches {
        let (old, new) = (find(&runs.base, from)?, find(&runs.new, to)?);
        ensure!(
            !names.values().any(|taken| *taken == new) && names.insert(old, new).is_none(),
            "--match {from}={to} names a disk that is matched already"
        );
    }
    let in_use = |run: &Run| Vec::from_iter(disks_in_use(run).map(|disk| known_as(run, disk)));
    let has_one_disk = runs.both(|side| side.iter().all(|run| in_use(run).len() <= 1));
    let only =
        runs.new.iter().flat_map(in_use).next().filter(|_| has_one_disk && matches.is_empty());
    for run in &mut runs.new {
        rename(run, |name| only.unwrap_or(name));
    }
    let taken = BTreeSet::from_iter(names.values());
    for run in &mut runs.base {
        rename(run, |name| match only.or(names.get(&name).copied()) {
            Some(matched) => matched,
            None if taken.contains(&name) => Name::new(&format!("{name} of the base")),
            None => name,
        });
    }
    Ok(())
}

/// The name that [`unify`] gave to the disk `typed`, if that disk had I/O. The new side is searched
/// first.
pub fn row_name(runs: &Sides<Vec<Run>>, typed: &str) -> Option<Name> {
    let typed = Name::new(bare(typed));
    runs.new.iter().chain(&runs.base).find_map(|run| {
        let mut disks = run.disk_names.iter();
        let found =
            disks.find(|(disk, name)| [**name, **disk, known_as(run, **disk)].contains(&typed));
        found.map(|(_, name)| *name)
    })
}

/// The disk's alias if it has one, since a volume's name is more stable than its dm number.
fn known_as(run: &Run, disk: Name) -> Name {
    described(run, disk).and_then(|disk| disk.alias.as_deref()).map_or(disk, Name::new)
}

pub fn described(run: &Run, disk: Name) -> Option<&Disk> {
    run.manifest.disks.iter().find(|known| known.name == disk.as_str())
}

fn disks_in_use(run: &Run) -> impl Iterator<Item = Name> + use<> {
    BTreeSet::from_iter(run.series.keys().filter_map(|subject| subject.get("disk"))).into_iter()
}

fn find(runs: &[Run], typed: &str) -> Result<Name> {
    let disks = || runs.iter().flat_map(|run| &run.manifest.disks);
    let found = disks().find(|disk| disk.name == typed || disk.alias.as_deref() == Some(typed));
    let found = found.map(|disk| Name::new(disk.alias.as_ref().unwrap_or(&disk.name)));
    found.ok_or_else(|| {
        let known = units::list(BTreeSet::from_iter(disks().map(|disk| &disk.name)), 10);
        anyhow::anyhow!("--match names {typed}, but {} has the disks {known}", runs[0].name)
    })
}

fn rename(run: &mut Run, name: impl Fn(Name) -> Name) {
    run.disk_names = disks_in_use(run).map(|disk| (disk, name(known_as(run, disk)))).collect();
    rekey(&mut run.series, &run.disk_names);
    rekey(&mut run.stalls, &run.disk_names);
}

fn rekey<T>(by_subject: &mut BTreeMap<SeriesKey, T>, names: &BTreeMap<Name, Name>) {
    for (mut subject, value) in std::mem::take(by_subject) {
        for (_, disk) in subject.keys.iter_mut().filter(|(key, _)| *key == "disk") {
            *disk = disk.map(|disk| names.get(&disk).copied().unwrap_or(disk));
        }
        by_subject.insert(subject, value);
    }
}
