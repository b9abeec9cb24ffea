//! Draws any view's [`Page`] as HTML.

use maud::{Markup, html};

use super::text::{name, prose, sentence};
use crate::output::page::{Block, Section, TextTable};
use crate::output::{View, lines};
use crate::tape::Answer;
use crate::units::count;

/// The most rows that any table or list shows.
const MAX_ROWS: usize = 150;
const MAX_NOTES: usize = 20;

/// A table of at most `FEW_ROWS` has room for whole commands. Cells over `LONG_CELL` bytes wrap.
const FEW_ROWS: usize = 10;
const LONG_CELL: usize = 60;

/// The most that one call may add to the page, in bytes.
const ROOM: usize = 80_000;

pub fn sections(sections: impl IntoIterator<Item = Section>) -> Markup {
    let mut room = ROOM;
    let pieces = sections.into_iter().flat_map(|section| {
        let title = section.title.iter().map(|title| html! { h3 { (name(title)) } });
        Vec::from_iter(title.chain(section.blocks.iter().map(block)))
    });
    let mut is_whole = true;
    let kept = Vec::from_iter(pieces.take_while(|piece| {
        is_whole = room.checked_sub(piece.0.len()).map(|rest| room = rest).is_some();
        is_whole
    }));
    html! {
        @for piece in kept { (piece) }
        @if !is_whole { p.note { "The rest is too long for this page: the same view in a terminal has it all." } }
    }
}

/// A view with its own caveats, since those at the end of a report cover only `block`.
pub fn answer(answer: &Answer<impl View>) -> Markup {
    html! { (sections(answer.view.page())) (notes(lines(answer))) }
}

pub fn notes(notes: impl IntoIterator<Item: ToString>) -> Markup {
    let notes = Vec::from_iter(notes.into_iter().map(|note| note.to_string()));
    html! {
        @for note in notes.iter().take(MAX_NOTES) { p.note { (prose(note)) } }
        (remainder(notes.len(), MAX_NOTES))
    }
}

/// Says how many of `all` things the first `shown` leave out.
pub fn remainder(all: usize, shown: usize) -> Markup {
    html! {
        @if all > shown {
            p.note { "and " (count((all - shown) as u64)) " more, which the same view lists with --format json" }
        }
    }
}

fn block(block: &Block) -> Markup {
    match block {
        Block::Text(text) | Block::Line(text) => html! { p { (prose(text)) } },
        Block::Command(command) => html! { pre { (sentence(command)) } },
        Block::List(items) => html! {
            ul { @for item in items.iter().take(MAX_ROWS) { li { (prose(item)) } } }
            (remainder(items.len(), MAX_ROWS))
        },
        Block::Facts(facts) => html! {
            dl {
                @for (label, value) in facts.iter().take(MAX_ROWS) {
                    dt { (name(label)) } dd { (sentence(value)) }
                }
            }
            (remainder(facts.len(), MAX_ROWS))
        },
        Block::Table(rows) => table(rows, |_, cell| html! { (cell) }),
    }
}

/// `first_cell` draws each row's first cell, given the row's number and the cell's text.
pub fn table(table: &TextTable, first_cell: impl Fn(usize, &str) -> Markup) -> Markup {
    let (columns, height) = (&table.columns, table.height());
    let shown = height.min(MAX_ROWS);
    let clip = if height <= FEW_ROWS { sentence } else { name };
    // A row with a blank first cell continues the one above, and must stay there.
    let is_sortable = height > 1 && (0..height).all(|row| !columns[0].cell(row).is_empty());
    html! {
        .scrolls {
            table.sortable[is_sortable] {
                thead { tr {
                    @for column in columns { th.number[column.is_numeric] { (name(&column.heading)) } }
                } }
                tbody {
                    @for row in 0..shown {
                        tr {
                            @for (index, column) in columns.iter().enumerate() {
                                @let cell = clip(column.cell(row));
                                td.number[column.is_numeric].long[cell.len() > LONG_CELL] {
                                    @if index == 0 { (first_cell(row, &cell)) } @else { (cell) }
                                }
                            }
                        }
                    }
                }
            }
        }
        (remainder(height, shown))
    }
}
