//! DuckDB and Spark, readers of Parquet that share no code with iotape.

use std::ffi::OsStr;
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

const START_SPARK: &str = "
import json, sys
from pyspark.sql import SparkSession
spark = SparkSession.builder.master('local[1]').config(map={
    'spark.driver.host': '127.0.0.1', 'spark.driver.bindAddress': '127.0.0.1',
    'spark.ui.enabled': 'false', 'spark.sql.shuffle.partitions': '2'}).getOrCreate()
";

/// The Python in which scripts/setup has installed a tool.
#[track_caller]
pub fn python(tool: &str) -> Command {
    let python = target_dir().join(format!("tools/{tool}/bin/python"));
    assert!(python.exists(), "{tool} is not installed: run scripts/setup");
    let mut command = Command::new(python);
    command.arg("-I");
    command
}

/// Runs Python with a local session in `spark`, and returns what it printed.
#[track_caller]
pub fn spark(script: &str, arguments: &[impl AsRef<OsStr>]) -> String {
    let (mut python, scratch) = (python("spark"), tempfile::tempdir().unwrap());
    let path = python.get_program().to_owned();
    python.current_dir(&scratch).env("SPARK_LOCAL_IP", "127.0.0.1").env("PYSPARK_PYTHON", path);
    run(python.args(["-c", &format!("{START_SPARK}{script}")]).args(arguments))
}

/// Runs SQL, and returns the last statement's rows as objects keyed by column name.
#[track_caller]
pub fn duckdb(sql: &str) -> Vec<Value> {
    let rows = run(python("duckdb").args(["-c", PRINT_ROWS, sql]));
    serde_json::from_str(&rows).expect("parse DuckDB's rows")
}
