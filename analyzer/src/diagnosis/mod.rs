//! Explains a recording: its stalls, its locks, what the host showed meanwhile, and the report's findings.

pub mod host;
pub mod idle;
pub mod locks;
pub mod losses;
pub mod report;
pub mod stalls;
pub mod threads;
