//! Escapes recorded names for terminals and spreadsheets. Whoever runs on the recorded host chooses
//! the names, so they must never act as control codes or formulas.

/// Controls, and the invisible characters that reorder, hide or break the text around them.
pub fn is_unsafe(character: char) -> bool {
    character.is_control()
        || matches!(
            character,
            '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{206f}' | '\u{feff}'
        )
}

/// Spells out whatever a terminal would act on: `\n`, `\u{1b}`.
pub fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        match is_unsafe(character) {
            true => safe.extend(character.escape_default()),
            false => safe.push(character),
        }
    }
    safe
}

/// Like [`printable`], with an apostrophe in front if a spreadsheet would see a formula.
pub fn inert(text: &str) -> String {
    let safe = printable(text);
    if safe.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{safe}") } else { safe }
}
