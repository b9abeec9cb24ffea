//! The columns that a query can use besides the stored ones.

use iotape_format::tables::{BLOCK, INFLIGHT};

pub const HOST: &str = "host";
pub const TOTAL: &str = "total_ns";

pub fn has_total(table: &str) -> bool {
    [BLOCK.name, INFLIGHT.name].contains(&table)
}
