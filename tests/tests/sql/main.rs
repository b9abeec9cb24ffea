//! Queries as users of PostgreSQL and DuckDB type them, one a line, checked against DuckDB.

use std::process::Command;

use iotape_tests::*;
use serde_json::Value;

fn tape() -> String {
    format!("{}/fixtures/incident-journal.tape", checkout().display())
}

fn refusal(query: &str) -> String {
    let finished = iotape(&["sql", &tape(), query]);
    assert_eq!(
        (finished.status.code(), finished.stderr.lines().count()),
        (Some(2), 1),
        "{finished:?}"
    );
    finished.stderr
}

/// The two add fractions in different orders.
fn is_same(ours: &Value, theirs: &Value) -> bool {
    match (ours.is_f64() || theirs.is_f64(), ours.as_f64(), theirs.as_f64()) {
        (true, Some(a), Some(b)) => (a - b).abs() <= b.abs() * 1e-12,
        _ => ours == theirs,
    }
}

#[test]
fn each_query_has_duckdbs_answer() {
    let tape = tape();
    let views = format!(
        "create view block as
             select *, queue_ns + device_ns + flush_ns as total_ns from '{tape}/block/*.parquet';
         create view tasks as from '{tape}/tasks/*.parquet';
         create view waits as from '{tape}/waits/*.parquet';"
    );
    for query in include_str!("answered.sql").lines() {
        let answer = iotape_json(&["sql", &tape, query]);
        let (ours, theirs) =
            (answer["rows"].as_array().unwrap(), duckdb(&format!("{views} {query}")));
        assert_eq!(ours.len(), theirs.len(), "{query}");
        for (ours, theirs) in ours.iter().zip(&theirs) {
            let [ours, theirs] =
                [ours, theirs].map(|row| Vec::from_iter(row.as_object().unwrap().values()));
            let agree =
                ours.len() == theirs.len() && ours.iter().zip(&theirs).all(|(a, b)| is_same(a, b));
            assert!(agree, "{query}: {ours:?}, not {theirs:?}");
        }
    }
}

#[test]
fn what_polars_lacks_is_one_line_with_a_command_that_duckdb_runs() {
    for query in include_str!("refused.sql").lines() {
        let message = refusal(query);
        let (_, quoted) = message.split_once("run: duckdb -c ").expect(&message);
        let script = run(Command::new("sh").args(["-c", &format!("printf %s {quoted}")]));
        assert!(!duckdb(&script).is_empty() && !message.contains("Span("), "{message}");
    }
}

#[test]
fn a_wrong_name_gets_the_nearest() {
    for (query, words) in [
        ("select byts from block", "no column byts; did you mean bytes?"),
        ("select b.total from block b", "no column total; did you mean total_ns?"),
        ("select max(latency) from block", "no column latency; there are time_ns, "),
        ("select * from block where op = \"write\"", "text takes single quotes, as in 'write'"),
        ("select max(bytes) from blocks", "no table blocks; did you mean block?"),
    ] {
        assert!(refusal(query).contains(words), "{query}");
    }
}

#[test]
fn a_column_is_named_as_it_was_typed_and_by_its_text_if_names_would_clash() {
    let query = "SELECT MIN(Bytes), max(bytes), count(*) AS IOs FROM block";
    let columns = &iotape_json(&["sql", &tape(), query])["columns"];
    assert_eq!(*columns, serde_json::json!(["min(bytes)", "max(bytes)", "IOs"]));
}

#[test]
fn a_running_total_says_how_it_treats_ties() {
    let query = "select count(*) over (order by op) from block limit 1";
    assert!(iotape_json(&["sql", &tape(), query])["notes"].to_string().contains("Rows that tie"));
}
