//! From a recording's files to the rows that a view asked for.

mod completeness;
mod filter;
mod holdings;
mod io;
mod moment;
mod name;
mod pids;
mod scan;
mod selection;
mod tape;

pub use completeness::{Completeness, Lost, lost_rows};
pub use filter::Filters;
pub use io::{Io, Part, Progress};
pub use name::Name;
pub use scan::{Fold, verify};
pub use selection::Selection;
pub use tape::Tape;
