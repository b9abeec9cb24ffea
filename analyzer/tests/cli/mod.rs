//! The `iotape` program, run as a user would. `demo` and `fixtures` use real recordings; the other
//! modules write synthetic ones, to get rows and faults that are known exactly.

mod arguments;
mod bad_recordings;
mod completeness;
mod demo;
mod events;
mod filters;
mod fixtures;
mod fleets;
mod follow;
mod gaps;
mod hostile;
mod manual;
mod ordering;
mod percentiles;
mod program;
#[cfg(feature = "sql")]
mod recipes;
mod report;
mod series;
mod shared_options;
#[cfg(unix)]
mod signals;
mod sizes;
#[cfg(feature = "sql")]
mod sql;
mod stacked;
mod stages;
mod top;
mod windows;
