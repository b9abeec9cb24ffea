//! Turns a query and its recordings into a plan for polars.

use std::collections::BTreeSet;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use anyhow::Result;
use iotape_format::Kind;
use iotape_format::read::Segment;
use iotape_format::tables::{BLOCK, LOSS, declared_columns};
use polars::io::HiveOptions;
use polars::prelude::{
    DataFrame, DataType, IntoLazy, LazyFrame, PlRefPath, PolarsResult, ScanArgsParquet, Schema,
    UnionArgs, col, concat, lit,
};
use polars::sql::{SQLContext, extract_table_identifiers};

use super::advice::{Advice, failure};
use super::columns::{HOST, TOTAL, has_total};
use super::dialect::{self, Typed};
use super::result::QueryResult;
use super::{order, rewrite};
use crate::caveat::Caveats;
use crate::tape::{Answer, Fleet, verify};

pub fn analyse(fleet: Fleet, query: &str) -> Result<Answer<QueryResult>> {
    let known = BTreeSet::from_iter(fleet.tapes.iter().flat_map(|tape| tape.tables().keys()));
    let known = Vec::from_iter(known.into_iter().cloned());
    let typed = Typed::parse(query).map_err(|error| failure(error, &known))?;
    let advice = Advice::new(fleet, &typed, &known);
    let explain = |error| advice.explain(&error);
    let mut tables = extract_table_identifiers(&dialect::to_text(&typed.statements), false, true)
        .map_err(explain)?;
    tables.retain(|table| known.contains(table));
    if tables.iter().any(|table| has_total(table)) {
        fleet.require_no_overlap()?;
    }
    // A query such as `show tables` names none, and is about them all.
    let offered = if tables.is_empty() { known.clone() } else { tables.clone() };
    fleet.each(|tape| {
        // polars opens the files itself.
        let mut segments = offered.iter().flat_map(|table| tape.segments(table));
        segments.try_for_each(|segment| segment.keep_unpacked().map(drop))?;
        // polars would give up on the whole query at the first corrupt page.
        Ok(verify(tables.iter().flat_map(|table| tape.segments(table)))?)
    })?;
    // With one recording, `select *` has only the stored columns, and no `host`.
    let names_host = typed.words.contains(HOST);
    let plan_for = |statements| {
        let query = rewrite::for_polars(statements).map_err(|why| advice.refer_to_duckdb(why))?;
        let planned = catch_unwind(AssertUnwindSafe(|| {
            let mut plan = plan(fleet, &offered, &query, fleet.is_several() || names_host)?;
            Ok((plan.collect_schema()?, plan))
        }));
        planned.map_err(|panic| advice.explain_panic(&*panic))?.map_err(explain)
    };
    // Columns keep polars' names, such as `bytes` for `sum(bytes)`, wherever those do not clash.
    let (schema, plan) = plan_for(typed.statements.clone()).or_else(|_| {
        let mut named = typed.statements.clone();
        dialect::name_expressions(&mut named);
        plan_for(named)
    })?;
    // polars panics if it keeps only the top rows by a 128-bit key, which a sum is.
    let plan = plan.with_slice_pushdown(!typed.words.contains("sum"));
    let columns = schema.iter_names().map(|name| typed.heading(name)).collect();

    let reads = |source: &str| tables.iter().any(|table| table == source || table == LOSS.name);
    let mut notes = Caveats::default();
    for tape in fleet.tapes {
        let note = tape.only_slower_note().or_else(|| tape.import_note());
        let absent = tables.iter().filter(|table| !tape.tables().contains_key(*table));
        let absent = absent.map(|table| format!("It has no {table} table."));
        notes.extend(
            fleet.about(tape, note.filter(|_| reads(BLOCK.name)).into_iter().chain(absent)),
        );
    }
    notes.extend(fleet.overlap().map(|overlap| format!("{overlap}, so rows may be there twice.")));
    if fleet.hosts().len() > 1 && !names_host {
        notes.push("Disks, PIDs and stacks are each host's own: group and join on host too.");
    }
    if order::has_unframed_running_total(&typed.statements) {
        notes.push("Rows that tie in a window's order are added one by one, as with ROWS UNBOUNDED PRECEDING.");
    }
    Ok(Answer {
        recording: fleet.completeness(reads)?,
        view: QueryResult::new(plan, columns, advice),
        notes,
    })
}

fn plan(fleet: Fleet, tables: &[String], query: &str, with_host: bool) -> PolarsResult<LazyFrame> {
    let mut context = SQLContext::new();
    for table in tables {
        let mut frame = scan(fleet, table, with_host)?;
        if has_total(table) {
            let total = col("queue_ns") + col("device_ns") + col("flush_ns");
            frame = frame.with_column(total.alias(TOTAL));
        }
        context.register(table, frame);
    }
    context.execute(query)
}

/// The table has every column that this release declares or that any segment holds.
fn scan(fleet: Fleet, table: &str, with_host: bool) -> PolarsResult<LazyFrame> {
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
    let mut recordings = Vec::new();
    for tape in fleet.tapes {
        let mut paths = Vec::new();
        let files = tape.segments(table).iter().map(Segment::keep_unpacked);
        for file in files.collect::<io::Result<Vec<_>>>()?.concat() {
            // An absolute path cannot pass for a URL.
            let path = PlRefPath::try_from_pathbuf(std::path::absolute(file)?)?;
            let stored =
                LazyFrame::scan_parquet(path.clone(), literal_paths.clone())?.collect_schema()?;
            schema.merge_from_ref(&stored);
            paths.push(path);
        }
        recordings.push((tape.host(), paths));
    }
    let arguments = ScanArgsParquet {
        schema: Some(Arc::new(schema.clone())),
        allow_missing_columns: true,
        ..literal_paths
    };
    let mut frames = Vec::new();
    for (host, paths) in recordings {
        let frame = match paths.is_empty() {
            true => DataFrame::empty_with_schema(&schema).lazy(),
            false => LazyFrame::scan_parquet_files(paths.into(), arguments.clone())?,
        };
        frames.push(if with_host {
            frame.with_column(lit(host.as_str()).alias(HOST))
        } else {
            frame
        });
    }
    if frames.len() == 1 { Ok(frames.remove(0)) } else { concat(frames, UnionArgs::default()) }
}
