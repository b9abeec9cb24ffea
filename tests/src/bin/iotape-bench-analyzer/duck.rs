//! DuckDB, as a rival in speed and a witness of exactness.

use std::panic;
use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result, anyhow};
use iotape_tests::duckdb;
use serde_json::Value;

const PERCENTILES: [(&str, u64); 5] =
    [("p50_ns", 500), ("p90_ns", 900), ("p95_ns", 950), ("p99_ns", 990), ("p999_ns", 999)];

fn query(sql: &str) -> Result<Vec<Value>> {
    // Left alone, DuckDB may take most of the machine's memory.
    let sql = format!(
        "set threads = {}; set memory_limit = '4GB'; set enable_progress_bar = false; {sql}",
        crate::CORES
    );
    panic::catch_unwind(|| duckdb(&sql)).map_err(|_| anyhow!("DuckDB failed, as shown above"))
}

fn totals(tape: &Path) -> String {
    let files = tape.join("block/*.parquet").display().to_string().replace('\'', "''");
    format!("(select comm, op, queue_ns + device_ns + flush_ns as ns from read_parquet('{files}'))")
}

/// The time for what `latency --by comm,op` computes, less that of starting Python and DuckDB.
pub fn seconds(tape: &Path) -> Result<f64> {
    let time = |sql: &str| {
        let start = Instant::now();
        query(sql).map(|_| start.elapsed().as_secs_f64())
    };
    let all = time(&format!(
        "select comm, op, count(ns), min(ns), avg(ns), max(ns),
         quantile_disc(ns, [0.5, 0.9, 0.95, 0.99, 0.999]) from {} group by comm, op",
        totals(tape)
    ))?;
    Ok(all - time("select 1")?)
}

/// Counts the values below and up to each percentile of `latency --by comm,op`, which shows its
/// rank with no quantile function's rounding in the way.
pub fn confirms(tape: &Path, latency: &Value, requests: u64) -> Result<bool> {
    let rows = latency["rows"].as_array().context("latency has no rows")?;
    let claims = rows.iter().map(|row| {
        let values = PERCENTILES.map(|(name, _)| row[name].to_string()).join(", ");
        format!("({}, {}, {values})", row["comm"], row["op"]).replace('"', "'")
    });
    let holds = PERCENTILES.map(|(name, per_mille)| {
        let rank = format!("(count(*) * {per_mille} + 999) // 1000");
        format!("count_if(ns < {name}) < {rank} and count_if(ns <= {name}) >= {rank}")
    });
    let groups = query(&format!(
        "select count(*) as n, {} as holds from {} join (values {}) claims(comm, op, {})
         using (comm, op) group by comm, op",
        holds.join(" and "),
        totals(tape),
        Vec::from_iter(claims).join(", "),
        PERCENTILES.map(|(name, _)| name).join(", ")
    ))?;
    let counted: u64 = groups.iter().filter_map(|group| group["n"].as_u64()).sum();
    Ok(counted == requests && groups.iter().all(|group| group["holds"] == true))
}
