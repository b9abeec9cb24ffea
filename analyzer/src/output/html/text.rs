//! Clips recorded names and makes them printable, since they can be of any length and hold
//! anything. maud escapes the markup.

use maud::{Markup, html};

use crate::output::printable;

/// Size limits, in bytes of the page after escaping.
const NAME_ROOM: usize = 240;
const SENTENCE_ROOM: usize = 1_200;

pub fn name(text: &str) -> String {
    clipped(text, NAME_ROOM)
}

pub fn sentence(text: &str) -> String {
    clipped(text, SENTENCE_ROOM)
}

/// A sentence, in which what stands between backticks is a command.
pub fn prose(text: &str) -> Markup {
    let text = sentence(text);
    let is_paired = text.matches('`').count().is_multiple_of(2);
    html! {
        @for (number, part) in text.split(|it| it == '`' && is_paired).enumerate() {
            @if number % 2 == 1 { code { (part) } } @else { (part) }
        }
    }
}

fn clipped(text: &str, mut room: usize) -> String {
    let mut safe = printable(text);
    let overflow = safe.char_indices().find(|(_, character)| {
        let escaped = if "<>&\"\\".contains(*character) { 6 } else { character.len_utf8() };
        room.checked_sub(escaped).map(|rest| room = rest).is_none()
    });
    if let Some((at, _)) = overflow {
        safe.replace_range(at.., "…");
    }
    safe
}
