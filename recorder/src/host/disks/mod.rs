//! This host's disks, as sysfs and /proc show them.

mod choose;
mod mounts;
mod stats;
pub mod sysfs;

pub use choose::{Choice, holding};
pub use mounts::Mounts;
pub use stats::Snapshot;
