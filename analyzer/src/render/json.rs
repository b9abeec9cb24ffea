use std::io::{self, Write};

use serde::Serialize;

use super::escape::is_unsafe;

/// JSON reaches terminals too. Its own escapes keep names exact, and only strings can hold the
/// characters that serde_json leaves raw.
pub fn draw(answer: &impl Serialize, out: &mut impl Write) -> io::Result<()> {
    for character in serde_json::to_string_pretty(answer)?.chars() {
        match character != '\n' && is_unsafe(character) {
            true => write!(out, "\\u{:04x}", u32::from(character))?,
            false => out.write_all(character.encode_utf8(&mut [0; 4]).as_bytes())?,
        }
    }
    writeln!(out)
}
