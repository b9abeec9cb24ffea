//! From rows to typed results. Nothing here prints.

pub mod info;
pub mod latency;
pub mod report;
pub mod sql;

mod grouping;
mod key;
mod percentile;
mod scope;
mod tally;

use serde::Serialize;

use crate::load::Completeness;
pub use key::{Key, KeyValue};
pub use percentile::Distribution;

/// A view's result, with all that qualifies it.
#[derive(Serialize)]
pub struct Answer<V> {
    pub recording: Completeness,
    #[serde(flatten)]
    pub view: V,
    /// Sentences on what the figures do and do not cover.
    pub notes: Vec<String>,
}
