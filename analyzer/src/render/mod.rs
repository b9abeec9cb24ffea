//! From typed results to text, JSON or CSV. Each renderer draws any [`View`].

mod csv;
mod escape;
mod json;
mod page;
mod pages;
mod text;

use std::io::{self, Write};

use clap::ValueEnum;
use serde::Serialize;

use crate::analyse::Answer;
pub use escape::printable;
use page::{Page, Section};

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Table,
    Json,
    Csv,
}

/// A result that can be drawn. It serializes to an object whose `rows` are what CSV prints.
pub trait View: Serialize {
    /// The result as laid out for people.
    fn page(&self) -> Page;

    /// A row of the usual shape, which names the columns even when there are no rows.
    fn blank_row(&self) -> impl Serialize;
}

pub fn draw(
    answer: &Answer<impl View>,
    format: Format,
    out: &mut impl Write,
    warnings: &mut impl Write,
) -> io::Result<()> {
    match format {
        Format::Table => text::draw(&[answer.view.page(), vec![caveats(answer)]].concat(), out),
        Format::Json => json::draw(answer, out),
        Format::Csv => {
            // A reader that stops early, as head does, must still get the warnings.
            if !answer.recording.complete || !answer.notes.is_empty() {
                text::draw(&[caveats(answer)], warnings)?;
            }
            csv::draw(&answer.view, out)
        }
    }
}

fn caveats<V>(answer: &Answer<V>) -> Section {
    let section = answer.notes.iter().fold(Section::default(), Section::text);
    match answer.recording.complete {
        true => section.text("The recording is complete: nothing was lost."),
        false => {
            section.text("Warning: the recording is incomplete.").list(&answer.recording.reasons)
        }
    }
}
