//! Runs the queries of docs/fleets.md on real recordings, and holds them against iotape.

use std::fs;
use std::process::Command;

use iotape_tests::*;
use serde_json::{Map, Value};

const RECORDINGS: [(&str, &str); 4] = [
    ("db1", "compare-base.tape"),
    ("db1", "stall-hung.tape"),
    ("db2", "demo.tape"),
    ("db3", "captures/hard-paths.tape"),
];

const RUN_ON_SPARK: &str = "
results = [spark.sql(query).collect() for query in sys.argv[1:]]
print(json.dumps([[row.asDict() for row in rows] for rows in results[1:]]))
";

/// `engine` gets the statement that makes the view and then the queries, and gives each query's rows.
fn assert_agrees(heading: &str, engine: impl Fn(&[String]) -> Vec<Vec<Value>>) {
    let folder = tempfile::tempdir().unwrap();
    let fleet = format!("{}/fleet", folder.path().display());
    let tapes = RECORDINGS.map(|(host, fixture)| {
        let tape = format!("{fleet}/{host}/{}", fixture.replace('/', "-"));
        fs::create_dir_all(format!("{fleet}/{host}")).unwrap();
        run(Command::new("cp").arg("-r").arg(checkout().join("fixtures").join(fixture)).arg(&tape));
        let path = format!("{tape}/manifest.json");
        let mut manifest: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
        manifest["host"] = host.into();
        fs::write(path, manifest.to_string()).unwrap();
        tape
    });
    let section =
        include_str!("../../docs/fleets.md").split("### ").find(|it| it.starts_with(heading));
    let blocks =
        section.unwrap().split("```sql").skip(1).map(|it| it.split_once(";\n```").unwrap().0);
    let answers =
        engine(&Vec::from_iter(blocks.map(|it| it.replace("fleet/", &format!("{fleet}/")))));

    assert_eq!(answers.len(), 2);
    for (theirs, by) in answers.iter().zip(["host,op", "op"]) {
        let tapes = tapes.each_ref().map(String::as_str);
        let ours = iotape_json(&[&["latency", "--by", by], &tapes[..]].concat());
        let fields = by.split(',').chain(["count", "p50_ns", "p99_ns", "p999_ns"]);
        let pick =
            |row: &Value| Map::from_iter(fields.clone().map(|it| (it.into(), row[it].clone())));
        assert!(theirs.len() >= 4);
        let ours = Vec::from_iter(ours["rows"].as_array().unwrap().iter().map(pick));
        assert_eq!(Vec::from_iter(theirs.iter().map(pick)), ours, "by {by}");
    }
}

#[test]
fn duckdb_gives_the_same_percentiles() {
    assert_agrees("DuckDB", |sql| {
        sql[1..].iter().map(|query| duckdb(&format!("{}; {query}", sql[0]))).collect()
    });
}

#[test]
#[ignore = "needs Java and PySpark: run make test-spark"]
fn spark_gives_the_same_percentiles() {
    assert_agrees("Spark", |sql| serde_json::from_str(&spark(RUN_ON_SPARK, sql)).unwrap());
}
