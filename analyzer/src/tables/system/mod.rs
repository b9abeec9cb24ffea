//! The `system` and `processes` tables: counters from /proc, and the rates that come of them.

mod decode;
pub mod devices;
pub mod host;
mod reading;
mod readings;
mod section;
mod sections;
mod sums;
pub mod workloads;

pub use reading::{Object, Step, Task};
pub use readings::Readings;
pub use section::{DISK, Each, Section, Unit};
pub use sections::SECTIONS;
pub use sums::{Scale, Sums};
