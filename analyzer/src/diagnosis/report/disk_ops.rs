//! The figures for each disk and op.

use iotape_format::{Op, errno};
use serde::Serialize;

use crate::query::{Distribution, Group};
use crate::tables::block::{Part, Totals};
use crate::tape::{Name, Tape};
use crate::units;

pub struct DiskOp {
    pub disk: Name,
    pub op: Name,
    /// The disk with its alias.
    pub label: String,
    pub totals: Totals,
    /// For each of [`Part::ALL`].
    distributions: Box<[Distribution]>,
}

#[derive(Serialize)]
pub struct Failure {
    pub disk: Name,
    pub op: Name,
    pub error: i64,
    pub name: Option<&'static str>,
    pub count: u64,
}

/// How hard a disk worked, over all its ops. The figures are null if the time is not known.
#[derive(Serialize)]
pub struct DiskLoad {
    pub disk: Name,
    pub iops: Option<f64>,
    /// The share of the time in which any request was in flight.
    pub busy_share: Option<f64>,
    pub mean_depth: Option<f64>,
}

impl Failure {
    /// Disks refuse the commands that they do not know, and that is routine.
    pub fn is_grave(&self) -> bool {
        self.op.as_str() != Op::Passthrough.as_str() && self.name != Some("EOPNOTSUPP")
    }
}

impl DiskOp {
    pub fn times(&self, part: Part) -> &Distribution {
        &self.distributions[part as usize]
    }

    /// Finished requests that are not in a part's distribution.
    pub fn unobserved(&self, part: Part) -> u64 {
        self.totals.ios - self.times(part).count
    }

    /// A part's share of the total time of the requests that had every part observed.
    pub fn share(&self, part: Part) -> Option<f64> {
        let ns = self.totals.time_ns.get(part as usize).filter(|_| self.times(part).count > 0)?;
        units::ratio(*ns, self.totals.total_time_ns())
    }

    pub fn is_device_flush(&self) -> bool {
        self.op.as_str() == Op::DeviceFlush.as_str()
    }
}

/// The rows sorted by disk, with each disk's reads and writes first.
pub fn rows(groups: Vec<Group<Totals>>, tape: &Tape) -> Vec<DiskOp> {
    let mut rows = Vec::from_iter(groups.into_iter().map(|group| {
        let ([disk, op], Group { tally, distributions, .. }) = (disk_and_op(&group), group);
        DiskOp { disk, op, label: tape.disk_label(disk), totals: tally, distributions }
    }));
    rows.sort_by_key(|row| (row.disk, Op::parse(row.op.as_str()).unwrap_or(Op::Other)));
    rows
}

pub fn failures(groups: &[Group<Totals>]) -> Vec<Failure> {
    let of_group = |group| {
        let [disk, op] = disk_and_op(group);
        let failure =
            move |(error, count)| Failure { disk, op, error, name: errno::name(error), count };
        group.tally.errors.ranked().into_iter().map(failure)
    };
    groups.iter().flat_map(of_group).collect()
}

fn disk_and_op(group: &Group<Totals>) -> [Name; 2] {
    [0, 1].map(|key| group.values[key].name().unwrap_or_default())
}
