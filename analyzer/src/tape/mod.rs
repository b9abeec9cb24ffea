//! Opens recordings, judges their completeness, and reads their row groups as batches of columns.

mod answer;
mod batch;
mod completeness;
mod coverage;
mod field;
mod fleet;
mod follow;
mod imported;
mod locate;
mod memo;
mod name;
mod open;
mod parallel;

pub use answer::Answer;
pub use batch::{Batch, Column, Origin, Rows};
pub use completeness::{Completeness, Lost, NOT_ENDED, lost_rows};
pub use coverage::{Coverage, Observed, ObservedCursor, filter_or_all};
pub use field::{Field, IsObserved, RowState, WindowEnd, word_reader};
pub(crate) use field::{row, word_fields};
pub use fleet::Fleet;
pub use follow::follow;
pub use locate::recordings;
pub use memo::Memo;
pub use name::Name;
pub use open::{Tape, how_to_record};
pub use parallel::{Damaged, collect, collect_batches, each_group, progress, verify};
