//! Draws a page as the Markdown of GitHub and GitLab.

use std::io::{self, Write};

use super::escape::printable;
use super::page::{Block, Section, Table};

/// GitHub refuses a comment of more than 65,536 characters.
const MAX_BYTES: usize = 60_000;

/// The details go in a collapsed block, and are cut off where the text would get too long.
pub fn draw(summary: &[Section], details: &[Section], out: &mut impl Write) -> io::Result<()> {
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
    let pieces = sections.iter().flat_map(|section| {
        let title = section.title.iter().map(|title| format!("{heading} {}\n", escaped(title)));
        title.chain(section.blocks.iter().map(block))
    });
    for piece in pieces {
        if text.len() + piece.len() > MAX_BYTES {
            return false;
        }
        *text += &piece;
        text.push('\n');
    }
    true
}

fn block(block: &Block) -> String {
    let item = |text: &str| format!("- {}\n", line(text));
    match block {
        Block::Text(text) => format!("{}\n", line(text)),
        Block::List(items) => items.iter().map(|text| item(text)).collect(),
        Block::Command(command) => format!("    {}\n", printable(command)),
        Block::Facts(facts) => facts.iter().map(|(a, b)| item(&format!("{a}: {b}"))).collect(),
        Block::Table(table) => tabulate(table),
    }
}

fn tabulate(Table { columns, .. }: &Table) -> String {
    let row = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
    let rule = columns.iter().map(|column| if column.is_numeric { "--:" } else { "---" }.into());
    let headings = columns.iter().map(|column| escaped(&column.heading));
    let height = columns.first().map_or(0, |column| column.cells.len());
    let body =
        (0..height).map(|at| columns.iter().map(|column| escaped(&column.cells[at])).collect());
    [headings.collect(), rule.collect()].into_iter().chain(body).map(row).collect()
}

/// Also escapes a leading `-`, `+` or `/`, which would begin a list or a GitLab quick action.
fn line(text: &str) -> String {
    let text = escaped(text.trim_start());
    if text.starts_with(['-', '+', '/']) { format!("\\{text}") } else { text }
}

/// A backslash does not stop a mention, a reference or a link, but a word joiner does.
fn escaped(text: &str) -> String {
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
