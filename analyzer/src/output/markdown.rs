//! Draws a page as the Markdown of GitHub and GitLab.

use std::io::{self, Write};

use super::escape::printable;
use super::page::{Block, Section, TextTable};

/// GitHub refuses a comment of more than 65,536 characters.
const MAX_BYTES: usize = 60_000;

pub fn draw(page: impl IntoIterator<Item = Section>, out: &mut dyn Write) -> io::Result<()> {
    page.into_iter()
        .try_for_each(|it| pieces(&it, "###").try_for_each(|piece| writeln!(out, "{piece}")))
}

/// For a comment on a pull request. The details go in a collapsed block, and are cut off where the
/// text would get too long.
pub fn comment(summary: &[Section], details: &[Section], out: &mut dyn Write) -> io::Result<()> {
    let mut text = String::new();
    let is_whole = append(summary, "###", &mut text);
    let is_whole = is_whole
        && (details.is_empty() || {
            text += "<details><summary>All figures</summary>\n\n";
            let fits = append(details, "####", &mut text);
            text += "</details>\n";
            fits
        });
    if !is_whole {
        text += "\nThe rest is too long for a comment: `--format json` has it all.\n";
    }
    out.write_all(text.as_bytes())
}

fn append(sections: &[Section], heading: &str, text: &mut String) -> bool {
    for piece in sections.iter().flat_map(|section| pieces(section, heading)) {
        if text.len() + piece.len() > MAX_BYTES {
            return false;
        }
        *text += &piece;
        text.push('\n');
    }
    true
}

fn pieces(section: &Section, heading: &str) -> impl Iterator<Item = String> {
    let title = section.title.iter().map(move |title| format!("{heading} {}\n", escaped(title)));
    title.chain(section.blocks.iter().map(block))
}

fn block(block: &Block) -> String {
    let item = |text: &str| format!("- {}\n", line(text));
    match block {
        Block::Text(text) | Block::Line(text) => format!("{}\n", line(text)),
        Block::List(items) => items.iter().map(|text| item(text)).collect(),
        Block::Command(command) => format!("    {}\n", printable(command)),
        Block::Facts(facts) => facts.iter().map(|(a, b)| item(&format!("{a}: {b}"))).collect(),
        Block::Table(table) => tabulate(table),
    }
}

fn tabulate(table: &TextTable) -> String {
    head(table) + &String::from_iter((0..table.height()).map(|number| row(table.row(number))))
}

/// The lines before a table's rows.
pub fn head(TextTable { columns, .. }: &TextTable) -> String {
    let rule = Vec::from_iter(columns.iter().map(|it| if it.is_numeric { "--:" } else { "---" }));
    row(columns.iter().map(|column| &column.heading)) + &format!("| {} |\n", rule.join(" | "))
}

pub fn row(cells: impl IntoIterator<Item: AsRef<str>>) -> String {
    let cells = Vec::from_iter(cells.into_iter().map(|cell| escaped(cell.as_ref())));
    format!("| {} |\n", cells.join(" | "))
}

/// Also escapes a leading `-`, `+` or `/`, which would begin a list or a GitLab quick action.
fn line(text: &str) -> String {
    let text = escaped(text.trim_start());
    if text.starts_with(['-', '+', '/']) { format!("\\{text}") } else { text }
}

/// A backslash does not stop a mention, a reference or a link, but a word joiner does.
pub fn escaped(text: &str) -> String {
    const JOINER: &str = "&#8288;";
    let mut safe = String::new();
    for character in printable(text).chars() {
        if "\\`*_[]<>|~&$#!".contains(character) {
            safe.push('\\');
        }
        safe.push(character);
        if "@#!".contains(character) {
            safe += JOINER;
        }
    }
    safe.replace("://", &format!(":{JOINER}//")).replace("www.", &format!("www{JOINER}."))
}
