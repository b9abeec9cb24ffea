//! Draws a page as plain text. comfy-table does all the wrapping, since it knows character widths.

use std::io::{self, Write};

use comfy_table::{CellAlignment, ColumnConstraint, ContentArrangement, presets};

use super::escape::printable;
use super::page::{Block, Section, Table};

const WIDTH: u16 = 100;
const INDENT: u16 = 2;

pub fn draw(page: &[Section], out: &mut impl Write) -> io::Result<()> {
    for (index, section) in page.iter().enumerate() {
        if index > 0 {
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
                Block::Command(command) => {
                    writeln!(out, "    $ {}", printable(command))?;
                    continue;
                }
                Block::Facts(facts) => labelled(grid(facts.iter().map(|(a, b)| [a, b]), 2)),
                Block::Table(table) => tabulate(table),
            };
            write(grid, indent, out)?;
        }
    }
    Ok(())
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

fn tabulate(table: &Table) -> comfy_table::Table {
    let columns = &table.columns;
    let height = columns.first().map_or(0, |column| column.cells.len());
    let headings = Vec::from_iter(columns.iter().map(|column| &column.heading));
    let rows = (0..height).map(|row| columns.iter().map(|column| &column.cells[row]).collect());
    let mut grid = grid([headings].into_iter().chain(rows), 2);
    for (drawn, _) in grid.column_iter_mut().zip(columns).filter(|(_, column)| column.is_numeric) {
        drawn.set_cell_alignment(CellAlignment::Right);
        drawn.set_constraint(ColumnConstraint::ContentWidth);
    }
    if table.unbounded {
        grid.set_content_arrangement(ContentArrangement::Disabled);
    }
    grid
}

fn write(mut grid: comfy_table::Table, indent: u16, out: &mut impl Write) -> io::Result<()> {
    let margin = " ".repeat(indent.into());
    grid.set_width(WIDTH - indent);
    grid.lines().try_for_each(|line| writeln!(out, "{margin}{}", line.trim_end()))
}
