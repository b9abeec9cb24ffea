//! The gate's data model: what is kept of a recording, and what a verdict is made of.

mod aliases;
mod growth;
mod job;
mod metric;
mod observed;
mod row;
mod run;
mod sources;

pub use aliases::{Match, OWN_CGROUP, bare, cgroup_name, own_cgroup, renamed};
pub use growth::{Facet, Growth};
pub use job::{Figure, FigureKey, Job, JobKind, Runner};
pub use metric::Metric;
pub use observed::{ObservedFields, QueueTime};
pub use row::{Cause, Outcome, Row, SeriesKey};
pub use run::{
    Contention, InconclusiveReason, Kind, Measured, Mentions, Reading, Run, Series, SeriesPart,
    Stalled, Untimed, merged_notes,
};
pub use sources::{ALL_LOCKS, BLOCK, COMMAND, FUNCS, FUTEX, WAITS, descriptor, gated, noun};
