//! A query's rows, a batch at a time, since there can be more than memory holds.

use std::io::Write;
use std::num::NonZeroUsize;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::sync_channel;
use std::thread;

use anyhow::Result;
use polars::prelude::{AnyValue, DataFrame, Engine, LazyFrame, PlanCallback};
use serde_json::{Value, json};

use super::advice::Advice;
use crate::output::text::Layout;
use crate::output::{Columns, Kind, Section, TextTable, View, markdown};

const BATCH_ROWS: NonZeroUsize = NonZeroUsize::new(10_000).expect("it is not 0");

pub struct QueryResult {
    columns: Vec<String>,
    plan: LazyFrame,
    advice: Advice,
}

impl QueryResult {
    pub(super) fn new(plan: LazyFrame, columns: Vec<String>, advice: Advice) -> Self {
        Self { columns, plan, advice }
    }

    /// Runs the query, and passes `print` its batches of rows, which are made as they are taken.
    ///
    /// `print` is called only once the first batch is there, so a query that fails prints nothing
    /// unless it fails later than that.
    fn stream(
        &self,
        print: impl FnOnce(&mut dyn Iterator<Item = Result<Vec<Vec<Value>>>>) -> Result<()>,
    ) -> Result<()> {
        let (sender, frames) = sync_channel(1);
        let failures = sender.clone();
        let sink = PlanCallback::new(move |frame| Ok(sender.send(Ok(Ok(Some(frame)))).is_err()));
        let plan = self.plan.clone().sink_batches(sink, true, Some(BATCH_ROWS))?;
        // The thread is not joined, so that a closed pipe ends the program without waiting for the
        // query.
        thread::spawn(move || {
            let run = AssertUnwindSafe(|| plan.collect_with_engine(Engine::Streaming));
            failures.send(catch_unwind(run).map(|outcome| outcome.map(|_| None)))
        });

        let next = || match frames.recv()? {
            Ok(Ok(frame)) => Ok(frame.as_ref().map(rows)),
            Ok(Err(error)) => Err(self.advice.explain(&error)),
            Err(panic) => Err(self.advice.explain_panic(&*panic)),
        };
        let first = next()?;
        let rest = std::iter::from_fn(|| next().transpose()).take(if first.is_some() {
            usize::MAX
        } else {
            0
        });
        print(&mut first.map(Ok).into_iter().chain(rest))
    }
}

impl View for QueryResult {
    type Row = Vec<Value>;
    const IS_LONG: bool = true;

    fn columns(&self) -> Columns<'_, Vec<Value>> {
        let columns = self.columns.iter().enumerate();
        columns.fold(Columns::<Vec<Value>>::new(), |all, (index, name)| {
            all.with(name, move |row| row[index].clone())
        })
    }

    fn each_row(&self, mut visit: impl FnMut(&Vec<Value>) -> Result<()>) -> Result<()> {
        self.stream(|mut batches| {
            (&mut batches).try_for_each(|batch| batch?.iter().try_for_each(&mut visit))
        })
    }

    fn facts(&self) -> Value {
        json!({ "columns": self.columns })
    }

    fn page(&self) -> impl IntoIterator<Item = Section> {
        []
    }

    /// Columns are as wide as the first batch needs.
    fn write_text(&self, _: bool, out: &mut dyn Write) -> Result<bool> {
        let cell = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
        self.stream(|batches| {
            let first = batches.next().transpose()?.unwrap_or_default();
            let table = self.columns.iter().enumerate().fold(
                TextTable::unbounded(),
                |table, (index, name)| {
                    let values = first.iter().map(|row| &row[index]);
                    table.column(name, values.clone().any(Value::is_number), values.map(cell))
                },
            );
            let layout = Layout::new(&table, 0);
            layout.write(&self.columns, out)?;
            for batch in [Ok(first)].into_iter().chain(batches) {
                batch?.iter().try_for_each(|row| layout.write(row.iter().map(cell), out))?;
            }
            Ok(())
        })?;
        Ok(true)
    }

    fn write_markdown(&self, out: &mut dyn Write) -> Result<()> {
        let empty = |table: TextTable, name: &String| table.column(name, false, [].into_iter());
        write!(out, "{}", markdown::head(&self.columns.iter().fold(TextTable::default(), empty)))?;
        self.each_row(|row| {
            Ok(write!(out, "{}", markdown::row(row.iter().map(|value| Kind::Text.spell(value))))?)
        })?;
        Ok(writeln!(out)?)
    }
}

fn rows(frame: &DataFrame) -> Vec<Vec<Value>> {
    let mut rows = Vec::from_iter((0..frame.height()).map(|_| Vec::with_capacity(frame.width())));
    for column in frame.columns() {
        let values = column.as_materialized_series().rechunk();
        rows.iter_mut().zip(values.iter()).for_each(|(row, value)| row.push(to_value(value)));
    }
    rows
}

fn to_value(value: AnyValue) -> Value {
    let as_text = || value.str_value().into();
    match &value {
        AnyValue::Null => Value::Null,
        AnyValue::Boolean(value) => (*value).into(),
        AnyValue::Int64(value) => (*value).into(),
        AnyValue::List(values) => values.rechunk().iter().map(to_value).collect(),
        _ if value.is_float() => value.extract::<f64>().into(),
        _ if value.is_integer() => {
            let number = value.extract().and_then(serde_json::Number::from_i128);
            number.map_or_else(as_text, Value::Number)
        }
        _ => as_text(),
    }
}
