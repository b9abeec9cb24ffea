//! Lays out an annotated function: instructions under their source lines, with cold stretches folded.

use std::io::Write;

use anyhow::Result;
use serde_json::Value;

use super::super::page::percent;
use super::{Amount, Annotation, Line, Row};
use crate::merge::merged;
use crate::output::{Columns, Section, TextTable, View};
use crate::units::{self, counted};

/// An instruction with this share of the function is marked.
const HOT: f64 = 0.05;
/// One with this share is shown, with this many instructions on each side.
const WARM: f64 = 0.005;
const CONTEXT: usize = 3;
/// Shorter cold stretches are shown too.
const MIN_FOLDED: usize = 12;
const MAX_SOURCE_CHARACTERS: usize = 100;

/// A line of the listing.
#[derive(Default)]
struct Entry {
    /// Of a source line: the share of the instructions that follow it.
    line_share: Option<f64>,
    amount: Amount,
    is_hot: bool,
    function_offset: Option<u64>,
    code: String,
}

impl View for Annotation<'_> {
    type Row = Row;

    const IS_LONG: bool = true;

    fn columns(&self) -> Columns<'_, Row> {
        let hot = self.threshold(HOT);
        Columns::<Row>::new()
            .with("binary", |row| row.frame.binary)
            .with("offset", |row| row.frame.offset)
            .with("function_offset", |row| row.frame.function_offset)
            .with("address", |row| row.instruction.address)
            .with("instruction", |row| row.instruction.text.clone())
            .with("target", |row| row.instruction.target.clone())
            .with("file", |row| row.frame.file)
            .with("line", |row| row.frame.line)
            .with("source", |row| row.lines[0].source.clone())
            .with("inlined", |row| row.lines[1..].to_vec())
            .with("self_samples", |row| row.amount.samples)
            .with("self_share", |row| self.profile.samples.share(row.amount))
            .with("function_share", |row| self.share(row.amount))
            .with("hot", move |row| self.share(row.amount) >= hot)
    }

    fn each_row(&self, visit: impl FnMut(&Row) -> Result<()>) -> Result<()> {
        self.listings.iter().flatten().try_for_each(visit)
    }

    fn facts(&self) -> Value {
        self.profile.facts()
    }

    fn page(&self) -> impl IntoIterator<Item = Section> {
        let (hot, warm) = (self.threshold(HOT), self.threshold(WARM));
        let listings = self.listings.iter().map(move |rows| {
            let Row { frame, instruction, .. } = &rows[0];
            let title = format!(
                "{} at {:#x} in {}",
                frame.name(),
                instruction.address,
                frame.binary.unwrap_or_default()
            );
            Section::default().line(title).table(self.table(&self.entries(rows, hot, warm)))
        });
        let own = counted(self.total.samples, self.profile.noun());
        let key = format!("Shares are of its own {own}, and > marks the hottest.");
        [self.profile.heading("Instructions").text(key)].into_iter().chain(listings)
    }

    fn write_markdown(&self, out: &mut dyn Write) -> Result<()> {
        self.write_text_as_code(out)
    }
}

