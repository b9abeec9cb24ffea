//! Draws a page as plain text. comfy-table does all the wrapping, since it knows character widths.

use std::io::{self, Write};

use comfy_table::{CellAlignment, ColumnConstraint, ContentArrangement, presets};
use unicode_width::UnicodeWidthStr;

use super::escape::printable;
use super::page::{Block, Section, TextTable};

const WIDTH: u16 = 100;
const INDENT: u16 = 2;

/// Returns whether there was anything to draw.
pub fn draw(page: impl IntoIterator<Item = Section>, out: &mut dyn Write) -> io::Result<bool> {
    let mut has_begun = false;
    for section in page {
        if std::mem::replace(&mut has_begun, true) {
            writeln!(out)?;
        }
        let mut indent = 0;
        if let Some(title) = &section.title {
            write(grid([[title]], 0), 0, out)?;
            indent = INDENT;
        }
        for block in &section.blocks {
            let grid = match block {
                Block::Text(text) => grid([[text]], 0),
                Block::List(items) => labelled(grid(items.iter().map(|item| ["-", item]), 1)),
                Block::Line(text) => {
                    writeln!(out, "{}", printable(text))?;
                    continue;
                }
                Block::Command(command) => {
                    writeln!(out, "    $ {}", printable(command))?;
                    continue;
                }
                Block::Facts(facts) => labelled(grid(facts.iter().map(|(a, b)| [a, b]), 2)),
                Block::Table(table) if table.unbounded => {
                    let layout = Layout::new(table, indent.into());
                    layout.write(table.columns.iter().map(|column| &column.heading), out)?;
                    (0..table.height()).try_for_each(|row| layout.write(table.row(row), out))?;
                    continue;
                }
                Block::Table(table) => tabulate(table),
            };
            write(grid, indent, out)?;
        }
    }
    Ok(has_begun)
}

fn grid(
    rows: impl IntoIterator<Item: IntoIterator<Item: AsRef<str>>>,
    gap: u16,
) -> comfy_table::Table {
    let mut grid = comfy_table::Table::new();
    grid.load_preset(presets::NOTHING).set_content_arrangement(ContentArrangement::Dynamic);
    for row in rows {
        grid.add_row(row.into_iter().map(|cell| printable(cell.as_ref())));
    }
    for (index, column) in grid.column_iter_mut().enumerate() {
        column.set_padding((if index == 0 { 0 } else { gap }, 0));
    }
    grid
}

fn labelled(mut grid: comfy_table::Table) -> comfy_table::Table {
    if let Some(labels) = grid.column_mut(0) {
        labels.set_constraint(ColumnConstraint::UpperBoundary(comfy_table::Width::Percentage(40)));
    }
    grid
}

fn tabulate(table: &TextTable) -> comfy_table::Table {
    let columns = &table.columns;
    let headings = Vec::from_iter(columns.iter().map(|column| column.heading.as_str()));
    let rows = (0..table.height()).map(|row| table.row(row).collect());
    let mut grid = grid([headings].into_iter().chain(rows), 2);
    for (drawn, _) in grid.column_iter_mut().zip(columns).filter(|(_, column)| column.is_numeric) {
        drawn.set_cell_alignment(CellAlignment::Right);
        drawn.set_constraint(ColumnConstraint::ContentWidth);
    }

    grid
}

fn write(mut grid: comfy_table::Table, indent: u16, out: &mut dyn Write) -> io::Result<()> {
    let margin = " ".repeat(indent.into());
    grid.set_width(WIDTH - indent);
    grid.lines().try_for_each(|line| writeln!(out, "{margin}{}", line.trim_end()))
}

/// The columns of a table whose lines are never wrapped, and so can be written one at a time.
pub struct Layout {
    pub indent: usize,
    /// Each column's width, and whether it is aligned to the right.
    pub columns: Vec<(usize, bool)>,
}

impl Layout {
    pub fn new(table: &TextTable, indent: usize) -> Self {
        let columns = table.columns.iter().map(|column| {
            let cells = (0..table.height()).map(|row| column.cell(row)).chain([&*column.heading]);
            (cells.map(|cell| printable(cell).width()).max().unwrap_or(0), column.is_numeric)
        });
        Self { indent, columns: columns.collect() }
    }

    /// A cell that is wider than its column shifts the rest of the line.
    pub fn write(
        &self,
        cells: impl IntoIterator<Item: AsRef<str>>,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let mut line = " ".repeat(self.indent);
        for (cell, (width, is_numeric)) in cells.into_iter().zip(&self.columns) {
            let cell = printable(cell.as_ref());
            let padding = " ".repeat(width.saturating_sub(cell.width()));
            let (left, right) = if *is_numeric { (&padding, &cell) } else { (&cell, &padding) };
            line.extend([left, right, "  "]);
        }
        writeln!(out, "{}", line.trim_end())
    }
}
