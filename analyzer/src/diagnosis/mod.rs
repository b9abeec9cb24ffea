//! Explains a recording: its stalls, what the host showed meanwhile, and the report's findings.

pub mod host;
pub mod report;
pub mod stalls;
