//! Reads the `block` table into the gate's series and stall times.

mod folds;
mod readings;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use iotape_format::{MissingField, Op};

use crate::analyse::gate::model::{
    BLOCK, Cause, Series, SeriesKey, SeriesPart, Stalled, Untimed, cgroup_name,
};
use crate::analyse::gate::statistics::TotalWithVariance;
use crate::analyse::grouping::numbering::Numbering;
use crate::analyse::grouping::{Group, Grouping};
use crate::analyse::scope::LayerFilter;
use crate::analyse::stalls::{self, Stall};
use crate::analyse::{Key, KeyValue, caveats};
use crate::load::{BlockScan, Coverage, Filters, Name, Part, Tape};

const PARTS: [(Part, Option<Cause>); 4] = [
    (Part::Total, None),
    (Part::Queue, Some(Cause::Queue)),
    (Part::Device, Some(Cause::Device)),
    (Part::Flush, Some(Cause::Flush)),
];

/// Ops that are left out unless asked for. A device flush repeats its callers' flushes, and
/// passthrough is the polling of drives, where failures are routine.
const ASIDE: [Op; 2] = [Op::DeviceFlush, Op::Passthrough];

pub struct Reader<'a, N> {
    scan: BlockScan<'a>,
    filters: Filters,
    /// Maps a disk's name as typed to this recording's name for it.
    local_name: N,
}

impl<'a, N: Fn(&str) -> String> Reader<'a, N> {
    pub fn new(tape: &'a Tape, typed: &Filters, local_name: N) -> Result<Self> {
        let mut filters = typed.clone();
        filters.disk.iter_mut().for_each(|disk| *disk = local_name(disk));
        if filters.op.is_empty() {
            // Without flush time, device flushes are the only trace of flushes.
            let stands_in = |op: &Op| *op == Op::DeviceFlush && tape.lacks(MissingField::FlushTime);
            let ops = Op::ALL.iter().filter(|op| !ASIDE.contains(op) || stands_in(op));
            filters.op = ops.map(|op| op.as_str().into()).collect();
        }
        Ok(Self { scan: BlockScan::new(tape, &filters)?, filters, local_name })
    }

    pub fn notes(&self) -> Vec<String> {
        self.scan.notes.clone()
    }

    pub fn series(
        &self,
        keys: &[Key],
        notes: &mut Vec<String>,
    ) -> Result<BTreeMap<SeriesKey, Series>> {
        let tape = self.scan.tape;
        for (key, lack) in [(Key::Role, MissingField::Tasks), (Key::Cgroup, MissingField::Cgroups)]
        {
            let (path, lacking) = (tape.path.display(), lack.as_str());
            let is_needed = keys.contains(&key);
            ensure!(!is_needed || !tape.lacks(lack), "--by needs {lacking}, and {path} has none");
        }
        let groups = group(&self.scan, keys, notes)?;
        notes.extend(caveats::of_groups(&self.scan, keys, &groups)?);
        notes.extend(caveats::left_out(&groups, "total time"));
        let columns = Vec::from_iter(keys.iter().map(|key| key.column()));
        let sketched = folds::sketch(
            &self.scan,
            &columns,
            &Numbering::from_groups(keys, &groups),
            groups.len(),
        )?;
        let series = groups.iter().zip(sketched).map(|(group, sketched)| {
            let subject = self.subject(keys, &group.values);
            let is_flush = subject.get("op") == Some(Name::new(Op::DeviceFlush.as_str()));
            let parts =
                PARTS.iter().zip(&group.distributions).map(|((part, cause), distribution)| {
                    let cause = cause.map(|cause| if is_flush { Cause::Flush } else { cause });
                    SeriesPart { name: part.as_str(), cause, distribution: *distribution }
                });
            let series = Series {
                events: group.tally.ios,
                parts: parts.collect(),
                kinds: sketched.kinds.into_iter().collect(),
                errors: Some(TotalWithVariance::from_batches(sketched.errors, group.tally.ios)),
                untimed: Untimed::default(),
            };
            (subject, series)
        });
        Ok(series.collect())
    }

    fn subject(&self, keys: &[Key], values: &[KeyValue]) -> SeriesKey {
        let name = |(key, value): (&Key, &KeyValue)| match value {
            KeyValue::Text(name) if *key == Key::Cgroup => Some(cgroup_name(self.scan.tape, *name)),
            KeyValue::Text(name) => Some(*name),
            _ => None,
        };
        let names = keys.iter().zip(values).map(name);
        SeriesKey { table: BLOCK, keys: keys.iter().map(|key| key.as_str()).zip(names).collect() }
    }

    /// The stall time of each disk that one of the series is on.
    pub fn stalls(
        &self,
        series: &BTreeMap<SeriesKey, Series>,
    ) -> Result<BTreeMap<SeriesKey, Stalled>> {
        let stalls = stalls::analyse(self.scan.tape, &self.filters, None)?.view.rows;
        let window = Coverage::from_scan(&self.scan)?.window;
        let of_disk = |disk: Name| {
            let own = stalls.iter().filter(|stall| stall.is_on(disk));
            let subject = SeriesKey { table: BLOCK, keys: vec![("disk", Some(disk))] };
            (subject, stalled(own, window.end.abs_diff(window.start)))
        };
        let disks = BTreeSet::from_iter(series.keys().filter_map(|subject| subject.get("disk")));
        Ok(disks.into_iter().map(of_disk).collect())
    }
}

fn group(scan: &BlockScan, keys: &[Key], notes: &mut Vec<String>) -> Result<Vec<Group>> {
    let scope = LayerFilter::choose(scan, keys, notes)?;
    let parts = PARTS.map(|(part, _)| part).into();
    Grouping { keys: keys.into(), parts, scope }.run_with_load(scan)
}

/// Sums `stalls`, which must be in order of start. Time in which two overlap counts once.
fn stalled<'s>(stalls: impl Iterator<Item = &'s Stall> + Clone, recorded_ns: u64) -> Stalled {
    let lengths = stalls.clone().scan(i64::MIN, |reached, stall| {
        let start_ns = stall.start_ns.max(*reached);
        *reached = stall.end_ns.max(start_ns);
        Some(reached.abs_diff(start_ns))
    });
    let cause = stalls.max_by_key(|stall| stall.length_ns).map(|stall| match stall.cause {
        stalls::Cause::Flush => Cause::Flush,
        stalls::Cause::Queue | stalls::Cause::HeavyWriter => Cause::Queue,
        _ => Cause::Device,
    });
    Stalled { time: Some(TotalWithVariance::from_bursts(lengths, recorded_ns)), cause }
}