impl Annotation<'_> {
    fn share(&self, amount: Amount) -> f64 {
        self.profile.samples.share_of(amount, self.total).unwrap_or(0.0)
    }

    /// `least`, or the hottest instruction's share where the function is so flat that none has that much.
    fn threshold(&self, least: f64) -> f64 {
        let shares = self.listings.iter().flatten().map(|row| self.share(row.amount));
        shares.fold(f64::MIN_POSITIVE, f64::max).min(least)
    }

    fn entries(&self, rows: &[Row], hot: f64, warm: f64) -> Vec<Entry> {
        let is_near_warm = |at: usize| {
            let mut near = rows.iter().take(at + CONTEXT + 1).skip(at.saturating_sub(CONTEXT));
            near.any(|row| self.share(row.amount) >= warm)
        };
        let marks = Vec::from_iter((0..rows.len()).map(is_near_warm));
        let (mut entries, mut shown, mut at) = (Vec::new(), 0, 0);
        for stretch in marks.chunk_by(|a, b| a == b) {
            let end = at + stretch.len();
            if !stretch[0] && stretch.len() >= MIN_FOLDED {
                self.interleave(&rows[shown..at], hot, &mut entries);
                entries.push(Entry {
                    amount: sum(&rows[at..end]),
                    function_offset: rows[at].frame.function_offset,
                    code: format!("    ... {}", counted(stretch.len() as u64, "cold instruction")),
                    ..Entry::default()
                });
                shown = end;
            }
            at = end;
        }
        self.interleave(&rows[shown..], hot, &mut entries);
        entries
    }

    /// Adds each instruction, after those of its lines that the one before does not have.
    fn interleave(&self, rows: &[Row], hot: f64, entries: &mut Vec<Entry>) {
        let mut before: &[Line] = &[];
        for (at, row) in rows.iter().enumerate() {
            let same = before.iter().zip(&row.lines).take_while(|(a, b)| a == b).count();
            // Back from an inlined call, the caller's line is repeated.
            let is_back = same == row.lines.len() && same < before.len();
            for depth in same - usize::from(is_back)..row.lines.len() {
                let Some(code) = describe(&row.lines[depth], depth, before) else { continue };
                let lines = &row.lines[..=depth];
                let under = rows[at..].iter().take_while(|it| it.lines.starts_with(lines));
                let line_share = Some(self.share(sum(under))).filter(|it| *it > 0.0 && !is_back);
                entries.push(Entry { line_share, code, ..Entry::default() });
            }
            entries.push(Entry {
                line_share: None,
                amount: row.amount,
                is_hot: self.share(row.amount) >= hot,
                function_offset: row.frame.function_offset,
                code: format!("    {}", row.instruction.text),
            });
            before = &row.lines;
        }
    }

    fn table(&self, entries: &[Entry]) -> TextTable {
        let sampled = |entry: &Entry| Some(entry.amount).filter(|amount| amount.samples > 0);
        let share = |share: Option<f64>| share.map(|it| percent(Some(it))).unwrap_or_default();
        TextTable::unbounded()
            .numbers("line", entries, |it| share(it.line_share))
            .unless_blank()
            .numbers("share", entries, |it| share(sampled(it).map(|amount| self.share(amount))))
            .numbers(&format!("{}s", self.profile.noun()), entries, |it| {
                sampled(it).map(|amount| units::count(amount.samples)).unwrap_or_default()
            })
            .words("", entries, |it| if it.is_hot { ">" } else { "" }.into())
            .numbers("at", entries, |it| {
                it.function_offset.map(|offset| format!("+{offset:#x}")).unwrap_or_default()
            })
            .words("code", entries, |it| it.code.clone())
    }
}

fn sum<'a>(rows: impl IntoIterator<Item = &'a Row>) -> Amount {
    merged(rows.into_iter().map(|row| row.amount))
}

/// `| hash at db.c:12  return key * 31;` for a call that was inlined at `depth` 1. `None` for code of
/// the function's own that has no line, unless it must be told from the lines `before`.
fn describe(line: &Line, depth: usize, before: &[Line]) -> Option<String> {
    let Line { function, file, line, source } = line;
    let place = match file.zip(*line) {
        Some((file, line)) => format!("{}:{line}", file.as_str().rsplit('/').next()?),
        None if depth == 0 && before.is_empty() => return None,
        None => "an unknown line".into(),
    };
    let call = if depth == 0 { String::new() } else { format!("{function} at ") };
    let source =
        String::from_iter(source.iter().flat_map(|it| it.chars()).take(MAX_SOURCE_CHARACTERS));
    Some(format!("{}{call}{place}  {source}", "| ".repeat(depth)))
}
