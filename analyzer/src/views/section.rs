//! What a source adds to `report`.

use anyhow::Result;
use maud::Markup;

use crate::caveat::Caveats;
use crate::diagnosis::report::Finding;
use crate::query::Filters;
use crate::tape::{Damaged, Tape};

pub struct Source {
    pub table: &'static str,
    /// Where to read on: a view, its options, and what it shows.
    pub views: &'static [(&'static str, &'static str, &'static str)],
    pub findings: fn(&Tape, &Filters) -> Result<Vec<Finding>>,
    /// The title of its chart on the page's timeline, if its table's own title makes a poor one.
    pub track: Option<&'static str>,
    /// Its rows are waits, and the page has their table under "Who waited". Samples and sleeps off the CPU
    /// say more as flame graphs, and locks and functions in their chapters.
    pub lists_waiters: bool,
    /// Its chapter of the HTML page: an id, a title and the body.
    pub chapter: Option<(&'static str, &'static str, Body)>,
}

pub type Body = fn(&Tape, &Filters) -> Result<Markup>;

impl Source {
    /// A source that adds only pointers to its views.
    pub const fn new(table: &'static str, views: &'static [(&str, &str, &str)]) -> Self {
        Self {
            table,
            views,
            findings: |_, _| Ok(Vec::new()),
            track: None,
            lists_waiters: false,
            chapter: None,
        }
    }
}

/// Turns a source's error, as when a filter means nothing for it, into a note, so that only its own
/// part of a report is lost.
pub fn unless_refused<T>(what: &str, part: Result<T>, notes: &mut Caveats) -> Result<Option<T>> {
    match part {
        Err(error) if !error.is::<Damaged>() => {
            notes.push(format!("{what} is left out: {error:#}."));
            Ok(None)
        }
        other => other.map(Some),
    }
}
