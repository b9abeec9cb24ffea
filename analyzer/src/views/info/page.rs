//! Lays out the result of `iotape info` as a page.

use anyhow::Result;
use iotape_format::Manifest;
use iotape_format::manifest::{Disk, Options};
use serde_json::{Value, json};

use super::{DiskCounts, Info, TableSummary};
use crate::output::{Columns, Kind, Section, TextTable, View, or_absent, span};
use crate::spans;
use crate::tape::Lost;
use crate::units::{self, bytes, count, counted};

impl View for Info {
    type Row = TableSummary;

    fn columns(&self) -> Columns<'_, TableSummary> {
        Columns::<TableSummary>::new()
            .with("table", |row| row.table.clone())
            .shown("table", Kind::Text)
            .with("rows", |row| row.rows)
            .shown("rows", Kind::Count)
            .with("bytes", |row| row.bytes)
            .shown("size", Kind::Bytes)
            .with("segments", |row| row.segments)
            .shown("segments", Kind::Count)
            .with("missing", |row| row.missing)
            .shown("missing", Kind::RareCount)
            .with("damaged", |row| row.damaged)
            .shown("damaged", Kind::RareCount)
    }

    fn each_row(&self, visit: impl FnMut(&Self::Row) -> Result<()>) -> Result<()> {
        self.rows.iter().try_for_each(visit)
    }

    fn facts(&self) -> Value {
        let Self { extent, loss, reconciliations, manifest, .. } = self;
        span(
            extent.start,
            extent.end,
            json!({ "loss": loss, "reconciliations": reconciliations, "manifest": manifest }),
        )
    }

    fn page(&self) -> impl IntoIterator<Item = Section> {
        let manifest = &self.manifest;
        let sections = [
            Some(Section::titled("Recording").facts(known(overview(self)))),
            disks(manifest),
            reconciliations(&self.reconciliations),
            Some(Section::titled("Tables").table(self.columns().table(&self.rows))),
            loss(&self.loss, manifest.import.is_some()),
            sources(manifest),
        ];
        sections.into_iter().flatten()
    }
}

/// Manifests that other programs wrote leave much of this out.
fn known(facts: Vec<(&str, String)>) -> impl Iterator<Item = (&str, String)> {
    facts.into_iter().filter(|(_, value)| !value.is_empty())
}

fn joined(parts: impl IntoIterator<Item = Option<String>>) -> String {
    let parts: Vec<_> = parts.into_iter().flatten().filter(|part| !part.is_empty()).collect();
    parts.join(", ")
}

fn duration(ns: i64) -> String {
    units::duration(ns.max(0) as u64)
}

fn overview(info: &Info) -> Vec<(&'static str, String)> {
    let manifest = &info.manifest;
    let cpus = (manifest.cpus > 0).then(|| counted(manifest.cpus.into(), "CPU"));
    let ending = match &manifest.ended {
        None => "not recorded: the recorder was killed, or is still running".into(),
        Some(ending) => {
            let how = if ending.clean { "cleanly" } else { "not cleanly" };
            joined([Some(format!("{how} ({})", ending.cause)), Some(ending.detail.clone())])
        }
    };
    let labels = manifest.labels.iter().map(|(key, value)| Some(format!("{key}={value}")));
    vec![
        ("host", manifest.host.clone()),
        ("kernel", joined([Some(manifest.kernel.clone()), Some(manifest.arch.clone()), cpus])),
        ("start", units::date_and_time(info.extent.start)),
        ("end", units::date_and_time(info.extent.end)),
        ("length", units::duration(spans::length_ns(&info.extent))),
        ("ended", ending),
        match &manifest.import {
            Some(import) => ("imported", units::list(&import.files, 8)),
            None => ("options", options(&manifest.options)),
        },
        ("command", manifest.options.command.join(" ")),
        ("labels", joined(labels)),
        (
            "writer",
            joined([
                Some(manifest.writer.clone()),
                Some(format!("format {}", manifest.format_version)),
            ]),
        ),
        ("cost", cost(manifest)),
        ("written to", manifest.recorder.output_disks.join(", ")),
    ]
}

