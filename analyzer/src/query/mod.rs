//! The query engine, which reads each table through its descriptor. docs/architecture.md explains it.

mod emptiness;
mod filter;
mod fold;
mod grid;
mod groups;
mod intervals;
mod key;
mod moment;
mod occupancy;
mod ordered;
mod outcomes;
mod pids;
mod plan;
mod quantiles;
mod scan;
mod slices;
mod split;
mod table;
mod top_n;

pub use filter::{Filter, Filters, Predicate, is_beneath, is_file_at, kernel_name, subtree};
pub use fold::Fold;
pub use grid::Grid;
pub use groups::{Group, GroupBy, Tally};
pub use intervals::{Interval, Intervals, PER_LINE};
pub use key::{Key, KeyValue, role, size_class};
pub use moment::{Moment, since_epoch};
pub use occupancy::Occupancy;
pub use ordered::{Ordered, Timed};
pub use outcomes::{Outcome, Outcomes};
pub use plan::{Aggregate, run_round};
pub use quantiles::{Accumulator, Distribution, Quantiles, Statistic, mean};
pub use scan::Scan;
pub use slices::{Cell, Cells, Slices, whole};
pub use table::{Gate, Length, Measure, Rename, Table, Unit};
pub use top_n::TopN;
