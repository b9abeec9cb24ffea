//! Writes an answer as JSON, a row at a time.

use std::io::{self, Write};

use anyhow::Result;
use serde_json::{Value, json};

use super::escape::is_unsafe;
use super::{View, joined};
use crate::tape::Answer;

/// `on_one_line` is for one answer after another, while following a recording.
pub fn draw<V: View>(answer: &Answer<V>, on_one_line: bool, out: &mut dyn Write) -> Result<()> {
    let (line, indent, colon) = if on_one_line { ("", "", ":") } else { ("\n", "  ", ": ") };
    let text = |value: &Value, depth: usize, is_compact: bool| match on_one_line || is_compact {
        true => value.to_string(),
        false => format!("{value:#}").replace('\n', &format!("\n{}", indent.repeat(depth))),
    };
    let entry = |key: &str| format!("{line}{indent}\"{key}\"{colon}");
    let facts = joined(json!({ "recording": answer.recording }), answer.view.facts());
    let facts = facts
        .as_object()
        .into_iter()
        .flatten()
        .map(|(key, value)| entry(key) + &text(value, 1, false) + ",");
    // The head waits for the first row, so that a query which fails at once prints nothing.
    let mut head = Some(format!("{{{}{}[", String::from_iter(facts), entry("rows")));
    let columns = answer.view.columns();
    answer.view.each_row(|row| {
        let row = text(&columns.object(row), 2, V::IS_LONG);
        Ok(write_safely(
            &format!("{}{line}{indent}{indent}{row}", head.take().as_deref().unwrap_or(",")),
            out,
        )?)
    })?;
    let (end, notes) =
        (head.unwrap_or_else(|| format!("{line}{indent}")), text(&json!(*answer.notes), 1, false));
    Ok(write_safely(&format!("{end}],{}{notes}{line}}}\n", entry("notes")), out)?)
}

/// JSON reaches terminals too. Its own escapes keep names exact, and only strings can hold the
/// characters that serde_json leaves raw.
pub fn write_safely(json: &str, out: &mut dyn Write) -> io::Result<()> {
    let mut written = 0;
    for (at, character) in json.char_indices().filter(|(_, c)| *c != '\n' && is_unsafe(*c)) {
        write!(out, "{}\\u{:04x}", &json[written..at], u32::from(character))?;
        written = at + character.len_utf8();
    }
    out.write_all(&json.as_bytes()[written..])
}
