//! The lab: disks to record, load to put on them, and independent witnesses of what happened.
//!
//! Everything here panics with a clear message when it fails, and cleans up when dropped.

pub mod applications;
pub mod bench;
mod cgroups;
mod child;
mod dirty;
mod disk;
mod diskstats;
mod fault;
mod fio;
pub mod guest;
mod hogs;
pub mod incidents;
mod loop_device;
mod mount;
pub mod namespace;
pub mod pairs;
mod postgres;
mod programs;
mod readers;
mod recorder;
mod rows;
pub mod scenarios;
mod scratch;
mod skip;
mod skips;
mod subject;
mod tape;
mod wait;

pub use cgroups::{CgroupTree, Confinement, Limit};
pub use child::{Child, Finished, run};
pub use dirty::DirtyLimit;
pub use disk::Disk;
pub use diskstats::DiskStats;
pub use fault::{Cap, FaultDisk, Hold, Served};
pub use fio::{Fio, FioReport, RunningFio};
pub use guest::in_guest;
pub use hogs::cpu_hogs;
pub use mount::Mount;
pub use namespace::mount_tracefs;
pub use nix::sys::signal::Signal;
pub use postgres::Postgres;
pub use programs::{checkout, iotape, iotape_json, number, program, renamed};
pub use readers::{duckdb, python, spark};
pub use recorder::Recorder;
pub use rows::{Request, read_table};
pub use scratch::ScratchDisk;
pub use skip::{is_root, skip};
pub use skips::Skips;
pub use subject::Subject;
pub use tape::Tape;
pub use wait::wait_until;

pub const KIB: u64 = 1 << 10;
pub const MIB: u64 = 1 << 20;
pub const GIB: u64 = 1 << 30;

/// A millisecond, in the nanoseconds of a recording.
pub const MS: u64 = 1_000_000;

pub const fn millis(count: u64) -> std::time::Duration {
    std::time::Duration::from_millis(count)
}
