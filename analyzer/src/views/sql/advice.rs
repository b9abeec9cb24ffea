//! Words the failure of a query, with what to try next.

use std::any::Any;
use std::collections::BTreeSet;

use anyhow::{Error, anyhow};
use iotape_format::tables::declared_columns;
use polars::prelude::PolarsError;

use super::columns::{HOST, TOTAL, has_total};
use super::dialect::{Typed, to_text};
use crate::parse::suggestion;
use crate::tape::Fleet;
use crate::units;

pub struct Advice {
    tables: Vec<String>,
    /// Those of the tables that the query names.
    columns: Vec<&'static str>,
    aliases: Vec<String>,
    quoted: BTreeSet<String>,
    duckdb: String,
}

pub fn failure(cause: impl std::fmt::Display, tables: &[String]) -> Error {
    anyhow!("the query failed: {cause} (tables: {})", units::list(tables, 20))
}

impl Advice {
    pub fn new(fleet: Fleet, typed: &Typed, tables: &[String]) -> Self {
        let named = Vec::from_iter(tables.iter().filter(|table| typed.words.contains(*table)));
        let stored = named.iter().flat_map(|table| declared_columns(table)).map(|it| it.name);
        let total = named.iter().any(|table| has_total(table)).then_some(TOTAL);
        let columns = stored.chain(total).chain([HOST]).collect();
        let aliases = typed.aliases.iter().map(|alias| alias.to_lowercase()).collect();
        Self {
            tables: tables.into(),
            columns,
            aliases,
            quoted: typed.quoted.clone(),
            duckdb: duckdb(fleet, typed, &named),
        }
    }

    pub fn explain(&self, error: &PolarsError) -> Error {
        // What follows a blank line is a dump of the query plan.
        let message = error.to_string();
        let cause = message.split("\n\n").next().unwrap_or_default().replace('\n', " ");
        let name = cause.split(['"', '\'']).nth(1).unwrap_or_default();
        let lacks_column = ["unable to find column", "no column named", "not found: "];
        if cause.contains("relation '") {
            let nearest = suggestion(name, self.tables.iter().map(String::as_str));
            failure(format!("there is no table {name}{nearest}"), &self.tables)
        } else if lacks_column.iter().any(|words| cause.contains(words)) && !self.may_have(name) {
            let nearest = match suggestion(name, self.columns.iter().copied()) {
                _ if self.quoted.contains(name) => {
                    format!("; text takes single quotes, as in '{name}'")
                }
                none if none.is_empty() => format!("; there are {}", self.columns.join(", ")),
                nearest => nearest,
            };
            failure(format!("there is no column {name}{nearest}"), &self.tables)
        } else if let Some(dump) = cause.strip_prefix("expression ") {
            // polars prints the whole syntax tree of what it lacks.
            let kind = dump.split([' ', '(']).next().unwrap_or_default();
            self.refer_to_duckdb(&format!("{} is not supported here", kind.to_uppercase()))
        } else {
            self.refer_to_duckdb(&cause)
        }
    }

    /// polars cannot use every column and alias everywhere, and adds `:t` to a joined table's columns.
    fn may_have(&self, name: &str) -> bool {
        name.is_empty()
            || name.contains(':')
            || self.columns.contains(&name)
            || self.aliases.iter().any(|alias| alias == name)
    }

    /// polars panics at some of what it lacks.
    pub fn explain_panic(&self, panic: &(dyn Any + Send)) -> Error {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or_default();
        self.refer_to_duckdb(&format!(
            "polars gave up: {}",
            text.lines().next().unwrap_or_default()
        ))
    }

    pub fn refer_to_duckdb(&self, cause: &str) -> Error {
        anyhow!("{}. If polars lacks the feature, {}", failure(cause, &self.tables), self.duckdb)
    }
}

fn duckdb(fleet: Fleet, typed: &Typed, tables: &[&String]) -> String {
    let Some(folders) = fleet.tapes.iter().map(|tape| tape.folder()).collect::<Option<Vec<_>>>()
    else {
        return "unpack the recording and give the folder, for a command that runs it in DuckDB"
            .into();
    };
    let literal = |text: &str| format!("'{}'", text.replace('\'', "''"));
    let view = |table: &&String| {
        let holders = fleet.tapes.iter().zip(&folders);
        let selects =
            holders.filter(|(tape, _)| !tape.segments(table).is_empty()).map(|(tape, folder)| {
                let mut columns = "*".to_owned();
                if has_total(table) {
                    columns += &format!(", queue_ns + device_ns + flush_ns as {TOTAL}");
                }
                if fleet.is_several() || typed.words.contains(HOST) {
                    columns += &format!(", {} as {HOST}", literal(tape.host().as_str()));
                }
                let files = literal(&folder.join(table).join("*.parquet").to_string_lossy());
                format!("select {columns} from {files}")
            });
        format!("create view {table} as {}; ", Vec::from_iter(selects).join(" union all by name "))
    };
    let script = String::from_iter(tables.iter().map(view)) + &to_text(&typed.statements);
    // Between double quotes, a shell gives these characters a meaning.
    let escape = |script: String, it: &str| script.replace(it, &format!("\\{it}"));
    format!("run: duckdb -c \"{}\"", ["\\", "\"", "$", "`"].into_iter().fold(script, escape))
}