fn options(options: &Options) -> String {
    let listed = |what: &str, values: &[String]| {
        (!values.is_empty()).then(|| format!("{what} {}", values.join(" ")))
    };
    let pids: Vec<_> = options.pids.iter().map(u32::to_string).collect();
    joined([
        listed("disks", &options.disks).or(Some("every disk".into())),
        listed("only partitions", &options.partitions),
        listed("only PIDs", &pids),
        options.cgroup.as_ref().map(|cgroup| format!("only cgroup {cgroup}")),
        options.target_pid.map(|pid| format!("target {pid}")),
        options.target_cgroup.as_ref().map(|cgroup| format!("target {cgroup}")),
        options.only_slower_ns.map(|ns| format!("only slower than {}", duration(ns))),
        options.keep_ns.map(|ns| format!("keeping the last {}", duration(ns))),
        options.duration_ns.map(|ns| format!("for {}", duration(ns))),
        (options.buffer_bytes > 0).then(|| format!("{} buffer", bytes(options.buffer_bytes))),
        options.files.then(|| "with files".into()),
    ])
}

fn cost(manifest: &Manifest) -> String {
    let recorder = &manifest.recorder;
    joined([
        (recorder.cpu_ns > 0).then(|| format!("{} of CPU", duration(recorder.cpu_ns))),
        recorder.bpf_ns.map(|ns| format!("{} in BPF programs", duration(ns))),
        (recorder.memory_bytes > 0).then(|| format!("{} of memory", bytes(recorder.memory_bytes))),
    ])
}

fn disks(manifest: &Manifest) -> Option<Section> {
    let disks = &manifest.disks;
    let describe = |disk: &Disk| {
        let partitions = disk.partitions.iter().map(|partition| partition.name.as_str());
        let listed = |what: &str, names: Vec<&str>| {
            (!names.is_empty()).then(|| format!("{what} {}", names.join(" ")))
        };
        let details = joined([
            disk.bytes.map(bytes),
            disk.model.clone(),
            disk.firmware.as_ref().map(|firmware| format!("firmware {firmware}")),
            disk.queue.get("scheduler").map(|scheduler| format!("scheduler {scheduler}")),
            disk.queue.get("write_cache").cloned(),
            disk.bio_based.then(|| "bio-based".into()),
            listed("on", disk.beneath.iter().map(String::as_str).collect()),
            listed("paths", disk.paths.iter().map(String::as_str).collect()),
            listed("partitions", partitions.collect()),
            match manifest.import {
                Some(_) => disk.device.as_ref().map(|number| format!("device {number}")),
                None => Some(format!("{} in flight at the start", count(disk.in_flight_at_start))),
            },
        ]);
        (units::disk(&disk.name, disk.alias.as_deref()), details)
    };
    (!disks.is_empty()).then(|| Section::titled("Disks").facts(disks.iter().map(describe)))
}

fn reconciliations(rows: &[DiskCounts]) -> Option<Section> {
    let verdict = |row: &DiskCounts| match (row.difference, row.agrees) {
        (0, _) => "exact".into(),
        (difference, true) => format!("{difference:+}, within ±{}", row.counts.tolerance),
        (difference, false) => format!("{difference:+}, beyond ±{}", row.counts.tolerance),
    };
    let table = TextTable::default()
        .words("disk", rows, |row| row.disk.clone())
        .words("unit", rows, |row| row.counts.unit.clone())
        .numbers("diskstats", rows, |row| count(row.counts.diskstats))
        .numbers("recorded", rows, |row| count(row.counts.recorded))
        .numbers("lost", rows, |row| count(row.counts.lost))
        .numbers("filtered", rows, |row| count(row.counts.filtered))
        .words("difference", rows, verdict);
    (!rows.is_empty()).then(|| Section::titled("Checked against /proc/diskstats").table(table))
}

fn loss(rows: &[Lost], is_import: bool) -> Option<Section> {
    let table = TextTable::default()
        .words("source", rows, |row| row.source.to_string())
        .words("disk", rows, |row| or_absent(row.disk))
        .words("cause", rows, |row| row.cause.to_string())
        .numbers(if is_import { "events" } else { "rows" }, rows, |row| count(row.count));
    (!rows.is_empty()).then(|| Section::titled("Lost").table(table))
}

fn sources(manifest: &Manifest) -> Option<Section> {
    let facts = manifest.sources.iter().map(|(name, source)| {
        let filtered =
            (source.filtered > 0).then(|| counted(source.filtered, "row") + " filtered out");
        let diagnostics = (source.diagnostics.iter())
            .map(|(name, times)| (*times > 0).then(|| format!("{name}: {}", count(*times))));
        let state = [Some(source.state.clone()), source.note.clone(), filtered];
        let settings = source.settings.iter().map(|(name, value)| Some(format!("{name}={value}")));
        (name, joined(state.into_iter().chain(settings).chain(diagnostics)))
    });
    (!manifest.sources.is_empty()).then(|| Section::titled("Sources and diagnostics").facts(facts))
}
