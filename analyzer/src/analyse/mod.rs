//! The analyses, which turn rows into typed results. Nothing here prints.

pub mod charts;
pub mod counters;
pub mod events;
pub mod flame;
pub mod funcs;
pub mod futex;
pub mod gate;
pub mod info;
pub mod intervals;
pub mod latency;
pub mod profile;
pub mod report;
pub mod sched;
pub mod sizes;
#[cfg(feature = "sql")]
pub mod sql;
pub mod stages;
pub mod stalls;
pub mod system;
pub mod top;

mod caveats;
mod fleet_scan;
mod group_stats;
mod grouping;
mod key;
mod label;
mod percentile;
mod scope;
mod tally;

use serde::Serialize;

use crate::load::Completeness;
pub use key::{Key, KeyValue};
pub use label::Label;
pub use percentile::Distribution;

/// A view's result, with its caveats.
#[derive(Serialize)]
pub struct Answer<V> {
    pub recording: Completeness,
    #[serde(flatten)]
    pub view: V,
    /// Sentences on what the figures do and do not cover.
    pub notes: Vec<String>,
}
