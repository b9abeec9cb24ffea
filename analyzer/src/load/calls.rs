//! Rows of the `funcs` table.

use iotape_format::read::Batch;
use iotape_format::tables::{CallEnding, FUNCS};

use super::{Name, ThreadRow, ThreadTable, unsigned};

#[derive(Clone, Copy, Default)]
pub struct Call {
    pub function: Name,
    pub binary: Name,
    pub depth: Option<u64>,
    pub ending: Option<CallEnding>,
}

impl ThreadTable for Call {
    const TABLE: &str = FUNCS.name;
    const DURATION: Option<&str> = Some("duration_ns");
    const COLUMNS: &[&str] = &["function", "binary", "depth", "ending"];

    fn decode(batch: &Batch, rows: &mut [ThreadRow<Self>]) {
        batch.integers("depth", rows, |row, depth| row.detail.depth = unsigned(depth));
        batch.texts("function", rows, Name::new, |row, function| {
            row.detail.function = function.unwrap_or_default();
        });
        batch.texts("binary", rows, Name::new, |row, binary| {
            row.detail.binary = binary.unwrap_or_default();
        });
        batch.texts("ending", rows, CallEnding::parse, |row, ending| {
            row.detail.ending = ending.flatten();
        });
    }
}
