//! `iotape sizes`: how large requests are, and how many continue the one before.

use std::ops::Range;

use anyhow::Result;
use clap::Args;
use iotape_format::MissingField;
use iotape_format::tables::BLOCK;
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::fleet_scan::FleetScan;
use super::grouping::numbering::Numbering;
use super::grouping::{Group, Grouping, Measure, together};
use super::{Answer, Key, Label, caveats};
use crate::load::{BlockScan, Coverage, Filters, Fleet, Io, Name, Ordered, Tape, Timed};
use crate::units::counted;

#[derive(Args)]
#[group(skip)]
pub struct Options {
    /// What to group by
    #[arg(long, value_name = "KEYS", value_delimiter = ',', default_value = "comm")]
    by: Vec<Key>,
}

#[derive(Serialize)]
pub struct Sizes {
    #[serde(skip)]
    pub by: Vec<Key>,
    pub rows: Vec<Row>,
}

#[derive(Default, Serialize)]
pub struct Row {
    #[serde(flatten)]
    pub label: Label,
    pub count: u64,
    pub min_bytes: Option<u64>,
    pub mean_bytes: Option<u64>,
    pub p50_bytes: Option<u64>,
    pub p99_bytes: Option<u64>,
    pub max_bytes: Option<u64>,
    #[serde(flatten)]
    pub pattern: Pattern,
    pub sequential_share: Option<f64>,
    pub histogram: Vec<Bucket>,
}

/// A thread's first request, and its first after a gap, is neither.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Pattern {
    pub sequential: u64,
    pub random: u64,
}

/// From `low_bytes` up to, but without, `high_bytes`.
#[derive(Default, Serialize)]
pub struct Bucket {
    pub low_bytes: u64,
    pub high_bytes: u64,
    pub count: u64,
}

/// Of requests that have one, whether or not they finished.
#[derive(Clone, Copy)]
struct Size;

impl Measure for Size {
    fn columns(self) -> &'static [&'static str] {
        &["bytes"]
    }

    fn of(self, io: &Io) -> Option<u64> {
        io.bytes.filter(|bytes| *bytes > 0)
    }
}

pub fn analyse(fleet: Fleet, filters: &Filters, options: &Options) -> Result<Answer<Sizes>> {
    let mut notes = Vec::new();
    let fleet_scan = FleetScan::new(fleet, filters, &options.by, &mut notes)?;
    let groupings = fleet_scan.groupings(None, Size, &mut notes)?;
    let groups = together(&fleet_scan.scans, &groupings, false)?;
    notes.extend(fleet_scan.caveats(&groups)?);
    let sizeless =
        |group: &Group| group.tally.ios + group.tally.unfinished - group.distributions[0].count;
    if let sizeless @ 1.. = groups.iter().map(sizeless).sum() {
        let requests = counted(sizeless, "request");
        notes.push(format!("Sizes leave out {requests} without data, such as flushes."));
    }

    let numbering = Numbering::from_groups(&fleet_scan.by, &groups);
    let mut patterns = vec![Pattern::default(); groups.len()];
    for (scan, grouping) in fleet_scan.scans.iter().zip(&groupings) {
        let note = if scan.tape.was_filtered() {
            Some("Recording filters dropped rows, so there is no sequential share.".into())
        } else {
            let coverage = Coverage::from_scan(scan)?;
            add_patterns(scan, grouping, &numbering, &coverage, &mut patterns)?;
            caveats::gaps("Sequential shares", &coverage.observed(None).gaps(&coverage.window))
        };
        notes.extend(fleet.about(scan.tape, note));
    }
    let rows = groups.iter().zip(patterns).map(|(group, pattern)| row(&fleet_scan, group, pattern));
    let mut rows = Vec::from_iter(rows.filter(|row| row.count > 0));
    rows.sort_by_key(|row| std::cmp::Reverse(row.count));
    let recording = fleet.completeness(|source| source == BLOCK.name)?;
    Ok(Answer { recording, view: Sizes { by: fleet_scan.by, rows }, notes })
}

fn row(fleet_scan: &FleetScan, group: &Group, pattern: Pattern) -> Row {
    let is_filtered = fleet_scan.tapes_of(group).any(Tape::was_filtered);
    let pattern = if is_filtered { Pattern::default() } else { pattern };
    let sizes = group.distributions[0];
    let judged = pattern.sequential + pattern.random;
    let bucket = |(bytes, count): (Range<u64>, u64)| Bucket {
        low_bytes: bytes.start,
        high_bytes: bytes.end,
        count,
    };
    Row {
        label: fleet_scan.label(group),
        count: sizes.count,
        min_bytes: sizes.min_ns,
        mean_bytes: sizes.mean_ns,
        p50_bytes: sizes.p50_ns,
        p99_bytes: sizes.p99_ns,
        max_bytes: sizes.max_ns,
        pattern,
        sequential_share: (judged > 0).then(|| pattern.sequential as f64 / judged as f64),
        histogram: group.histograms[0].buckets().map(bucket).collect(),
    }
}

struct Access {
    time_ns: i64,
    group: usize,
    /// Disk, op and thread: other threads' requests in between do not break a stream.
    stream: (Name, Name, Option<u64>),
    sectors: Range<u64>,
}

impl Timed for Access {
    fn place(&self) -> (i64, u64) {
        (self.time_ns, self.sectors.start)
    }
}

fn add_patterns(
    scan: &BlockScan,
    grouping: &Grouping<Size>,
    numbering: &Numbering,
    coverage: &Coverage,
    patterns: &mut [Pattern],
) -> Result<()> {
    let has_tids = !scan.tape.lacks(MissingField::ThreadIds);
    let access = |io: &Io| {
        let group = numbering.find(io).filter(|_| grouping.scope.admits(io))?;
        let stream = (io.disk, io.op, if has_tids { io.tid } else { io.pid });
        Some(Access { time_ns: io.time_ns, group, stream, sectors: io.sectors()? })
    };
    let (mut latest, mut observed) = (FxHashMap::default(), FxHashMap::default());
    let columns =
        [grouping.columns(), vec!["disk", "op", if has_tids { "tid" } else { "pid" }, "sector"]]
            .concat();
    let count = |accesses: &[Access]| {
        for Access { time_ns, group, stream, sectors } in accesses {
            let disk = stream.0;
            let observed = observed.entry(disk).or_insert_with(|| coverage.observed(Some(disk)));
            if let Some((then_ns, end)) = latest.insert(*stream, (*time_ns, sectors.end))
                && observed.is_unbroken(then_ns, *time_ns)
            {
                let Pattern { sequential, random } = &mut patterns[*group];
                *(if sectors.start == end { sequential } else { random }) += 1;
            }
        }
        Ok(())
    };
    Ordered::new(scan, &columns).visit(|io, all| all.extend(access(io)), count)
}
