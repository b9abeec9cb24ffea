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

    /// Visits every event. This is faster than asking for one at a time, since no event is moved.
    pub fn each(&mut self, mut visit: impl FnMut(&Event) -> Result<()>) -> Result<()> {
        let unread = || self.input.cannot_read();
        match &mut self.source {
            Source::Binary(records) => {
                while let Some(event) = records.next(&mut self.notes).with_context(unread)? {
                    visit(&event).with_context(unread)?;
                }
            }
            Source::Text(text) => {
                while let Some(event) = text.next(&mut self.notes).with_context(unread)? {
                    let line = text.lines.number;
                    visit(&event).with_context(|| format!("{}, line {line}", unread()))?;
                }
            }
        }
        Ok(())
    }

    #[inline]
    fn next(&mut self) -> Result<Option<Event>> {
        let event = match &mut self.source {
            Source::Binary(records) => records.next(&mut self.notes),
            Source::Text(text) => text.next(&mut self.notes),
        };
        event.with_context(|| self.input.cannot_read())
    }

    /// The next event that requests are rebuilt from.
    #[inline]
    pub fn next_stage(&mut self) -> Result<Option<Event>> {
        loop {
            match self.next()? {
                Some(event) if !event.action.is_stage() => {}
                event => return Ok(event),
            }
        }
    }

    pub fn lines(&self) -> Option<&Lines> {
        match &self.source {
            Source::Binary(_) => None,
            Source::Text(text) => Some(&text.lines),
        }
    }
}
