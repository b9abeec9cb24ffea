//! DuckDB, a reader of Parquet that shares no code with iotape.

use std::process::Command;

use serde_json::Value;

use crate::programs::target_dir;
use crate::run;

const PRINT_ROWS: &str = "
import decimal, duckdb, json, sys
result = duckdb.connect(config={'autoinstall_known_extensions': False}).execute(sys.argv[1])
names = [column[0] for column in result.description]
rows = [dict(zip(names, row)) for row in result.fetchall()]
print(json.dumps(rows, default=lambda v: float(v) if isinstance(v, decimal.Decimal) else str(v)))
";

/// Runs SQL, and returns the last statement's rows as objects keyed by column name.
#[track_caller]
pub fn duckdb(sql: &str) -> Vec<Value> {
    let python = target_dir().join("tools/duckdb/bin/python");
    assert!(python.exists(), "DuckDB is not installed: run scripts/setup test");
    let rows = run(Command::new(python).args(["-I", "-c", PRINT_ROWS, sql]));
    serde_json::from_str(&rows).expect("parse DuckDB's rows")
}
