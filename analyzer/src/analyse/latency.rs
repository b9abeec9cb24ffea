//! `iotape latency`: one part's distribution, for each group of rows and each interval of time.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use clap::Args;
use iotape_format::MissingField;
use iotape_format::tables::BLOCK;
use serde::Serialize;

use super::fleet_scan::FleetScan;
use super::grouping::{Group, together};
use super::intervals::{Interval, Intervals};
use super::percentile::Histogram;
use super::{Answer, Distribution, Key, KeyValue, Label, caveats};
use crate::load::{BlockScan, Coverage, Filters, Fleet, Part, Tape, filter_or_all};
use crate::parse;

#[derive(Args)]
#[group(skip)]
pub struct Options {
    /// What to group by
    #[arg(long, value_name = "KEYS", value_delimiter = ',', default_value = "disk,op")]
    by: Vec<Key>,
    /// Which part of each request's time to measure [default: total]
    #[arg(long)]
    part: Option<Part>,
    /// Add a histogram in powers of two
    #[arg(long)]
    hist: bool,
    /// Give the figures for each interval of this length, such as 10s
    #[arg(long, value_name = "DURATION", value_parser = parse::interval_ns)]
    interval: Option<u64>,
    /// Draw latency over time as a heat map
    #[arg(long, conflicts_with = "hist")]
    heatmap: bool,
}

#[derive(Serialize)]
pub struct Latency {
    pub part: Part,
    #[serde(skip)]
    pub by: Vec<Key>,
    #[serde(rename = "interval_ns", skip_serializing_if = "Option::is_none")]
    pub intervals: Option<Intervals>,
    #[serde(skip)]
    pub has_histograms: bool,
    #[serde(skip)]
    pub is_heat_map: bool,
    pub rows: Vec<Row>,
}

#[derive(Default, Serialize)]
pub struct Row {
    #[serde(flatten)]
    pub interval: Option<Interval>,
    #[serde(flatten)]
    pub label: Label,
    #[serde(flatten)]
    pub distribution: Distribution,
    /// Finished requests that are not in the distribution, since this part was not observed.
    pub unobserved: u64,
    pub unfinished: Option<u64>,
    pub errors: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub histogram: Option<Vec<Bucket>>,
}

/// From `low_ns` up to, but without, `high_ns`.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Bucket {
    pub low_ns: u64,
    pub high_ns: u64,
    pub count: u64,
}

impl Bucket {
    pub fn all_of(histogram: &Histogram) -> Vec<Self> {
        let buckets = histogram.buckets();
        buckets.map(|(ns, count)| Self { low_ns: ns.start, high_ns: ns.end, count }).collect()
    }
}

pub fn analyse(fleet: Fleet, filters: &Filters, options: &Options) -> Result<Answer<Latency>> {
    let mut notes = Vec::new();
    let fleet_scan = FleetScan::new(fleet, filters, &options.by, &mut notes)?;
    let (by, part) = (fleet_scan.by.clone(), options.part.unwrap_or(fleet_scan.fullest_part()));
    let intervals = (options.interval.is_some() || options.heatmap)
        .then(|| intervals(&fleet_scan, options.interval))
        .transpose()?;
    // Rows without flush time may hold 0 for it, so that their other parts add up to a total.
    let is_blind = |tape: &Tape| part == Part::Flush && tape.lacks(MissingField::FlushTime);
    let are_blind = fleet.tapes.iter().all(is_blind);
    fleet.each(|tape| {
        ensure!(are_blind || !is_blind(tape), "it has no flush time: leave it out of --part flush");
        Ok(())
    })?;
    let groupings =
        fleet_scan.groupings(intervals.as_ref().map(Intervals::key), part, &mut notes)?;
    let mut groups = together(&fleet_scan.scans, &groupings, false)?;
    for group in groups.iter_mut().filter(|_| are_blind) {
        (group.distributions[0], group.histograms[0]) = Default::default();
    }

    notes.extend(fleet_scan.caveats(&groups)?);
    notes.extend(caveats::left_out(&groups, &format!("{} time", part.as_str())));
    let (has_histograms, is_heat_map) = (options.hist || options.heatmap, options.heatmap);
    let mut view = Latency { part, by, intervals, has_histograms, is_heat_map, rows: Vec::new() };
    view.rows = groups.iter().map(|group| view.row(&fleet_scan, group)).collect();
    view.rows.extend(view.rows_for_gaps());
    view.rows.sort_by_key(|row| row.interval.as_ref().map(|interval| interval.number));
    if view.rows.iter().flat_map(|row| &row.interval).any(|interval| interval.gap) {
        notes.push("Intervals marked as gaps lack rows, so they hold more than is shown.".into());
    }
    if view.intervals.is_some() && fleet.tapes.iter().any(Tape::was_filtered) {
        notes.push(
            "Recording filters dropped rows, so an empty interval need not have been idle.".into(),
        );
    }
    let recording = fleet.completeness(|source| source == BLOCK.name)?;
    Ok(Answer { recording, view, notes })
}

fn intervals(fleet_scan: &FleetScan, width_ns: Option<u64>) -> Result<Intervals> {
    fleet_scan.fleet.require_one_clock()?;
    let coverage = |one: &BlockScan| Ok((one.tape.host(), Coverage::from_scan(one)?));
    let watching = filter_or_all(&fleet_scan.scans, BlockScan::watched_any);
    Intervals::new(watching.into_iter().map(coverage).collect::<Result<_>>()?, width_ns)
}

impl Latency {
    fn row(&self, fleet_scan: &FleetScan, group: &Group) -> Row {
        let label = fleet_scan.label(group);
        let interval = match (&self.intervals, group.values.last()) {
            (Some(all), Some(KeyValue::Number(number))) => Some(all.nth(*number, &label)),
            _ => None,
        };
        Row {
            interval,
            label,
            distribution: group.distributions[0],
            unobserved: group.unobserved(),
            unfinished: fleet_scan.observed(
                group,
                MissingField::Unfinished,
                group.tally.unfinished,
            ),
            errors: fleet_scan.observed(group, MissingField::Errors, group.tally.errors.total()),
            histogram: self.has_histograms.then(|| Bucket::all_of(&group.histograms[0])),
        }
    }

    /// An interval with no row reads as idle, so an interval in a gap gets an empty row.
    fn rows_for_gaps(&self) -> Vec<Row> {
        let Some(intervals) = &self.intervals else { return Vec::new() };
        let marked = self.rows.iter().filter_map(|row| {
            Some((row.label.host(), row.interval.as_ref().filter(|at| at.gap)?.number))
        });
        let marked = &BTreeSet::from_iter(marked);
        let hosts = match self.by.contains(&Key::Host) {
            true => intervals.hosts().map(Some).collect(),
            false => vec![None],
        };
        let mut rows = Vec::new();
        for host in hosts {
            let label = Label::blank_on(host, &self.by);
            let gaps = intervals.all(&label).filter(|at| at.gap);
            rows.extend(gaps.filter(|at| !marked.contains(&(host, at.number))).map(|at| Row {
                interval: Some(at),
                label: label.clone(),
                histogram: self.has_histograms.then(Vec::new),
                ..Row::default()
            }));
        }
        rows
    }
}
