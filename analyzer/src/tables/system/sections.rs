//! The sections of `iotape system`, in the order in which they are shown.

use super::section::Section;
use super::{devices, host, workloads};

pub const SECTIONS: [&Section; 14] = [
    &host::CPU,
    &host::CPUS,
    &host::LOAD,
    &host::MEMORY,
    &host::PAGING,
    &host::PRESSURE,
    &devices::DISKS,
    &devices::NETWORK,
    &host::PROTOCOLS,
    &devices::NUMA,
    &devices::ZONES,
    &workloads::CGROUPS,
    &workloads::CGROUP_IO,
    &workloads::PROCESSES,
];
