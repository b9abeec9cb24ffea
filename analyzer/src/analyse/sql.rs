//! `iotape sql`: any query over all tables. This is the only module that uses polars.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use iotape_format::Kind;
use iotape_format::read::{Segment, declared_columns};
use iotape_format::tables::{BLOCK, INFLIGHT, LOSS};
use polars::io::HiveOptions;
use polars::prelude::{
    AnyValue, DataFrame, DataType, IntoLazy, LazyFrame, PlRefPath, PolarsError, PolarsResult,
    ScanArgsParquet, Schema, col,
};
use polars::sql::{SQLContext, extract_table_identifiers};
use serde::Serialize;
use serde_json::{Map, Value};

use super::Answer;
use crate::load::{self, Completeness, Tape};
use crate::units;

#[derive(Serialize)]
pub struct QueryResult {
    pub columns: Vec<String>,
    pub rows: Vec<Map<String, Value>>,
}

pub fn analyse(tape: &Tape, query: &str) -> Result<Answer<QueryResult>> {
    let explain = |error: PolarsError| {
        // What follows a blank line is a dump of the query plan.
        let message = error.to_string();
        let cause = message.split("\n\n").next().unwrap_or_default().replace('\n', " ");
        anyhow!("the query failed: {cause} (tables: {})", units::list(tape.tables().keys(), 20))
    };
    let mut tables = extract_table_identifiers(query, false, true).map_err(explain)?;
    tables.retain(|table| tape.tables().contains_key(table));
    // polars would give up on the whole query at the first corrupt page.
    load::verify(tables.iter().flat_map(|table| tape.segments(table)))?;
    // A query such as `show tables` names none, and is about them all.
    let offered =
        if tables.is_empty() { tape.tables().keys().cloned().collect() } else { tables.clone() };
    let frame = execute(tape, &offered, query).map_err(explain)?;

    let reads = |source: &str| tables.iter().any(|table| table == source || table == LOSS.name);
    let note = tape.only_slower_note().or_else(|| tape.import_note());
    let notes = Vec::from_iter(note.filter(|_| reads(BLOCK.name)));
    Ok(Answer { recording: Completeness::of(tape, reads)?, view: result(&frame)?, notes })
}

fn execute(tape: &Tape, tables: &[String], query: &str) -> PolarsResult<DataFrame> {
    let mut context = SQLContext::new();
    for table in tables {
        let mut frame = scan(table, tape.segments(table))?;
        if [BLOCK.name, INFLIGHT.name].contains(&table.as_str()) {
            let total = col("queue_ns") + col("device_ns") + col("flush_ns");
            frame = frame.with_column(total.alias("total_ns"));
        }
        context.register(table, frame);
    }
    context.execute(query)?.collect()
}

/// The table has every column that this release declares or that any segment holds.
fn scan(table: &str, segments: &[Segment]) -> PolarsResult<LazyFrame> {
    let mut schema = Schema::from_iter(declared_columns(table).iter().map(|column| {
        let data_type = match column.kind {
            Kind::Integer => DataType::Int64,
            Kind::Boolean => DataType::Boolean,
            Kind::Text => DataType::String,
        };
        (column.name.into(), data_type)
    }));
    let literal_paths = ScanArgsParquet {
        glob: false,
        hive_options: HiveOptions::new_disabled(),
        ..ScanArgsParquet::default()
    };
    let mut paths = Vec::new();
    for segment in segments {
        // An absolute path cannot pass for a URL.
        let path = PlRefPath::try_from_pathbuf(std::path::absolute(&segment.path)?)?;
        let stored =
            LazyFrame::scan_parquet(path.clone(), literal_paths.clone())?.collect_schema()?;
        schema.merge_from_ref(&stored);
        paths.push(path);
    }
    if paths.is_empty() {
        return Ok(DataFrame::empty_with_schema(&schema).lazy());
    }
    let arguments = ScanArgsParquet {
        schema: Some(Arc::new(schema)),
        allow_missing_columns: true,
        ..literal_paths
    };
    LazyFrame::scan_parquet_files(paths.into(), arguments)
}

fn result(frame: &DataFrame) -> Result<QueryResult> {
    let mut rows = vec![Map::new(); frame.height()];
    for column in frame.columns() {
        for (index, row) in rows.iter_mut().enumerate() {
            row.insert(column.name().to_string(), json(column.get(index)?));
        }
    }
    let columns = frame.columns().iter().map(|column| column.name().to_string()).collect();
    Ok(QueryResult { columns, rows })
}

fn json(value: AnyValue) -> Value {
    let as_text = || value.str_value().into();
    match &value {
        AnyValue::Null => Value::Null,
        AnyValue::Boolean(value) => (*value).into(),
        AnyValue::List(values) => values.rechunk().iter().map(json).collect(),
        _ if value.is_float() => value.extract::<f64>().into(),
        _ if value.is_integer() => {
            let number = value.extract().and_then(serde_json::Number::from_i128);
            number.map_or_else(as_text, Value::Number)
        }
        _ => as_text(),
    }
}
