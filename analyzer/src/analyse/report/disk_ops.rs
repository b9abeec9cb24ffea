//! The figures for each disk and op.

use iotape_format::errno;
use iotape_format::{MissingField, Op};
use serde::Serialize;

use crate::analyse::grouping::Group;
use crate::analyse::tally::Tally;
use crate::analyse::{Distribution, KeyValue};
use crate::load::{Name, Part, Tape};
use crate::units;

pub const PARTS: [Part; 4] = [Part::Queue, Part::Device, Part::Flush, Part::Total];

#[derive(Default, Serialize)]
pub struct Load {
    pub ios: u64,
    pub iops: Option<f64>,
    pub bytes: u64,
    pub bytes_per_s: Option<f64>,
    pub cleared_bytes: u64,
    pub errors: Option<u64>,
    pub unfinished: Option<u64>,
    pub oldest_unfinished_ns: Option<u64>,
}

#[derive(Default, Serialize)]
pub struct DiskOp {
    pub disk: Name,
    pub alias: Option<String>,
    pub op: Name,
    #[serde(flatten)]
    pub load: Load,
    #[serde(flatten)]
    pub total: Distribution,
    pub unobserved: u64,
    pub queue: PartTime,
    pub device: PartTime,
    pub flush: PartTime,
    #[serde(skip)]
    pub beneath: Vec<String>,
    #[serde(skip)]
    pub last_seen: bool,
}

#[derive(Default, Serialize)]
pub struct PartTime {
    /// The part's share of the total time of the requests that had every part observed.
    pub share: Option<f64>,
    #[serde(flatten)]
    pub distribution: Distribution,
    pub unobserved: u64,
}

#[derive(Serialize)]
pub struct Failure {
    pub disk: Name,
    pub op: Name,
    pub error: i64,
    pub name: Option<&'static str>,
    pub count: u64,
}

impl Load {
    pub fn new(tally: &Tally, covered_ns: Option<u64>, tape: &Tape) -> Self {
        let rate =
            |amount| covered_ns.filter(|ns| *ns > 0).map(|ns| amount as f64 * 1e9 / ns as f64);
        Self {
            ios: tally.ios,
            iops: rate(tally.window_ios),
            bytes: tally.moved_bytes,
            bytes_per_s: rate(tally.window_bytes),
            cleared_bytes: tally.cleared_bytes,
            errors: tape.observed(MissingField::Errors, tally.errors.total()),
            unfinished: tape.observed(MissingField::Unfinished, tally.unfinished),
            oldest_unfinished_ns: tally.oldest_unfinished_ns,
        }
    }
}

impl DiskOp {
    pub fn label(&self) -> String {
        units::disk(self.disk.as_str(), self.alias.as_deref())
    }

    pub fn parts(&self) -> [(Part, &PartTime); 3] {
        [(Part::Queue, &self.queue), (Part::Device, &self.device), (Part::Flush, &self.flush)]
    }

    /// The total time of the row's timed requests.
    pub fn time_ns(&self) -> u128 {
        u128::from(self.total.count) * u128::from(self.total.mean_ns.unwrap_or(0))
    }

    pub fn is_device_flush(&self) -> bool {
        self.op.as_str() == Op::DeviceFlush.as_str()
    }
}

/// The rows sorted by disk, with each disk's reads and writes first.
pub fn rows(groups: &[Group], tape: &Tape, covered_ns: Option<u64>) -> Vec<DiskOp> {
    let mut rows: Vec<_> = groups.iter().map(|group| row(group, tape, covered_ns)).collect();
    rows.sort_by_key(|row| (row.disk, Op::parse(row.op.as_str()).unwrap_or(Op::Other)));
    rows
}

fn row(group: &Group, tape: &Tape, covered_ns: Option<u64>) -> DiskOp {
    let Group { tally, distributions, .. } = group;
    let (disk, op) = disk_and_op(group);
    let all_ns = tally.total_time_ns();
    let [queue, device, flush] = [0, 1, 2].map(|part| PartTime {
        share: (all_ns > 0).then(|| tally.time_ns[part] as f64 / all_ns as f64),
        distribution: distributions[part],
        unobserved: tally.ios - distributions[part].count,
    });
    let total = distributions[3];
    let described = tape.disk(disk.as_str());
    DiskOp {
        disk,
        alias: described.and_then(|disk| disk.alias.clone()),
        op,
        load: Load::new(tally, covered_ns, tape),
        total,
        unobserved: tally.ios - total.count,
        queue,
        device,
        flush,
        beneath: described.map(|disk| disk.beneath.clone()).unwrap_or_default(),
        last_seen: tally.last_seen,
    }
}

pub fn failures(groups: &[Group]) -> Vec<Failure> {
    let of_group = |group| {
        let (disk, op) = disk_and_op(group);
        let failure =
            move |(error, count)| Failure { disk, op, error, name: errno::name(error), count };
        group.tally.errors.ranked().into_iter().map(failure)
    };
    groups.iter().flat_map(of_group).collect()
}

fn disk_and_op(group: &Group) -> (Name, Name) {
    match group.values[..] {
        [KeyValue::Text(disk), KeyValue::Text(op)] => (disk, op),
        _ => unreachable!("the report groups by disk and op"),
    }
}
