//! How a section of `iotape system` is declared.

use super::reading::Object;
use super::sums::Sums;

pub struct Section {
    pub name: &'static str,
    pub title: &'static str,
    pub files: &'static [&'static str],
    pub each: Each,
    pub metrics: &'static [Metric],
}

/// What a section has a row for.
#[derive(Clone, Copy, PartialEq)]
pub enum Each {
    Host,
    /// One row, for the sum of the devices.
    AllDevices,
    /// A row for each device, with the key that names the device.
    Device(&'static str),
    Cgroup,
    CgroupDisk,
    Process,
}

pub const DISK: Each = Each::Device("disk");

pub struct Metric {
    /// The metric's name in JSON and CSV.
    pub key: &'static str,
    /// The metric's heading in tables. With an empty heading, it is left out of tables.
    pub heading: &'static str,
    pub unit: Unit,
    pub of: Formula,
}

pub type Formula = fn(&Sums) -> Option<f64>;

#[derive(Clone, Copy, PartialEq)]
pub enum Unit {
    Percent,
    /// A rate or a mean.
    Number,
    Count,
    Bytes,
    BytesPerSecond,
    Nanoseconds,
}

pub const fn metric(key: &'static str, heading: &'static str, unit: Unit, of: Formula) -> Metric {
    Metric { key, heading, unit, of }
}

impl Each {
    /// The object whose row takes in the counters of `object`.
    pub fn owner(self, object: Object) -> Option<Object> {
        let has = (object.cgroup.is_some(), object.device.is_some());
        match (self, has) {
            (Self::AllDevices, (false, true)) => Some(Object::default()),
            (Self::Host | Self::Process, (false, false))
            | (Self::Device(_), (false, true))
            | (Self::Cgroup, (true, false))
            | (Self::CgroupDisk, (true, true)) => Some(object),
            _ => None,
        }
    }

    pub fn has_disk(self) -> bool {
        self == DISK || self == Self::CgroupDisk
    }

    pub fn has_cgroup(self) -> bool {
        matches!(self, Self::Cgroup | Self::CgroupDisk | Self::Process)
    }

    /// The keys that name the section's rows.
    pub fn keys(self) -> Vec<&'static str> {
        match self {
            Self::Host | Self::AllDevices => Vec::new(),
            Self::Device(key) => vec![key],
            Self::Cgroup => vec!["cgroup"],
            Self::CgroupDisk => vec!["cgroup", "disk"],
            Self::Process => vec!["pid", "comm", "state", "cgroup"],
        }
    }
}
