//! Reads events from text, in any format that has a line for each.

use std::io;

use super::event::{Action, Event};
use super::line::Line;
use super::notes::Notes;
use super::{blkparse, tracepoint};
use crate::MAX_DISKS;
use crate::input::Format;
use crate::lines::Lines;

pub struct Text {
    pub lines: Lines,
    format: Format,
    has_begun: bool,
    has_last_column: bool,
}

fn parse(line: &str, format: Format) -> Option<Line<'_>> {
    match format {
        Format::Tracepoints => tracepoint::parse(line.trim()),
        _ => blkparse::parse(line.trim()),
    }
}

/// The format in which this line is an event.
pub fn format_of_line(line: &str) -> Option<Format> {
    [Format::Blkparse, Format::Tracepoints].into_iter().find(|format| {
        matches!(parse(line, *format), Some(Line::Event(..) | Line::Short(_) | Line::Unknown(_)))
    })
}

impl Text {
    pub fn new(lines: Lines, format: Format) -> Self {
        Self { lines, format, has_begun: false, has_last_column: false }
    }

    pub fn next(&mut self, notes: &mut Notes) -> io::Result<Option<Event>> {
        while self.lines.next_or_comment()?.is_some() {
            let line = self.lines.current();
            let event = match parse(line, self.format) {
                Some(Line::Event(event, comm)) => {
                    if let Some(comm) = comm.filter(|_| event.action == Action::Queue) {
                        notes.comms.note(event.tid, event.time_ns, comm);
                    }
                    self.has_last_column |= comm.is_some();
                    event
                }
                // Any other short line may have been cut or wrapped in the middle of a number.
                Some(Line::Short(event)) if !self.has_last_column && self.lines.is_terminated() => {
                    notes.lacks_errors |= event.action == Action::Complete;
                    event
                }
                other => {
                    if !self.take_note(other, line, notes) {
                        self.lines.reject_current();
                    }
                    continue;
                }
            };
            self.has_begun = true;
            return Ok(Some(event));
        }
        Ok(None)
    }

    /// Returns whether a line that gives no event is in its place.
    fn take_note(&self, parsed: Option<Line>, line: &str, notes: &mut Notes) -> bool {
        match parsed {
            Some(Line::Dropped(count)) => notes.dropped = notes.dropped.saturating_add(count),
            Some(Line::Overwritten) => notes.is_overwritten = true,
            Some(Line::Total(total)) if notes.totals.len() < MAX_DISKS => notes.totals.push(total),
            Some(Line::Total(_) | Line::Other) => {}
            Some(Line::Unknown(letters)) => {
                notes.count_unknown(format!("`{letters}`"));
                return false;
            }
            Some(Line::Event(..) | Line::Short(_)) => return false,
            // Above the first event are the prompt and the command.
            None => {
                let likenesses = [blkparse::resembles_event, tracepoint::resembles_event];
                return !self.has_begun
                    && !likenesses.iter().any(|resembles| resembles(line.trim()));
            }
        }
        true
    }
}
