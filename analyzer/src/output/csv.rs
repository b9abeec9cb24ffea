//! Writes a view's rows as CSV, with the same keys as in JSON.

use std::io::{self, Write};

use serde_json::Value;

use super::escape::inert;
use super::{Columns, Kind};

pub struct Csv<O: Write>(csv::Writer<O>);

impl<O: Write> Csv<O> {
    pub fn new(out: O) -> Self {
        Self(csv::Writer::from_writer(out))
    }

    pub fn line(&mut self, cells: impl IntoIterator<Item: AsRef<[u8]>>) -> io::Result<()> {
        // The csv crate's own conversion would hide a closed pipe.
        self.0.write_record(cells).map_err(|error| match error.kind() {
            csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
            _ => error.into(),
        })
    }

    pub fn close(mut self) -> io::Result<()> {
        self.0.flush()
    }
}

pub fn headers<R>(columns: &Columns<R>) -> Vec<String> {
    columns.all.iter().flat_map(|column| column.headers()).map(|header| inert(&header)).collect()
}

/// The row's line or, if it has a histogram, a line for each bucket.
pub fn lines<R>(columns: &Columns<R>, row: &R) -> Vec<Vec<String>> {
    let mut lines = vec![Vec::with_capacity(columns.all.len())];
    for column in &columns.all {
        let value = column.value(row);
        let Kind::Buckets(keys) = column.kind else {
            lines.iter_mut().for_each(|line| line.push(cell(&value)));
            continue;
        };
        let empty = [Value::from_iter(keys.map(|key| (key, 0)))];
        let buckets = value.as_array().filter(|all| !all.is_empty()).map_or(&empty[..], |all| all);
        let line = |bucket: &Value| [&lines[0][..], &keys.map(|key| cell(&bucket[key]))].concat();
        lines = buckets.iter().map(line).collect();
    }
    lines
}

pub fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::Number(number) => number.to_string(),
        Value::String(text) => inert(text),
        other => inert(&other.to_string()),
    }
}
