//! Lists the settings that differ between the two sides' manifests.

use std::collections::{BTreeMap, BTreeSet};

use iotape_format::EndCause;
use serde::Serialize;

use super::disks;
use crate::gate::model::{FUTEX, Run};
use crate::gate::statistics::Sides;
use crate::tape::Name;
use crate::units;

/// A setting that differs. A side lists several values if its own runs differ too, and is null if
/// the setting is not set.
#[derive(Serialize)]
pub struct Difference {
    pub disk: Option<Name>,
    pub setting: String,
    pub base: Option<String>,
    pub new: Option<String>,
}

/// The setting's disk, if it belongs to one, and the setting's name.
type Setting = (Option<Name>, String);

pub fn find(runs: &Sides<Vec<Run>>) -> Vec<Difference> {
    let sides = runs.map(|side| {
        let mut all = BTreeMap::<Setting, BTreeSet<_>>::new();
        for (key, value) in side.iter().flat_map(settings) {
            all.entry(key).or_default().insert(value.filter(|value| !value.is_empty()));
        }
        all
    });
    // A setting that an import lacks is unknown, rather than not set.
    let has_import = runs.iter().any(|run| run.manifest.import.is_some());
    let keys = BTreeSet::from_iter(sides.base.keys().chain(sides.new.keys()));
    let differences = keys.into_iter().filter_map(|key @ (disk, setting)| {
        let anchor = (*disk, if disk.is_some() { "name" } else { "kernel" }.to_owned());
        let Sides { base, new } = sides.map(|side| {
            let values = side.get(key).filter(|values| values.iter().any(Option::is_some))?;
            Some(units::list(values.iter().map(|value| value.as_deref().unwrap_or("-")), 5))
        });
        let is_known = !has_import || base.is_some() && new.is_some();
        (sides.both(|side| side.contains_key(&anchor)) && is_known && base != new)
            .then(|| Difference { disk: *disk, setting: setting.clone(), base, new })
    });
    differences.collect()
}

fn settings(run: &Run) -> Vec<(Setting, Option<String>)> {
    let (manifest, options) = (&run.manifest, &run.manifest.options);
    let flag = |is_set: bool| is_set.then(|| "on".to_owned());
    let ending =
        manifest.ended.as_ref().filter(|ending| ending.cause == EndCause::Command.as_str());
    let sample = manifest.sources.get(FUTEX).and_then(|source| source.settings.get("sample"));
    let general = [
        ("kernel", Some(manifest.kernel.clone())),
        ("host", Some(manifest.host.clone())),
        ("arch", Some(manifest.arch.clone())),
        ("cpus", (manifest.cpus > 0).then(|| manifest.cpus.to_string())),
        ("recorder", Some(manifest.writer.clone())),
        ("command", Some(options.command.join(" "))),
        ("ending", ending.map(|ending| ending.detail.clone())),
        ("partitions", Some(options.partitions.join(", "))),
        ("--pid", Some(units::list(&options.pids, 5))),
        ("--cgroup", options.cgroup.clone()),
        ("--only-slower", options.only_slower_ns.map(|ns| units::duration(ns.unsigned_abs()))),
        ("--keep", options.keep_ns.map(|ns| units::duration(ns.unsigned_abs()))),
        ("--sample", sample.filter(|one_in| *one_in != "1").cloned()),
        ("--sync", flag(options.sync)),
        ("--own-cgroup", flag(options.own_cgroup)),
    ];
    let mut all = Vec::from_iter(general.map(|(name, value)| ((None, name.to_owned()), value)));
    let labels = manifest.labels.iter();
    all.extend(labels.map(|(key, value)| ((None, format!("label {key}")), Some(value.clone()))));
    for (kernel_name, name) in &run.disk_names {
        let Some(disk) = disks::described(run, *kernel_name) else { continue };
        let own = [
            ("name", Some(disk.name.clone())),
            ("model", disk.model.clone()),
            ("firmware", disk.firmware.clone()),
            ("size", disk.bytes.map(units::bytes)),
        ];
        let queue = disk.queue.iter().map(|(key, value)| (key.as_str(), Some(value.clone())));
        all.extend(
            own.into_iter().chain(queue).map(|(key, value)| ((Some(*name), key.into()), value)),
        );
    }
    all
}
