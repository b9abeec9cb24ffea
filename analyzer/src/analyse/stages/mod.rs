//! `iotape stages`: where in the block layer requests spend their time, and how they queue.

mod depth;
mod stage;
mod sums;
mod sweep;

use std::collections::BTreeMap;

use anyhow::Result;
use clap::Args;
use iotape_format::MissingField;
use iotape_format::tables::BLOCK;
use serde::Serialize;

use super::grouping::numbering::Numbering;
use super::grouping::{Group, Grouping};
use super::scope::LayerFilter;
use super::{Answer, Distribution, Key, Label, caveats, key};
use crate::load::{BlockScan, Completeness, Coverage, Filters, Name, Tape};
pub use stage::Stage;
use sums::{Sum, Sums};
use sweep::{Flow, Sweep};

#[derive(Args)]
#[group(skip)]
pub struct Options {
    /// What to group by within each disk, such as comm
    #[arg(long, value_name = "KEYS", value_delimiter = ',', default_value = "disk")]
    by: Vec<Key>,
}

#[derive(Serialize)]
pub struct Stages {
    #[serde(skip)]
    pub by: Vec<Key>,
    pub rows: Vec<Row>,
    pub queues: Vec<Queue>,
}

#[derive(Default, Serialize)]
pub struct Row {
    #[serde(flatten)]
    pub label: Label,
    pub stage: Stage,
    #[serde(flatten)]
    pub distribution: Distribution,
    /// Of the time in Q2C.
    pub share: Option<f64>,
}

#[derive(Serialize)]
pub struct Queue {
    #[serde(flatten)]
    pub label: Label,
    pub requests: u64,
    pub bios: Option<u64>,
    /// Bios per request.
    pub merge_ratio: Option<f64>,
    #[serde(flatten)]
    pub traffic: Traffic,
}

/// All null where nothing was observed whole.
#[derive(Default, Serialize)]
pub struct Traffic {
    /// The time without gaps, over which the other figures are taken.
    pub observed_ns: u64,
    pub kernel_depth_mean: Option<f64>,
    pub kernel_depth_max: Option<u64>,
    pub device_depth_mean: Option<f64>,
    pub device_depth_max: Option<u64>,
    pub busy_ns: Option<u64>,
    pub busy_share: Option<f64>,
    pub sequential_share: Option<f64>,
    pub seek_mean_sectors: Option<u64>,
    pub seek_p50_sectors: Option<u64>,
    pub seek_max_sectors: Option<u64>,
}

pub fn analyse(tape: &Tape, filters: &Filters, options: &Options) -> Result<Answer<Stages>> {
    let by = key::distinct(&[&[Key::Disk], &options.by[..]].concat());
    let scan = BlockScan::new(tape, filters)?;
    let mut notes = scan.notes.clone();
    let scope = LayerFilter::choose(&scan, &by, &mut notes)?;
    let grouping = Grouping { keys: by.clone(), parts: Stage::OF_A_REQUEST.into(), scope };
    let groups = grouping.run(&scan)?;
    notes.extend(caveats::of_groups(&scan, &by, &groups)?);
    notes.extend(caveats::left_out(&groups, "total time"));

    let numbering = &Numbering::from_groups(&by, &groups);
    let sums = scan.fold(&[grouping.columns(), vec!["bios"]].concat(), || Sums {
        scope: &grouping.scope,
        numbering,
        groups: vec![Sum::default(); groups.len()],
    })?;
    let labels = Vec::from_iter(groups.iter().map(|group| Label::new(tape, &by, &group.values)));
    let flows = if tape.was_filtered() {
        notes.push("Recording filters dropped rows, so there is no Q2Q, depth or seek.".into());
        labels.iter().map(|_| (Flow::default(), 0)).collect()
    } else {
        notes.extend(lower_bounds(&scan, &groups));
        flows(&scan, &grouping, numbering, &labels, &mut notes)?
    };

    let mut view = Stages { by, rows: Vec::new(), queues: Vec::new() };
    for (((label, group), sum), (flow, observed_ns)) in
        labels.into_iter().zip(&groups).zip(&sums.groups).zip(flows)
    {
        view.rows.extend(rows(&label, group, sum, &flow));
        let has_times = label.disk().is_none_or(|disk| tape.has_times(disk));
        view.queues.push(Queue {
            label,
            requests: group.tally.ios,
            bios: (!tape.lacks(MissingField::Merges)).then_some(sum.bios),
            merge_ratio: ratio(sum.bios, sum.carriers),
            traffic: if has_times { traffic(&flow, observed_ns, tape) } else { Traffic::default() },
        });
    }
    let recording = Completeness::from_tape(tape, |source| source == BLOCK.name)?;
    Ok(Answer { recording, view, notes })
}

