//! Writes a view's `rows` as CSV, with the same keys as in JSON. Nested keys are joined:
//! `queue_p99_ns`.

use std::collections::BTreeMap;
use std::io::{self, Write};

use serde::Serialize;
use serde_json::Value;

use super::View;
use super::escape::inert;

pub struct Csv<O: Write>(csv::Writer<O>);

impl<O: Write> Csv<O> {
    pub fn new(out: O) -> Self {
        Self(csv::Writer::from_writer(out))
    }

    pub fn header(&mut self, blank_row: &impl Serialize) -> io::Result<()> {
        self.line(columns(blank_row)?.iter().map(|name| inert(name)))
    }

    pub fn rows(&mut self, view: &impl View) -> io::Result<()> {
        each_line(view, |line| self.row(line))
    }

    /// Writes a header and `lines`, which may lack some of the columns.
    pub fn table(&mut self, columns: &[String], lines: &[Value]) -> io::Result<()> {
        self.line(columns.iter().map(|name| inert(name)))?;
        lines.iter().try_for_each(|line| {
            let mut cells = BTreeMap::from_iter(fields(line));
            self.line(columns.iter().map(|name| cells.remove(name).unwrap_or_default()))
        })
    }

    pub fn row(&mut self, row: &Value) -> io::Result<()> {
        self.line(fields(row).into_iter().map(|(_, cell)| cell))
    }

    #[cfg(feature = "sql")]
    pub fn values(&mut self, values: &[Value]) -> io::Result<()> {
        self.line(values.iter().map(cell))
    }

    pub fn close(mut self) -> io::Result<()> {
        self.0.flush()
    }

    fn line(&mut self, cells: impl Iterator<Item = String>) -> io::Result<()> {
        // The csv crate's own conversion would hide a closed pipe.
        self.0.write_record(cells).map_err(|error| match error.kind() {
            csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
            _ => error.into(),
        })
    }
}

pub fn columns(blank_row: &impl Serialize) -> io::Result<Vec<String>> {
    let mut blank = serde_json::to_value(blank_row)?;
    if let Some(histogram @ Value::Array(_)) = blank.get_mut("histogram") {
        *histogram = histogram[0].take();
    }
    Ok(fields(&blank).into_iter().map(|(name, _)| name).collect())
}

/// A row with a histogram is repeated for each of its buckets.
pub fn each_line(
    view: &impl View,
    mut visit: impl FnMut(&Value) -> io::Result<()>,
) -> io::Result<()> {
    let blank = serde_json::to_value(view.blank_row())?;
    for row in serde_json::to_value(view)?["rows"].as_array_mut().into_iter().flatten() {
        let Value::Array(no_buckets) = &blank["histogram"] else {
            visit(row)?;
            continue;
        };
        let buckets = row["histogram"].take();
        for bucket in buckets.as_array().filter(|all| !all.is_empty()).unwrap_or(no_buckets) {
            row["histogram"] = bucket.clone();
            visit(row)?;
        }
    }
    Ok(())
}

fn fields(object: &Value) -> Vec<(String, String)> {
    let mut flat = Vec::new();
    for (name, value) in object.as_object().into_iter().flatten() {
        match value {
            Value::Object(_) => flat.extend(
                fields(value).into_iter().map(|(inner, cell)| (format!("{name}_{inner}"), cell)),
            ),
            _ => flat.push((name.clone(), cell(value))),
        }
    }
    flat
}

fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::Number(number) => number.to_string(),
        Value::String(text) => inert(text),
        other => inert(&other.to_string()),
    }
}
