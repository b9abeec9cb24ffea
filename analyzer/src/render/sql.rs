//! Draws a query's result a batch at a time.

use std::io::{self, Write};

use anyhow::Result;
use serde::{Serialize, Serializer};
use serde_json::Value;
use unicode_width::UnicodeWidthStr;

use super::{Format, Printer, json, printable};
use crate::analyse::Answer;
use crate::analyse::sql::QueryResult;

/// Serializes as an object.
struct Row<'a> {
    columns: &'a [String],
    values: &'a [Value],
}

impl Serialize for Row<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.columns.iter().zip(self.values))
    }
}

impl Printer {
    pub fn query_result(&mut self, answer: &Answer<QueryResult>) -> Result<()> {
        let columns = &answer.view.columns[..];
        answer.view.stream(|batches| match self.format {
            Format::Json => {
                let mut object = json::Unclosed::new(answer, false, &mut self.out)?;
                for batch in batches {
                    batch?
                        .iter()
                        .try_for_each(|values| object.add_row(&Row { columns, values }))?;
                }
                Ok(object.close()?)
            }
            Format::Csv => {
                self.warn(answer)?;
                let mut csv =
                    self.csv(&Row { columns, values: &vec![Value::Null; columns.len()] })?;
                for batch in batches {
                    batch?.iter().try_for_each(|values| csv.values(values))?;
                }
                Ok(csv.close()?)
            }
            Format::Table => {
                let first = batches.next().transpose()?.unwrap_or_default();
                let layout = Layout::new(columns, &first);
                layout.write(columns.iter().map(|name| printable(name)), &mut self.out)?;
                for batch in [Ok(first)].into_iter().chain(batches) {
                    batch?
                        .iter()
                        .try_for_each(|row| layout.write(row.iter().map(cell), &mut self.out))?;
                }
                Ok(self.conclude(answer, true)?)
            }
        })?;
        Ok(self.out.flush()?)
    }
}

/// Columns are as wide as the first batch needs. A wider cell in a later batch shifts its line.
struct Layout(Vec<Column>);

struct Column {
    width: usize,
    is_numeric: bool,
}

impl Layout {
    fn new(names: &[String], rows: &[Vec<Value>]) -> Self {
        let column = |(index, name): (usize, &String)| {
            let values = rows.iter().map(|row| &row[index]);
            let widths = values.clone().map(|value| cell(value).width());
            Column {
                width: widths.fold(printable(name).width(), usize::max),
                is_numeric: values.into_iter().any(Value::is_number),
            }
        };
        Self(names.iter().enumerate().map(column).collect())
    }

    fn write(&self, cells: impl Iterator<Item = String>, out: &mut impl Write) -> io::Result<()> {
        let mut line = String::new();
        for (cell, column) in cells.zip(&self.0) {
            let padding = " ".repeat(column.width.saturating_sub(cell.width()));
            let (left, right) =
                if column.is_numeric { (&padding, &cell) } else { (&cell, &padding) };
            line.extend([left, right, "  "]);
        }
        writeln!(out, "{}", line.trim_end())
    }
}

fn cell(value: &Value) -> String {
    value.as_str().map_or_else(|| printable(&value.to_string()), printable)
}
