//! Prints an answer with its caveats or, while following a recording, one answer after another.

use std::collections::BTreeSet;
use std::io::{self, BufWriter, StdoutLock, Write};

use serde::Serialize;

use super::csv::Csv;
use super::multi_tape::MultiTapeOutput;
use super::page::Section;
use super::{Format, View, json, printable, text};
use crate::analyse::Answer;
use crate::load::{NOT_ENDED, Tape};

pub struct Printer {
    pub(super) format: Format,
    pub(super) is_following: bool,
    pub(super) out: BufWriter<StdoutLock<'static>>,
    has_begun: bool,
    /// The notes printed so far. While following, each note is printed once.
    said: BTreeSet<String>,
    /// Set when there is an answer for each of several recordings.
    multi_tape: Option<MultiTapeOutput>,
}

impl Printer {
    pub fn new(format: Format, is_following: bool) -> Self {
        let out = BufWriter::new(io::stdout().lock());
        Self {
            format,
            is_following,
            out,
            has_begun: false,
            said: BTreeSet::new(),
            multi_tape: None,
        }
    }

    /// Starts the answer for `tape`, one of several recordings. [`Self::finish`] must follow the
    /// last.
    pub fn begin_tape(&mut self, tape: &Tape) {
        self.multi_tape.get_or_insert_with(MultiTapeOutput::new).begin_tape(tape);
    }

    /// Records why the current recording has no answer.
    pub fn pass_over(&mut self, why: &str) {
        self.multi_tape.iter_mut().for_each(|multi_tape| multi_tape.add_failure(why));
    }

    pub fn finish(mut self) -> io::Result<()> {
        match (self.multi_tape.take(), self.format) {
            (Some(multi_tape), Format::Json) => multi_tape.draw_json(&mut self.out)?,
            (Some(multi_tape), Format::Csv) => {
                self.warn(&multi_tape.summary())?;
                multi_tape.draw_csv(&mut self.out)?;
            }
            _ => {}
        }
        self.out.flush()
    }

    pub fn draw(&mut self, answer: &Answer<impl View>) -> io::Result<()> {
        if let (Some(multi_tape), Format::Json | Format::Csv) = (&mut self.multi_tape, self.format)
        {
            return multi_tape.add(answer, self.format);
        }
        match self.format {
            Format::Table => {
                let page = answer.view.page();
                if !self.begins() {
                    writeln!(self.out)?;
                }
                if let Some(multi_tape) = &self.multi_tape {
                    writeln!(self.out, "==> {} <==", printable(&multi_tape.title))?;
                }
                text::draw(&page, &mut self.out)?;
                self.conclude(answer, !page.is_empty())?;
            }
            Format::Json => json::draw(answer, self.is_following, &mut self.out)?,
            Format::Csv => {
                // A reader that stops early, as head does, must still get the warnings.
                self.warn(answer)?;
                let mut csv = self.csv(&answer.view.blank_row())?;
                csv.rows(&answer.view)?;
                csv.close()?;
            }
        }
        self.out.flush()
    }

    /// True on the first call only, so that a header is printed once.
    pub(super) fn begins(&mut self) -> bool {
        !std::mem::replace(&mut self.has_begun, true)
    }

    pub(super) fn csv(&mut self, blank_row: &impl Serialize) -> io::Result<Csv<&mut dyn Write>> {
        let begins = self.begins();
        let mut csv = Csv::new(&mut self.out as &mut dyn Write);
        if begins {
            csv.header(blank_row)?;
        }
        Ok(csv)
    }

    /// Prints the caveats that end table output.
    pub(super) fn conclude<V>(&mut self, answer: &Answer<V>, follows_text: bool) -> io::Result<()> {
        if self.is_following {
            self.out.flush()?;
            return self.warn(answer);
        }
        if follows_text {
            writeln!(self.out)?;
        }
        text::draw(&[caveats(answer)], &mut self.out)
    }

    /// Prints the caveats on standard error, if there are any.
    pub(super) fn warn<V>(&mut self, answer: &Answer<V>) -> io::Result<()> {
        let section = if self.is_following {
            let notes = answer.notes.iter().filter(|note| self.said.insert(note.to_string()));
            let reasons = answer.recording.reasons.iter().filter(|reason| *reason != NOT_ENDED);
            let warnings = reasons.map(|reason| format!("Warning: {reason}."));
            notes.cloned().chain(warnings).fold(Section::default(), Section::text)
        } else if answer.recording.complete && answer.notes.is_empty() {
            return Ok(());
        } else {
            caveats(answer)
        };
        text::draw(&[section], &mut io::stderr())
    }
}

pub(super) fn caveats<V>(answer: &Answer<V>) -> Section {
    let section = answer.notes.iter().fold(Section::default(), Section::text);
    match answer.recording.complete {
        true if let Some(reservation) = answer.recording.reservation() => section.text(reservation),
        true if answer.recording.is_import => section
            .text("The capture shows no loss, though its tool can lose events without a sign."),
        true => section.text("The recording is complete: nothing was lost."),
        false => {
            section.text("Warning: the recording is incomplete.").list(&answer.recording.reasons)
        }
    }
}
