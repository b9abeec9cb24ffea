//! What the formats need of a result.

use std::io::Write;

use anyhow::Result;
use indent_write::io::IndentWriter;
use serde_json::{Value, json};

use super::{Columns, Section, markdown, text};
use crate::units;

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Table,
    Json,
    Csv,
    Markdown,
}

pub trait View {
    type Row;

    /// The view can have millions of rows, so JSON gives each a single line.
    const IS_LONG: bool = false;

    fn columns(&self) -> Columns<'_, Self::Row>;

    /// Visits the rows in order. There may be more than memory holds.
    fn each_row(&self, visit: impl FnMut(&Self::Row) -> Result<()>) -> Result<()>;

    /// The keys that JSON has besides `rows`, as an object.
    fn facts(&self) -> Value {
        json!({})
    }

    /// The result as laid out for people.
    fn page(&self) -> impl IntoIterator<Item = Section>;

    /// Writes the page as text, and returns whether there was any. A view with more rows than memory holds
    /// writes them as they come. While following, only the first answer `is_first`.
    fn write_text(&self, is_first: bool, out: &mut dyn Write) -> Result<bool> {
        if !is_first {
            writeln!(out)?;
        }
        Ok(text::draw(self.page(), out)?)
    }

    fn write_markdown(&self, out: &mut dyn Write) -> Result<()> {
        Ok(markdown::draw(self.page(), out)?)
    }

    /// Markdown for a view that depends on its spacing. The block is indented rather than fenced, so
    /// that no recorded name can end it.
    fn write_text_as_code(&self, out: &mut dyn Write) -> Result<()> {
        self.write_text(true, &mut IndentWriter::new("    ", &mut *out))?;
        Ok(writeln!(out)?)
    }
}

/// The facts and the rows of a view, for one that holds it among its own facts.
pub fn to_json(view: &impl View) -> Result<Value> {
    let (mut object, mut rows, columns) = (view.facts(), Vec::new(), view.columns());
    view.each_row(|row| {
        rows.push(columns.object(row));
        Ok(())
    })?;
    object["rows"] = rows.into();
    Ok(object)
}

/// The keys of a span of time, in nanoseconds and in RFC 3339, followed by those of `others`.
pub fn span(
    start_ns: impl Into<Option<i64>>,
    end_ns: impl Into<Option<i64>>,
    others: Value,
) -> Value {
    let mut all = json!({});
    for (key, ns) in [("start", start_ns.into()), ("end", end_ns.into())] {
        all[format!("{key}_ns")] = ns.into();
        all[key] = ns.and_then(units::rfc3339).into();
    }
    joined(all, others)
}

/// The keys of two objects together.
pub fn joined(mut first: Value, second: Value) -> Value {
    if let Value::Object(second) = second {
        second.into_iter().for_each(|(key, value)| first[key] = value);
    }
    first
}