/// Each group's flow, and for how long its disk was observed.
fn flows(
    scan: &BlockScan,
    grouping: &Grouping<Stage>,
    numbering: &Numbering,
    labels: &[Label],
    notes: &mut Vec<String>,
) -> Result<Vec<(Flow, u64)>> {
    let coverage = Coverage::from_scan(scan)?;
    let mut disks = BTreeMap::new();
    for disk in labels.iter().map(Label::disk) {
        disks.entry(disk).or_insert_with(|| coverage.observed(disk));
    }
    for (disk, observed) in &disks {
        let figures = format!("On {}, Q2Q, depth, busy time and seeks", disk.unwrap_or_default());
        notes.extend(caveats::gaps(&figures, &observed.gaps(&coverage.window)));
    }
    let observed = &Vec::from_iter(labels.iter().map(|label| &disks[&label.disk()]));
    let flows = Sweep { scan, grouping, numbering, observed }.run()?;
    Ok(flows.into_iter().zip(observed.iter().map(|it| it.ns_within(&coverage.window))).collect())
}

fn lower_bounds(scan: &BlockScan, groups: &[Group]) -> impl Iterator<Item = String> {
    let filter = &scan.filter;
    let is_partition = |name: &Name| scan.tape.disk(name.as_str()).is_none();
    let is_narrowed = filter.names_a_submitter()
        || !filter.ops.is_empty()
        || filter.disks.iter().any(is_partition);
    let is_cut = groups.iter().any(|group| group.unobserved() > 0);
    [
        (
            is_narrowed,
            "Q2Q, depth, busy time and seeks count only the I/O that passes the filters.",
        ),
        (is_cut, "Depth and busy time count only the observed part of each request."),
    ]
    .into_iter()
    .filter(|(applies, _)| *applies)
    .map(|(_, note)| note.into())
}

fn rows(label: &Label, group: &Group, sum: &Sum, flow: &Flow) -> Vec<Row> {
    let row = |stage, distribution, share| Row { label: label.clone(), stage, distribution, share };
    let stages = Stage::OF_A_REQUEST.into_iter().zip(&group.distributions).zip(sum.time_ns);
    let mut rows = vec![row(Stage::Q2Q, flow.q2q, None)];
    rows.extend(stages.map(|((stage, times), ns)| {
        row(stage, *times, ratio(ns, sum.time_ns[0]).filter(|_| times.count > 0))
    }));
    rows.retain(|row| row.stage.is_btts() || row.distribution.count > 0);
    rows.sort_by_key(|row| row.stage as u8);
    rows
}

fn traffic(
    Flow { kernel, device, seeks, sequential, .. }: &Flow,
    observed_ns: u64,
    tape: &Tape,
) -> Traffic {
    if observed_ns == 0 {
        return Traffic::default();
    }
    let kernel = Some(kernel).filter(|_| !tape.lacks(MissingField::QueueTime));
    Traffic {
        observed_ns,
        kernel_depth_mean: kernel.and_then(|kernel| ratio(kernel.request_ns, observed_ns)),
        kernel_depth_max: kernel.map(|kernel| kernel.max),
        device_depth_mean: ratio(device.request_ns, observed_ns),
        device_depth_max: Some(device.max),
        busy_ns: Some(device.busy_ns),
        busy_share: ratio(device.busy_ns, observed_ns),
        sequential_share: ratio(*sequential, seeks.count),
        seek_mean_sectors: seeks.mean_ns,
        seek_p50_sectors: seeks.p50_ns,
        seek_max_sectors: seeks.max_ns,
    }
}

fn ratio(part: impl Into<u128>, whole: impl Into<u128>) -> Option<f64> {
    let whole = whole.into();
    (whole > 0).then(|| part.into() as f64 / whole as f64)
}
