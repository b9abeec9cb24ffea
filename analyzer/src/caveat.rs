//! What an answer's figures do and do not cover. `output/caveats.rs` has the words.

use std::ops::{Deref, Range};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Caveat {
    /// The table is empty. Holds its title.
    NoRows(&'static str),
    /// Holds what the recording does have, for each filter that was given.
    NoMatch(Vec<Held>),
    /// The same, of the intervals near the time window.
    NoMatchInWindow(Vec<Held>),
    NoMatchInInterval,
    /// Every row repeats another, as a device's flush does its caller's.
    NoneCounted,
    /// Rows that some figures leave out: their number, their noun, and a clause that says why.
    LeftOut {
        figures: &'static str,
        rows: u64,
        noun: &'static str,
        why: String,
    },
    /// Time that some figures leave out, since rows are missing from it.
    Gaps {
        figures: String,
        ns: u64,
    },
    GapIntervals,
    /// Recording filters dropped rows. Holds the consequence.
    Filtered(&'static str),
    FirstRows {
        shown: u64,
        all: u64,
    },
    /// Only one event in this many was recorded.
    Sampled(u64),
    /// A caveat of one recording among several, with that recording's title.
    About(String, Box<Caveat>),
    /// A caveat of the recording that a difference is taken from.
    OfBase(Box<Caveat>),
    /// A sentence that the recorder wrote, or that only one view needs.
    Text(String),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Held {
    /// A key, and its values with the commonest first.
    Values(&'static str, Vec<String>),
    Time {
        start_ns: i64,
        length_ns: u64,
    },
}

impl Caveat {
    /// `None` if no rows are left out.
    pub fn percentiles_leave_out(rows: u64, noun: &'static str, why: &str) -> Option<Self> {
        (rows > 0).then(|| Self::LeftOut { figures: "Percentiles", rows, noun, why: why.into() })
    }

    /// `None` if there are no gaps.
    pub fn gaps(figures: &str, gaps: &[Range<i64>]) -> Option<Self> {
        let ns = gaps.iter().map(|gap| gap.end.abs_diff(gap.start)).sum();
        (ns > 0).then(|| Self::Gaps { figures: figures.into(), ns })
    }

    /// Cuts `rows` to `limit`. `None` if that leaves none out.
    pub fn truncate<T>(rows: &mut Vec<T>, limit: Option<usize>) -> Option<Self> {
        let (all, shown) = (rows.len() as u64, limit.filter(|limit| *limit < rows.len())?);
        rows.truncate(shown);
        Some(Self::FirstRows { shown: shown as u64, all })
    }
}

impl From<String> for Caveat {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<&str> for Caveat {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

/// Caveats in the order in which they arose, each once.
#[derive(Clone, Default)]
pub struct Caveats(Vec<Caveat>);

impl Caveats {
    pub fn push(&mut self, caveat: impl Into<Caveat>) {
        let caveat = caveat.into();
        if !self.0.contains(&caveat) {
            self.0.push(caveat);
        }
    }

    pub fn push_if(&mut self, applies: bool, caveat: impl Into<Caveat>) {
        self.extend(applies.then_some(caveat));
    }

    pub fn extend(&mut self, caveats: impl IntoIterator<Item: Into<Caveat>>) {
        caveats.into_iter().for_each(|caveat| self.push(caveat));
    }
}

impl<C: Into<Caveat>> FromIterator<C> for Caveats {
    fn from_iter<I: IntoIterator<Item = C>>(caveats: I) -> Self {
        let mut all = Self::default();
        all.extend(caveats);
        all
    }
}

impl IntoIterator for Caveats {
    type Item = Caveat;
    type IntoIter = std::vec::IntoIter<Caveat>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl Deref for Caveats {
    type Target = [Caveat];

    fn deref(&self) -> &[Caveat] {
        &self.0
    }
}
