//! Seeded live scenarios that hold `iotape stalls` against faults whose cause and time are known.

mod load;
mod plan;
mod play;
mod score;
mod witness;

pub use plan::{CAUSES, KINDS};
pub use play::{Injected, Truth, play};
pub use score::{Outcome, Score, TOLERANCE_MS};
pub use witness::now_ns;
