//! Seeded incidents, staged on real databases, that `iotape report`'s first finding is held against.

mod job;
mod plan;
mod play;
mod score;
mod workload;

pub use plan::{FIRST_FRESH_SEED, KINDS, Kind, Plan, Store, Volume};
pub use play::{Truth, play};
pub use score::{Answer, Outcome};
