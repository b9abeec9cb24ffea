//! Writes an answer as JSON, whole or a row at a time.

use std::io::{self, Write};

use serde::Serialize;

use super::escape::is_unsafe;

pub fn draw(answer: &impl Serialize, on_one_line: bool, out: &mut impl Write) -> io::Result<()> {
    write_safely(&text(answer, on_one_line)?, out)?;
    writeln!(out)
}

/// An object whose last key, `rows`, is still being written.
pub struct Unclosed<'a, O> {
    out: &'a mut O,
    line_break: &'static str,
    separator: &'static str,
}

impl<'a, O: Write> Unclosed<'a, O> {
    pub fn new(others: &impl Serialize, on_one_line: bool, out: &'a mut O) -> io::Result<Self> {
        let others = text(others, true)?;
        write_safely(others.strip_suffix('}').expect("an answer is an object"), out)?;
        write!(out, r#","rows":["#)?;
        Ok(Self { out, line_break: if on_one_line { "" } else { "\n" }, separator: "" })
    }

    pub fn add_row(&mut self, row: &impl Serialize) -> io::Result<()> {
        write!(self.out, "{}{}", std::mem::replace(&mut self.separator, ","), self.line_break)?;
        write_safely(&text(row, true)?, self.out)
    }

    pub fn close(self) -> io::Result<()> {
        writeln!(self.out, "{}]}}", self.line_break)
    }
}

fn text(value: &impl Serialize, on_one_line: bool) -> serde_json::Result<String> {
    if on_one_line { serde_json::to_string(value) } else { serde_json::to_string_pretty(value) }
}

/// JSON reaches terminals too. Its own escapes keep names exact, and only strings can hold the
/// characters that serde_json leaves raw.
fn write_safely(json: &str, out: &mut impl Write) -> io::Result<()> {
    let mut written = 0;
    for (at, character) in json.char_indices().filter(|(_, c)| *c != '\n' && is_unsafe(*c)) {
        write!(out, "{}\\u{:04x}", &json[written..at], u32::from(character))?;
        written = at + character.len_utf8();
    }
    out.write_all(&json.as_bytes()[written..])
}
