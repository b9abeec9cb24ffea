//! Lays out the result of `iotape info` as a page.

use iotape_format::Manifest;
use iotape_format::manifest::{Disk, Options};
use serde::Serialize;

use super::{count_or_blank, or_absent};
use crate::analyse::info::{DiskCounts, Info, TableSummary};
use crate::load::Lost;
use crate::render::View;
use crate::render::page::{Page, Section, Table};
use crate::units::{self, bytes, count, counted};

impl View for Info {
    fn page(&self) -> Page {
        let manifest = &self.manifest;
        let sections = [
            Some(Section::titled("Recording").facts(known(overview(self)))),
            disks(manifest),
            reconciliations(&self.reconciliations),
            Some(tables(&self.rows)),
            loss(&self.loss, manifest.import.is_some()),
            sources(manifest),
        ];
        sections.into_iter().flatten().collect()
    }

    fn blank_row(&self) -> impl Serialize {
        TableSummary::default()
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
        ("start", units::date_and_time(info.start_ns)),
        ("end", units::date_and_time(info.end_ns)),
        ("length", units::duration(info.end_ns.abs_diff(info.start_ns))),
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
    let table = Table::default()
        .words("disk", rows, |row| row.disk.clone())
        .words("unit", rows, |row| row.counts.unit.clone())
        .numbers("diskstats", rows, |row| count(row.counts.diskstats))
        .numbers("recorded", rows, |row| count(row.counts.recorded))
        .numbers("lost", rows, |row| count(row.counts.lost))
        .numbers("filtered", rows, |row| count(row.counts.filtered))
        .words("difference", rows, verdict);
    (!rows.is_empty()).then(|| Section::titled("Checked against /proc/diskstats").table(table))
}

fn tables(rows: &[TableSummary]) -> Section {
    let table = Table::default()
        .words("table", rows, |row| row.table.clone())
        .numbers("rows", rows, |row| count(row.rows))
        .numbers("size", rows, |row| bytes(row.bytes))
        .numbers("segments", rows, |row| count(row.segments))
        .numbers("missing", rows, |row| count_or_blank(row.missing))
        .unless_blank()
        .numbers("damaged", rows, |row| count_or_blank(row.damaged))
        .unless_blank();
    Section::titled("Tables").table(table)
}

fn loss(rows: &[Lost], is_import: bool) -> Option<Section> {
    let table = Table::default()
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
