//! The rules that the gate has for `block` alone: which ops it reads, and the time in stalls.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use iotape_format::{MissingField, Op};

use super::By;
use crate::diagnosis::stalls::{self, Stall, StallDetector};
use crate::gate::model::{BLOCK, Cause, SeriesKey, Stalled};
use crate::gate::statistics::TotalWithVariance;
use crate::query::{Filters, Scan};
use crate::spans;
use crate::tape::{Name, Tape};

/// Ops that are left out unless asked for. A device flush repeats its callers' flushes, and
/// passthrough is the polling of drives, where failures are routine.
const ASIDE: [Op; 2] = [Op::DeviceFlush, Op::Passthrough];

/// `local_name` maps a disk's name as typed to this recording's name for it.
pub fn filters(tape: &Tape, typed: &Filters, local_name: impl Fn(&str) -> String) -> Filters {
    let filters = typed.clone().with("disk", typed.get("disk").iter().map(|disk| local_name(disk)));
    if !typed.get("op").is_empty() {
        return filters;
    }
    // Without flush time, device flushes are the only trace of flushes.
    let stands_in = |op: &Op| *op == Op::DeviceFlush && tape.lacks(MissingField::FlushTime);
    let ops = Op::ALL.iter().filter(|op| !ASIDE.contains(op) || stands_in(op));
    filters.with("op", ops.map(|op| op.as_str()))
}

pub fn require_keys(tape: &Tape, by: By) -> Result<()> {
    for (is_needed, lack) in [(by.comm, MissingField::Tasks), (by.cgroup, MissingField::Cgroups)] {
        let (path, lacking) = (tape.path.display(), lack.as_str());
        ensure!(!is_needed || !tape.lacks(lack), "--by needs {lacking}, and {path} has none");
    }
    Ok(())
}

/// The stall time of each disk that one of the series is on.
pub fn stalls<'a>(
    scan: &Scan,
    series: impl Iterator<Item = &'a SeriesKey>,
) -> Result<BTreeMap<SeriesKey, Stalled>> {
    let stalls = StallDetector::run(scan)?.rows;
    let length_ns = spans::length_ns(&scan.tape.clamp(&scan.filter.window));
    let of_disk = |disk: Name| {
        let own = stalls.iter().filter(|stall| stall.is_on(disk));
        (SeriesKey { table: BLOCK, keys: vec![("disk", Some(disk))] }, stalled(own, length_ns))
    };
    let disks = BTreeSet::from_iter(series.filter_map(|subject| subject.get("disk")));
    Ok(disks.into_iter().map(of_disk).collect())
}

/// Sums `stalls`, which must be in order of start. Time in which two overlap counts once.
pub fn stalled<'s>(stalls: impl Iterator<Item = &'s Stall> + Clone, recorded_ns: u64) -> Stalled {
    let lengths = stalls.clone().scan(i64::MIN, |reached, stall| {
        let start_ns = stall.start_ns.max(*reached);
        *reached = stall.end_ns.max(start_ns);
        Some(reached.abs_diff(start_ns))
    });
    let cause = stalls.max_by_key(|stall| stall.length_ns()).map(|stall| match stall.cause {
        stalls::Cause::Flush => Cause::Flush,
        cause if cause.is_load() => Cause::Queue,
        _ => Cause::Device,
    });
    Stalled { time: Some(TotalWithVariance::from_bursts(lengths, recorded_ns)), cause }
}
