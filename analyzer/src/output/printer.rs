//! Prints an answer with its caveats or, while following a recording, one answer after another.

use std::collections::BTreeSet;
use std::io::{self, BufWriter, StdoutLock, Write};

use anyhow::Result;

use super::csv::{self, Csv};
use super::multi_tape::MultiTapeOutput;
use super::{Format, Section, View, closing, json, markdown, printable, text};
use crate::caveat::Caveat;
use crate::tape::{Answer, NOT_ENDED, Tape};

pub struct Printer {
    format: Format,
    is_following: bool,
    out: BufWriter<StdoutLock<'static>>,
    is_first: bool,
    /// The notes printed so far. While following, each note is printed once.
    said: BTreeSet<Caveat>,
    /// Set when there is an answer for each of several recordings.
    multi_tape: Option<MultiTapeOutput>,
}

impl Printer {
    pub fn new(format: Format, is_following: bool) -> Self {
        let out = BufWriter::new(io::stdout().lock());
        Self { format, is_following, out, is_first: true, said: BTreeSet::new(), multi_tape: None }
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
                self.warn(&multi_tape.summary)?;
                multi_tape.draw_csv(&mut self.out)?;
            }
            _ => {}
        }
        self.out.flush()
    }

    pub fn draw(&mut self, answer: &Answer<impl View>) -> Result<()> {
        let mut is_first = std::mem::replace(&mut self.is_first, false);
        match (&mut self.multi_tape, self.format) {
            (Some(all), Format::Json | Format::Csv) => return all.add(answer, self.format),
            (Some(all), format) => {
                let title = match format {
                    Format::Markdown => format!("## {}\n", markdown::escaped(&all.title)),
                    _ => format!("==> {} <==", printable(&all.title)),
                };
                writeln!(self.out, "{}{title}", if is_first { "" } else { "\n" })?;
                is_first = true;
            }
            (None, _) => {}
        }
        match self.format {
            Format::Json => json::draw(answer, self.is_following, &mut self.out)?,
            Format::Csv => {
                // A reader that stops early, as head does, must still get the warnings.
                self.warn(answer)?;
                write_csv(&answer.view, is_first, &mut self.out)?;
            }
            Format::Table if self.is_following => {
                self.is_first = !answer.view.write_text(is_first, &mut self.out)? && is_first;
                self.out.flush()?;
                self.warn(answer)?;
            }
            Format::Markdown if self.is_following => {
                answer.view.write_markdown(&mut self.out)?;
                self.out.flush()?;
                self.warn(answer)?;
            }
            format => render(answer, format, &mut self.out)?,
        }
        Ok(self.out.flush()?)
    }

    /// Prints the caveats on standard error, if there are any.
    pub fn warn<V>(&mut self, answer: &Answer<V>) -> io::Result<()> {
        let section = if self.is_following {
            let notes = answer.notes.iter().filter(|note| self.said.insert(Caveat::clone(note)));
            let reasons = answer.recording.reasons.iter().filter(|reason| *reason != NOT_ENDED);
            let warnings = reasons.map(|reason| format!("Warning: {reason}."));
            notes.map(Caveat::to_string).chain(warnings).fold(Section::default(), Section::text)
        } else if answer.recording.complete && answer.notes.is_empty() {
            return Ok(());
        } else {
            closing(answer)
        };
        text::draw([section], &mut io::stderr()).map(drop)
    }
}

/// Writes one answer. CSV has no room for its caveats.
pub fn render(answer: &Answer<impl View>, format: Format, out: &mut dyn Write) -> Result<()> {
    match format {
        Format::Table => {
            if answer.view.write_text(true, out)? {
                writeln!(out)?;
            }
            Ok(text::draw([closing(answer)], out).map(drop)?)
        }
        Format::Markdown => {
            answer.view.write_markdown(out)?;
            Ok(markdown::draw([closing(answer)], out)?)
        }
        Format::Json => json::draw(answer, false, out),
        Format::Csv => write_csv(&answer.view, true, out),
    }
}

fn write_csv(view: &impl View, with_headers: bool, out: &mut dyn Write) -> Result<()> {
    let (columns, mut csv) = (view.columns(), Csv::new(out));
    // The headers wait for the first row, so that a query which fails at once prints nothing.
    let mut headers = with_headers.then(|| csv::headers(&columns));
    view.each_row(|row| {
        let mut lines = headers.take().into_iter().chain(csv::lines(&columns, row));
        Ok(lines.try_for_each(|line| csv.line(line))?)
    })?;
    headers.into_iter().try_for_each(|line| csv.line(line))?;
    Ok(csv.close()?)
}
