//! What one line of a text capture says.

use super::event::Event;

/// No action or set of flags has more letters.
const MAX_LETTERS: usize = 8;

pub enum Line<'a> {
    /// An event, with its thread's name, if the line gives that.
    Event(Event, Option<&'a str>),
    /// An event without its last column.
    Short(Event),
    /// An event with an action or flags that are not understood.
    Unknown(&'a str),
    Dropped(u64),
    /// Some CPU's events before this line were overwritten.
    Overwritten,
    /// A device's name, and how many events it had.
    Total((String, u64)),
    /// A line that the tool prints, and that says nothing of requests.
    Other,
}

impl<'a> Line<'a> {
    /// Only what looks like a tool's letters is kept, since it is stored in the recording.
    pub fn unknown(letters: &'a str) -> Option<Self> {
        let are_letters = letters.bytes().all(|letter| letter.is_ascii_uppercase());
        (are_letters && (1..=MAX_LETTERS).contains(&letters.len()))
            .then_some(Self::Unknown(letters))
    }
}
