//! Reads the events of one file, in the order in which it holds them.

use anyhow::{Context, Result};

use super::binary::Records;
use super::event::Event;
use super::notes::Notes;
use super::text::Text;
use crate::input::{Format, Input};
use crate::lines::Lines;

pub struct Reader<'a> {
    input: &'a Input,
    source: Source,
    pub notes: Notes,
}

enum Source {
    Binary(Records),
    Text(Text),
}

impl<'a> Reader<'a> {
    pub fn new(input: &'a Input) -> Result<Self> {
        let source = match input.format {
            Format::Blktrace => Source::Binary(Records::new(input.read()?)),
            format => Source::Text(Text::new(Lines::new(Box::new(input.read()?)), format)),
        };
        Ok(Self { input, source, notes: Notes::default() })
    }

    /// Replaces `events` with the next ones, of which there are none only at the end. Text gives
    /// one at a time, so that an error can name its line.
    pub fn read(&mut self, events: &mut Vec<Event>) -> Result<()> {
        events.clear();
        let outcome = match &mut self.source {
            Source::Binary(records) => records.read(events, &mut self.notes),
            Source::Text(text) => text.next(&mut self.notes).map(|event| events.extend(event)),
        };
        outcome.with_context(|| self.input.cannot_read())
    }

    pub fn each(&mut self, mut visit: impl FnMut(&[Event]) -> Result<()>) -> Result<()> {
        let mut events = Vec::new();
        loop {
            self.read(&mut events)?;
            if events.is_empty() {
                return Ok(());
            }
            visit(&events).with_context(|| match self.lines() {
                Some(lines) => format!("{}, line {}", self.input.cannot_read(), lines.number),
                None => self.input.cannot_read(),
            })?;
        }
    }

    pub fn lines(&self) -> Option<&Lines> {
        match &self.source {
            Source::Binary(_) => None,
            Source::Text(text) => Some(&text.lines),
        }
    }
}
