//! The `iotape` program, run as a user would. Only `demo` uses a real recording; the other modules
//! write synthetic ones, to get rows and faults that are known exactly.

mod bad_recordings;
mod clusters;
mod completeness;
mod demo;
mod filters;
mod hostile;
mod percentiles;
mod program;
mod report;
mod sql;
mod stacked;
mod synthetic;
