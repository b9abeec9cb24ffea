//! From a recording's files to the rows that a view asked for.

mod command;
mod completeness;
mod coverage;
mod filter;
mod follow;
mod holdings;
mod imported;
mod io;
mod moment;
mod name;
mod ordered;
mod pids;
mod scan;
mod selection;
mod tape;

pub use completeness::{Completeness, Lost, NOT_ENDED, lost_rows};
pub use coverage::{Coverage, Observed};
pub use filter::Filters;
pub use follow::follow;
pub use io::{Io, Part, Progress};
pub use moment::since_epoch;
pub use name::Name;
pub use ordered::{Ordered, Timed};
pub use scan::{Damaged, Fold, verify};
pub use selection::Selection;
pub use tape::Tape;
